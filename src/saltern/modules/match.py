"""Asking whether a target matches this minion.

As in Salt, a malformed target matches nothing, and the log says why.
"""

from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, TargetError
from saltern.logs import Log
from saltern.modules.grains import merge_into_choice
from saltern.registry import Context, execution
from saltern.registry.types import Table
from saltern.render.top import ThisMinion
from saltern.targeting.expression import TARGET_TYPES, parse_target

log = Log(__name__)


@execution("match.compound", effect="data")
def compound(ctx: Context, tgt: Any, minion_id: str | None = None) -> bool:
    """Match a compound target. `minion_id` stands in for this minion's id.

    Example: salt '*' match.compound 'web* and G@os:Debian'
    """
    return _matches(ctx, tgt, "compound", minion_id)


@execution("match.glob", effect="data")
def glob(ctx: Context, tgt: Any, minion_id: str | None = None) -> bool:
    """Match the id, or `minion_id`, against a glob.

    Example: salt '*' match.glob 'web*'
    """
    return _matches(ctx, tgt, "glob", minion_id)


@execution("match.pcre", effect="data")
def pcre(ctx: Context, tgt: Any, minion_id: str | None = None) -> bool:
    """Match the start of the id, or of `minion_id`, against a regular expression.

    Example: salt '*' match.pcre 'web[0-9]+'
    """
    return _matches(ctx, tgt, "pcre", minion_id)


@execution("match.list", effect="data")
def list_(ctx: Context, tgt: Any, minion_id: str | None = None) -> bool:
    """Tell whether the id, or `minion_id`, is in a list or in text with commas.

    Example: salt '*' match.list web01,web02
    """
    return _matches(ctx, tgt, "list", minion_id)


@execution("match.ipcidr", effect="data")
def ipcidr(ctx: Context, tgt: Any) -> bool:
    """Tell whether this minion has an address, or one in a network.

    Example: salt '*' match.ipcidr 10.0.0.0/8
    """
    return _matches(ctx, tgt, "ipcidr")


@execution("match.grain", effect="data")
def grain(ctx: Context, tgt: Any, delimiter: str = ":") -> bool:
    """Match a grain against a glob.

    Example: salt '*' match.grain 'os:Deb*'
    """
    return _matches(ctx, tgt, "grain", delimiter=delimiter)


@execution("match.grain_pcre", effect="data")
def grain_pcre(ctx: Context, tgt: Any, delimiter: str = ":") -> bool:
    """Match a grain against a regular expression.

    Example: salt '*' match.grain_pcre 'os:(Debian|Ubuntu)'
    """
    return _matches(ctx, tgt, "grain_pcre", delimiter=delimiter)


@execution("match.pillar", effect="data")
def pillar(ctx: Context, tgt: Any, delimiter: str = ":") -> bool:
    """Match a pillar value against a glob.

    Example: salt '*' match.pillar 'stage:prod*'
    """
    return _matches(ctx, tgt, "pillar", delimiter=delimiter)


@execution("match.pillar_pcre", effect="data")
def pillar_pcre(ctx: Context, tgt: Any, delimiter: str = ":") -> bool:
    """Match a pillar value against a regular expression.

    Example: salt '*' match.pillar_pcre 'stage:(prod|test)'
    """
    return _matches(ctx, tgt, "pillar_pcre", delimiter=delimiter)


@execution("match.label", effect="data")
def label(ctx: Context, tgt: Any, delimiter: str = ":") -> bool:
    """Match a label that the master assigned against a glob.

    Example: salt '*' match.label role:db
    """
    return _matches(ctx, tgt, "label", delimiter=delimiter)


@execution("match.filter_by", effect="data")
def filter_by(
    ctx: Context,
    lookup: Table,
    tgt_type: str = "compound",
    minion_id: str | None = None,
    merge: Any = None,
    merge_lists: bool = False,
    default: Any = "default",
) -> Any:
    """Pick the entry of `lookup` whose key is the first target to match, or else `default`'s.

    The mapping `merge` is laid over an entry that matched, in place.

    Example: salt '*' match.filter_by '{"web*": 80, "G@role:db": 5432}'
    """
    for target, value in lookup.items():
        if _matches(ctx, target, tgt_type, minion_id):
            return merge_into_choice(value, merge, merge_lists)
    return lookup.get(default)


@execution("match.search_by", effect="data")
def search_by(
    ctx: Context, lookup: Table, tgt_type: str = "compound", minion_id: str | None = None
) -> list[Any] | None:
    """List a key of `lookup` for each of its targets that matches; None if none does.

    Example: salt '*' match.search_by '{front: ["web*"], back: ["db*", "cache*"]}'
    """
    found = [
        key
        for key, targets in lookup.items()
        for target in as_list(targets)
        if _matches(ctx, target, tgt_type, minion_id)
    ]
    return found or None


@execution("match.ifelse", effect="data")
def ifelse(
    ctx: Context,
    *args: Any,
    tgt_type: str = "compound",
    minion_id: str | None = None,
    merge: Any = None,
    merge_lists: bool = False,
) -> Any:
    """From pairs of a condition and a value, give the first value whose condition holds.

    A condition is a target, True or False. The last argument is the value if none holds.

    Example: salt '*' match.ifelse 'web*' 80 'db*' 5432 0
    """
    if len(args) % 2 == 0:
        raise ArgumentError("ifelse takes pairs of a condition and a value, then one more value")
    for test, value in zip(args[:-1:2], args[1::2], strict=True):
        if test if isinstance(test, bool) else _matches(ctx, test, tgt_type, minion_id):
            return merge_into_choice(value, merge, merge_lists)
    return args[-1]


def _matches(
    ctx: Context, tgt: Any, tgt_type: str, minion_id: str | None = None, delimiter: str = ":"
) -> bool:
    tgt_type = tgt_type.removesuffix("_")  # Salt's name for the type `list` here is `list_`
    try:
        target = parse_target(tgt, tgt_type, ctx.config.nodegroups, delimiter)
    except TargetError as error:
        if tgt_type not in TARGET_TYPES:
            raise
        log.error("A %s target matches nothing: %s", tgt_type, error)
        return False
    return target.matches(ThisMinion(ctx, minion_id))

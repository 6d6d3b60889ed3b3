"""From what a user wrote to a `Target`: parsed once, then matched against any minion."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import TargetError, did_you_mean
from saltern.targeting.compound import Nodegroups, Parser
from saltern.targeting.terms import SIMPLE_TYPES, Facts, Minion, Target, by_ids, simple_target

__all__ = ["TARGET_TYPES", "Facts", "Minion", "Nodegroups", "Target", "parse_target"]

MAX_LENGTH = 1 << 20  # characters: room for 10,000 ids of 100 each

_COMPOUND_TYPES = ("compound", "compound_pillar_exact")
TARGET_TYPES = (*SIMPLE_TYPES, "nodegroup", *_COMPOUND_TYPES)


def parse_target(
    tgt: Any, tgt_type: str = "glob", nodegroups: Nodegroups | None = None, delimiter: str = ":"
) -> Target:
    """Parse a target, or raise TargetError.

    `tgt` is text; or a list, of ids for the type `list` and of words for a compound.
    """
    if tgt_type not in TARGET_TYPES:
        hint = did_you_mean(str(tgt_type), TARGET_TYPES)
        raise TargetError(f"There is no target type '{tgt_type!s:.100}'.{hint}")
    is_list = isinstance(tgt, list | tuple) and tgt_type in ("list", *_COMPOUND_TYPES)
    texts = [_as_text(each, tgt_type) for each in (tgt if is_list else [tgt])]
    if sum(map(len, texts)) > MAX_LENGTH:
        raise TargetError(f"The target is longer than {MAX_LENGTH} characters")
    if tgt_type in _COMPOUND_TYPES:
        parser = Parser(nodegroups or {}, exact_pillar=tgt_type == "compound_pillar_exact")
        target = parser.expression(texts if is_list else texts[0].split())
    elif tgt_type == "nodegroup":
        target = Parser(nodegroups or {}).nodegroup(texts[0])
    else:
        target = by_ids(texts) if is_list else simple_target(texts[0], tgt_type, delimiter)
    return replace(target, text=" ".join(texts[:20])[:100])


def _as_text(value: Any, tgt_type: str) -> str:
    if isinstance(value, str | int | float):  # YAML makes a number of an id like 1001
        return str(value)
    raise TargetError(f"A {tgt_type} target must be text, not {value!r:.100}")

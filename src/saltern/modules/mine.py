"""Sharing values with other minions. A masterless minion has a mine of its own, in its cache."""

import os
from typing import Any

from msgspec import Struct

from saltern.config import MinionConfig
from saltern.errors import ArgumentError, CommandError
from saltern.host.time_limit import time_limit
from saltern.messages.codec import pack, unpack
from saltern.messages.mine import ChangeMine, Entry, Findings, Mine, ReadMine, parse_names, present
from saltern.modules.publish import target_text
from saltern.registry import Context, execution
from saltern.registry.running import run_function

_FUNCTION_TIME_LIMIT = 60  # seconds for one function of an update


class Definition(Struct, frozen=True):
    """How one entry of the mine is made, and who may read it."""

    function: str
    args: list[Any]
    kwargs: dict[str, Any]
    allow_tgt: str | list[str]
    allow_tgt_type: str

    @classmethod
    def parse(cls, name: str, written: Any) -> "Definition":
        """A mapping of keywords, or a list of arguments in which mappings are keywords."""
        items = written if isinstance(written, list) else [written] * isinstance(written, dict)
        kwargs = {str(k): v for item in items if isinstance(item, dict) for k, v in item.items()}
        return cls.of(name, [item for item in items if not isinstance(item, dict)], kwargs)

    @classmethod
    def of(cls, name: str, args: list[Any], kwargs: dict[str, Any]) -> "Definition":
        function = str(kwargs.pop("mine_function", None) or name)
        allow_tgt = target_text(kwargs.pop("allow_tgt", None) or "")
        allow_tgt_type = str(kwargs.pop("allow_tgt_type", None) or "glob")
        return cls(function, args, kwargs, allow_tgt, allow_tgt_type)

    def entry(self, ctx: Context) -> Entry:
        returned = run_function(ctx, self.function, self.args, self.kwargs)
        ctx.retcode = 0  # as in Salt, a value is shared whatever status comes with it
        if returned.raised:
            raise CommandError(str(returned.value).removeprefix("ERROR: "))
        return Entry(pack(returned.value), self.allow_tgt, self.allow_tgt_type)


@execution("mine.get", effect="reads", on="minion")
def get(
    ctx: Context, tgt: Any, fun: Any, tgt_type: str = "glob", exclude_minion: bool = False
) -> dict[str, Any]:
    """Give what the targeted minions have shared under a name, by minion.

    With several names (a list, or commas between them), the answer is by name first. Pillar is
    matched by exact value only. `exclude_minion` leaves this minion out.

    Example: salt '*' mine.get 'role:web' network.ip_addrs tgt_type=grain
    """
    request = ReadMine(target_text(tgt), parse_names(fun), tgt_type, ctx.config.id)
    findings: Findings = _read_own(ctx, request) if _is_masterless(ctx) else ctx.node.ask(request)
    for found in findings.values() if exclude_minion else ():
        found.pop(ctx.config.id, None)
    answer = present(findings, fun)
    ctx.secrets.add_named({str(fun): answer})
    return answer


@execution("mine.send", effect="writes", on="minion")
def send(ctx: Context, name: str, *args: Any, **kwargs: Any) -> bool:
    """Run a function, and share its value under `name`.

    The function is `mine_function`, or else `name`. `allow_tgt` and `allow_tgt_type` limit who may
    read the value. All other arguments go to the function.

    Example: salt '*' mine.send addresses mine_function=network.ip_addrs allow_tgt='lb*'
    """
    return _change(ctx, ChangeMine({name: Definition.of(name, list(args), kwargs).entry(ctx)}))


@execution("mine.update", effect="writes", on="minion")
def update(ctx: Context, clear: bool = False, mine_functions: Any = None) -> bool | None:
    """Run the `mine_functions` of the config and pillar, or those given, and share their values.

    `clear` removes all other entries. A function that fails keeps its last value, and is reported
    once the others are shared.

    Example: salt '*' mine.update
    """
    if isinstance(mine_functions, list):
        mine_functions = dict.fromkeys(map(str, mine_functions))
    if not (written := _checked(mine_functions) or _configured(ctx)):
        return _change(ctx, ChangeMine(clear=True)) if clear else None
    entries, problems = {}, []
    for name, definition in written.items():
        try:
            with time_limit(_FUNCTION_TIME_LIMIT):
                entries[name] = Definition.parse(name, definition).entry(ctx)
        except (ArgumentError, CommandError) as error:
            problems.append(f"The mine function '{name}' failed: {error}")
    _change(ctx, ChangeMine(entries, clear=clear))
    if problems:
        raise CommandError("\n".join(problems))
    return True


@execution("mine.delete", effect="writes", on="minion")
def delete(ctx: Context, fun: str) -> bool:
    """Remove one of this minion's entries.

    Example: salt '*' mine.delete network.ip_addrs
    """
    return _change(ctx, ChangeMine(delete=[fun]))


@execution("mine.flush", effect="writes", on="minion")
def flush(ctx: Context) -> bool:
    """Remove all of this minion's entries.

    Example: salt '*' mine.flush
    """
    return _change(ctx, ChangeMine(clear=True))


@execution("mine.valid", effect="reads", on="minion")
def valid(ctx: Context) -> dict[str, Any] | None:
    """List the `mine_functions` whose function this minion has.

    Example: salt '*' mine.valid
    """
    if not (configured := _configured(ctx)):
        return None
    listed = {}
    for name, written in configured.items():
        found = Definition.parse(name, written)
        if ctx.find(found.function):
            arguments = found.args + [{key: value} for key, value in found.kwargs.items()]
            listed[name] = written if found.function == name else {found.function: arguments}
    return listed


def _configured(ctx: Context) -> dict[str, Any]:
    own = _checked(ctx.opts.get("mine_functions"))
    return _checked(ctx.pillar.get("mine_functions")) | own


def _checked(functions: Any) -> dict[str, Any]:
    if functions and not isinstance(functions, dict):
        raise ArgumentError("'mine_functions' must be a mapping from names to arguments")
    return {str(name): written for name, written in (functions or {}).items()}


def _is_masterless(ctx: Context) -> bool:
    return isinstance(ctx.config, MinionConfig) and ctx.config.is_masterless


def _change(ctx: Context, change: ChangeMine) -> bool:
    if not isinstance(ctx.config, MinionConfig):
        raise CommandError("Only a minion can change its mine")
    if not ctx.config.is_masterless:
        change.applied_to({})  # too large a value is refused before it is sent
        ctx.node.ask(change)
        return True
    from saltern.host.files import make_folders, replace_file

    make_folders(ctx.config.cachedir)
    mine = {} if change.clear else _own_mine(ctx)
    replace_file(_own_path(ctx), change.applied_to(mine), mode=0o600)
    return True


def _read_own(ctx: Context, request: ReadMine) -> Findings:
    mine = _own_mine(ctx)
    if not (names := [name for name in request.names if name in mine]):
        return {}
    from saltern.targeting.expression import Facts, parse_target

    target = parse_target(request.target, request.target_type, ctx.config.nodegroups)
    pillar = ctx.pillar if "pillar" in target.uses else {}
    if not target.matches(Facts(ctx.config.id, ctx.grains, pillar, {})):
        return {}
    return {name: {ctx.config.id: mine[name].value} for name in names}


def _own_mine(ctx: Context) -> Mine:
    try:
        with open(_own_path(ctx), "rb") as file:
            mine: Mine = unpack(file.read(), Mine)
    except FileNotFoundError:
        return {}
    return mine


def _own_path(ctx: Context) -> str:
    return os.path.join(ctx.config.cachedir, "mine.msgpack")

"""States for the grains that a minion keeps in its `grains` file."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import StateError
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._sealed import sealed

_MISSING = "\0missing"  # plain data, since a plan holds it


class _Grain:
    """One grain as planning found it, and the steps that change it."""

    def __init__(self, ctx: ReadContext, name: str, delimiter: str) -> None:
        self._ctx, self.name = ctx, name
        self.shown = name.replace(delimiter, ":")
        self._options = {} if delimiter == ":" else {"delimiter": delimiter}
        self.value = ctx.call("grains.get", name, _MISSING, **self._options)
        self.is_missing = self.value == _MISSING

    def members(self) -> list[Any]:
        if self.is_missing or self.value is None:
            return []
        if not isinstance(self.value, list):
            raise StateError(f"Grain {self.name} is not a valid list")
        return self.value

    def edit(self, function: str, value: Any, **flags: bool) -> Call:
        """These functions lock the file and read it again, so parallel edits all arrive."""
        options = self._options | {key: True for key, is_set in flags.items() if is_set}
        return Call.of(function, self.name, **options).with_secrets(self._ctx.contents, val=value)

    def plan(self, edits: list[Call], predicted: Change, done: Change, gives: str = "") -> Plan:
        """`gives` says how the last edit's value becomes the changes; see `_edited`."""
        ctx = self._ctx
        expect: Answer | None = Call.of(
            "grains.get", self.name, _MISSING, **self._options
        ).answering(self.value)
        steps = []
        for edit in edits[:-1]:
            steps.append(Step(op=edit, expect=expect, done=_edited(None, "")))
            expect = None
        report = _edited(
            ctx.contents.seal({"comment": done.comment, "changes": done.changes}), gives
        )
        return Plan(
            [
                *steps,
                Step(op=edits[-1], expect=expect, predicted=sealed(ctx, predicted), done=report),
            ]
        )


@state("grains.exists", on="minion")
def exists(ctx: ReadContext, name: str, delimiter: str = ":") -> Plan:
    """Fail unless there is a grain at this path.

    Example:
        site:rack:
          grains.exists
    """
    if _Grain(ctx, name, delimiter).is_missing:
        raise StateError("Grain does not exist")
    return Plan(comment="Grain exists")


@state("grains.present", on="minion")
def present(
    ctx: ReadContext, name: str, value: Any, delimiter: str = ":", force: bool = False
) -> Plan:
    """Give the grain at this path a value.

    Replacing a list or mapping, or a value by one, needs `force`.

    Example:
        site:rack:
          grains.present:
            - value: 4
    """
    grain = _Grain(ctx, name, delimiter)
    shown = grain.shown
    if grain.value == value:
        return Plan(comment="Grain is already set")
    if grain.is_missing:
        predicted = Change(f"Grain {shown} is set to be added", {"new": shown})
    else:
        predicted = Change(f"Grain {shown} is set to be changed", {"changed": {shown: value}})
    edit = grain.edit("grains.set", value, force=force)
    return grain.plan([edit], predicted, Change(f"Set grain {shown} to {value}"), gives="changes")


@state("grains.absent", on="minion")
def absent(
    ctx: ReadContext,
    name: str,
    destructive: bool = False,
    delimiter: str = ":",
    force: bool = False,
) -> Plan:
    """Set the grain at this path to None, or with `destructive` delete it.

    A list or mapping needs `force`.

    Example:
        legacy_role:
          grains.absent:
            - destructive: True
    """
    grain = _Grain(ctx, name, delimiter)
    shown = grain.shown
    if grain.is_missing:
        return Plan(comment=f"Grain {shown} does not exist")
    if grain.value is None and not destructive:
        return Plan(comment="Grain is already set")
    changes: dict[str, Any] = {"deleted": shown} if destructive else {"grain": shown, "value": None}
    subject = f"Grain {shown}" if destructive else f"Value for grain {shown}"
    return grain.plan(
        [grain.edit("grains.set", None, force=force, destructive=destructive)],
        Change(f"{subject} is set to be deleted{'' if destructive else ' (None)'}", changes),
        Change(f"{subject} was {'deleted' if destructive else 'set to None'}", changes),
    )


@state("grains.list_present", on="minion")
def list_present(ctx: ReadContext, name: str, value: Any, delimiter: str = ":") -> Plan:
    """Have a value, or each of a list, in the list at this path, which is made if need be.

    Example:
        roles:
          grains.list_present:
            - value: [web, cache]
    """
    grain = _Grain(ctx, name, delimiter)
    old = grain.members()
    new = [each for each in _values(value) if each not in old]
    if not new:
        return Plan(comment=f"Value {value} is already in grain {name}")
    added = new if isinstance(value, list) else value
    return grain.plan(
        _appends(grain, new),
        Change(f"Value {added} is set to be appended to grain {name}", {"new": {name: old + new}}),
        Change(f"Append value {added} to grain {name}"),
        gives="new",
    )


@state("grains.list_absent", on="minion")
def list_absent(ctx: ReadContext, name: str, value: Any, delimiter: str = ":") -> Plan:
    """Keep a value, or each of a list, out of the list at this path.

    Example:
        roles:
          grains.list_absent:
            - value: cache
    """
    grain = _Grain(ctx, name, delimiter)
    old = grain.members()
    if not old:
        return Plan(comment=f"Grain {name} does not exist")
    unwanted = [each for each in _values(value) if each in old]
    if not unwanted:
        lines = (f"Value {each} is absent from grain {name}" for each in _values(value))
        return Plan(comment="\n".join(lines))

    def report(wording: str) -> Change:
        lines = (f"Value {each} {wording}" for each in unwanted)
        return Change("\n".join(lines), {"deleted": unwanted})

    return grain.plan(
        [grain.edit("grains.remove", each) for each in unwanted],
        report(f"in grain {name} is set to be deleted"),
        report(f"was deleted from grain {name}"),
    )


@state("grains.append", on="minion")
def append(
    ctx: ReadContext, name: str, value: Any, convert: bool = False, delimiter: str = ":"
) -> Plan:
    """Have a value in the list at this path, which must exist.

    `convert` makes a list of a grain that is not one.

    Example:
        roles:
          grains.append:
            - value: cache
    """
    grain = _Grain(ctx, name, delimiter)
    if grain.is_missing:
        raise StateError(f"Grain {name} does not exist")
    old = as_list(grain.value)
    if not isinstance(grain.value, list) and not convert:
        raise StateError(f"Grain {name} is not a valid list")
    new = [each for each in _values(value) if each not in old]
    if not new and isinstance(grain.value, list):
        return Plan(comment=f"Value {value} is already in the list for grain {name}")
    return grain.plan(
        _appends(grain, new) or [grain.edit("grains.append", [], convert=True)],
        Change(f"Value {value} in grain {name} is set to be added", {"added": value}),
        Change(f"Value {value} was added to grain {name}", {"added": value}),
    )


def _values(value: Any) -> list[Any]:
    """Here None is a value like any other."""
    return [None] if value is None else as_list(value)


def _appends(grain: _Grain, values: list[Any]) -> list[Call]:
    """One call for each, because `grains.append` looks for duplicates only of a single value."""
    wrapped = ([each] if isinstance(each, list) else each for each in values)
    return [grain.edit("grains.append", each, convert=True) for each in wrapped]


@reporter
def _edited(ctx: ReadContext, value: Any, words: str | None, gives: str) -> Change:
    """With `gives`, the changes are the "changes" of `grains.set`, or the "new" list."""
    if isinstance(value, str):  # how the list functions say that they changed nothing
        if not value.startswith("The val "):
            raise StateError(value)
        value = {}  # a parallel state has just made the same edit
    elif isinstance(value, dict) and value.get("result") is False and "comment" in value:
        raise StateError(value["comment"])
    change = Change(**ctx.contents.unseal(words))
    if gives == "changes":
        return Change(change.comment, value["changes"])
    return Change(change.comment, {"new": value}) if gives == "new" and value else change

"""States for the grains that a minion keeps in its `grains` file."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from saltern.dialect.keypath import traverse
from saltern.errors import StateError
from saltern.modules import grains
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan

_MISSING = object()


class _Write(Struct, frozen=True):
    expected: Change
    write: Callable[[], Change]

    def predict(self) -> Change:
        return self.expected

    def apply(self) -> Change:
        return self.write()


@state("grains.exists", on="minion")
def exists(ctx: Context, name: str, delimiter: str = ":") -> Plan:
    """Fail unless there is a grain at this path.

    Example:
        site:rack:
          grains.exists
    """
    if _read(ctx, name, delimiter) is _MISSING:
        raise StateError("Grain does not exist")
    return Plan(comment="Grain exists")


@state("grains.present", on="minion")
def present(ctx: Context, name: str, value: Any, delimiter: str = ":", force: bool = False) -> Plan:
    """Give the grain at this path a value.

    Replacing a list or mapping, or a value by one, needs `force`.

    Example:
        site:rack:
          grains.present:
            - value: 4
    """
    old, shown = _read(ctx, name, delimiter), name.replace(delimiter, ":")
    if old == value:
        return Plan(comment="Grain is already set")

    def write() -> Change:
        changes = _checked(grains.set_(ctx, name, value, force, delimiter=delimiter))
        return Change(f"Set grain {shown} to {value}", changes)

    if old is _MISSING:
        expected = Change(f"Grain {shown} is set to be added", {"new": shown})
    else:
        expected = Change(f"Grain {shown} is set to be changed", {"changed": {shown: value}})
    return Plan([_Write(expected, write)])


@state("grains.absent", on="minion")
def absent(
    ctx: Context, name: str, destructive: bool = False, delimiter: str = ":", force: bool = False
) -> Plan:
    """Set the grain at this path to None, or with `destructive` delete it.

    A list or mapping needs `force`.

    Example:
        legacy_role:
          grains.absent:
            - destructive: True
    """
    old, shown = _read(ctx, name, delimiter), name.replace(delimiter, ":")
    if old is _MISSING:
        return Plan(comment=f"Grain {shown} does not exist")
    if old is None and not destructive:
        return Plan(comment="Grain is already set")
    changes: dict[str, Any] = {"deleted": shown} if destructive else {"grain": shown, "value": None}
    subject = f"Grain {shown}" if destructive else f"Value for grain {shown}"

    def write() -> Change:
        _checked(grains.set_(ctx, name, None, force, destructive, delimiter))
        return Change(f"{subject} was {'deleted' if destructive else 'set to None'}", changes)

    expected = f"{subject} is set to be deleted{'' if destructive else ' (None)'}"
    return Plan([_Write(Change(expected, changes), write)])


@state("grains.list_present", on="minion")
def list_present(ctx: Context, name: str, value: Any, delimiter: str = ":") -> Plan:
    """Have a value, or each of a list, in the list at this path, which is made if need be.

    Example:
        roles:
          grains.list_present:
            - value: [web, cache]
    """
    old = _read_list(ctx, name, delimiter)
    new = [each for each in _listed(value) if each not in old]
    if not new:
        return Plan(comment=f"Value {value} is already in grain {name}")
    added = new if isinstance(value, list) else value

    def write() -> Change:
        stored = _stored(grains.append(ctx, name, new, convert=True, delimiter=delimiter))
        return Change(f"Append value {added} to grain {name}", {"new": stored})

    comment = f"Value {added} is set to be appended to grain {name}"
    return Plan([_Write(Change(comment, {"new": {name: old + new}}), write)])


@state("grains.list_absent", on="minion")
def list_absent(ctx: Context, name: str, value: Any, delimiter: str = ":") -> Plan:
    """Keep a value, or each of a list, out of the list at this path.

    Example:
        roles:
          grains.list_absent:
            - value: cache
    """
    old = _read_list(ctx, name, delimiter)
    if not old:
        return Plan(comment=f"Grain {name} does not exist")
    unwanted = [each for each in _listed(value) if each in old]
    if not unwanted:
        lines = (f"Value {each} is absent from grain {name}" for each in _listed(value))
        return Plan(comment="\n".join(lines))

    def report(wording: str) -> Change:
        lines = (f"Value {each} {wording}" for each in unwanted)
        return Change("\n".join(lines), {"deleted": unwanted})

    def write() -> Change:
        for each in unwanted:
            grains.remove(ctx, name, each, delimiter)
        return report(f"was deleted from grain {name}")

    return Plan([_Write(report(f"in grain {name} is set to be deleted"), write)])


@state("grains.append", on="minion")
def append(
    ctx: Context, name: str, value: Any, convert: bool = False, delimiter: str = ":"
) -> Plan:
    """Have a value in the list at this path, which must exist.

    `convert` makes a list of a grain that is not one.

    Example:
        roles:
          grains.append:
            - value: cache
    """
    old = _read(ctx, name, delimiter)
    if old is _MISSING:
        raise StateError(f"Grain {name} does not exist")
    if not isinstance(old, list) and not convert:
        raise StateError(f"Grain {name} is not a valid list")
    new = [each for each in _listed(value) if each not in _listed(old)]
    if not new and isinstance(old, list):
        return Plan(comment=f"Value {value} is already in the list for grain {name}")

    def write() -> Change:
        _stored(grains.append(ctx, name, new, convert, delimiter))
        return Change(f"Value {value} was added to grain {name}", {"added": value})

    expected = Change(f"Value {value} in grain {name} is set to be added", {"added": value})
    return Plan([_Write(expected, write)])


def _read(ctx: Context, name: str, delimiter: str) -> Any:
    return traverse(ctx.grains, name, _MISSING, delimiter)


def _read_list(ctx: Context, name: str, delimiter: str) -> list[Any]:
    found = _read(ctx, name, delimiter)
    if found is _MISSING or found is None:
        return []
    if not isinstance(found, list):
        raise StateError(f"Grain {name} is not a valid list")
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _checked(result: dict[str, Any]) -> dict[str, Any]:
    if not result["result"]:
        raise StateError(result["comment"])
    changes: dict[str, Any] = result["changes"]
    return changes


def _stored(result: dict[str, Any] | str) -> dict[str, Any]:
    if isinstance(result, str):
        raise StateError(result)
    return result

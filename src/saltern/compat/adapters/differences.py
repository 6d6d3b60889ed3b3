"""`salt.utils.dictdiffer`, from which users' states build their `changes`."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

Data = Mapping[Any, Any]

_ABSENT = "<_null_>"  # Salt's marker, which shows in results


class DictDiffer:
    def __init__(self, current_dict: Data, past_dict: Data) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict

    def added(self) -> set[Any]:
        return self.current_dict.keys() - self.past_dict.keys()

    def removed(self) -> set[Any]:
        return self.past_dict.keys() - self.current_dict.keys()

    def changed(self) -> set[Any]:
        return (self.current_dict.keys() & self.past_dict.keys()) - self.unchanged()

    def unchanged(self) -> set[Any]:
        past = self.past_dict
        return {key for key, now in self.current_dict.items() if key in past and past[key] == now}


def deep_diff(old: Data, new: Data, ignore: Collection[Any] | None = None) -> dict[str, Any]:
    """The parts of each side that the other lacks or has differently."""
    sides = {"old": _unlike(old, new, ignore or ()), "new": _unlike(new, old, ignore or ())}
    return {side: parts for side, parts in sides.items() if parts}


def _unlike(one: Data, other: Data, ignore: Collection[Any]) -> dict[Any, Any]:
    parts = {}
    for key, value in one.items():
        if key in ignore or (key in other and other[key] == value):
            continue
        if isinstance(value, Mapping) and isinstance(other.get(key), Mapping):
            value = _unlike(value, other[key], ignore)
            if not value and not _unlike(other[key], one[key], ignore):
                continue
        parts[key] = value
    return parts


class RecursiveDictDiffer:
    """Unless `ignore_missing_keys` is off, a key that the current side lacks is no change."""

    NONE_VALUE = _ABSENT

    def __init__(
        self, past_dict: Data, current_dict: Data, ignore_missing_keys: bool = True
    ) -> None:
        self._leaves = list(_leaves(past_dict, current_dict, ignore_missing_keys, ()))
        self.diffs = _nest({path: {"new": new, "old": old} for path, old, new in self._leaves})
        self.old_values = _nest({path: old for path, old, _ in self._leaves})
        self.new_values = _nest({path: new for path, _, new in self._leaves})

    def added(self) -> list[str]:
        return sorted(_dotted(path) for path, old, _ in self._leaves if old is _ABSENT)

    def removed(self) -> list[str]:
        return sorted(_dotted(path) for path, _, new in self._leaves if new is _ABSENT)

    def changed(self) -> list[str]:
        return sorted(_dotted(path) for path, *values in self._leaves if _ABSENT not in values)


def _leaves(
    past: Data, current: Data, ignore_missing: bool, path: tuple[Any, ...]
) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    for key in current if ignore_missing else {**current, **past}:
        old, new = past.get(key, _ABSENT), current.get(key, _ABSENT)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _leaves(old, new, ignore_missing, (*path, key))
        elif old != new:
            yield (*path, key), old, new


def _nest(values: dict[tuple[Any, ...], Any]) -> dict[Any, Any]:
    nested: dict[Any, Any] = {}
    for (*parents, last), value in values.items():
        branch = nested
        for key in parents:
            branch = branch.setdefault(key, {})
        branch[last] = value
    return nested


def _dotted(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))

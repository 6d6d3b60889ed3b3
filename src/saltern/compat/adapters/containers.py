"""`salt.utils.immutabletypes` and `salt.utils.oset`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, MutableSet, Sequence
from copy import deepcopy
from typing import Any


def freeze(obj: Any) -> Any:
    """A view of a collection that cannot be changed at any depth. Its deep copy can be."""
    if isinstance(obj, dict):
        return ImmutableDict(obj)
    if isinstance(obj, list):
        return ImmutableList(obj)
    return frozenset(obj) if isinstance(obj, set) else obj


class _View:
    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def __getitem__(self, key: Any) -> Any:
        return freeze(self._obj[key])

    def __len__(self) -> int:
        return len(self._obj)

    def __repr__(self) -> str:
        return repr(self._obj)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return deepcopy(self._obj, memo)

    def copy(self) -> Any:
        return deepcopy(self._obj)


class ImmutableDict(_View, Mapping[Any, Any]):
    def __iter__(self) -> Iterator[Any]:
        yield from self._obj


class ImmutableList(_View, Sequence[Any]):
    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]


class OrderedSet(MutableSet[Hashable]):
    def __init__(self, iterable: Iterable[Hashable] | None = None) -> None:
        self._items = dict.fromkeys(iterable or ())

    def __contains__(self, item: object) -> bool:
        return item in self._items

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return list(self._items)[index]

    def __repr__(self) -> str:
        return f"OrderedSet({list(self)})"

    def add(self, value: Hashable) -> None:
        self._items[value] = None

    def discard(self, value: Hashable) -> None:
        self._items.pop(value, None)

    def update(self, values: Iterable[Hashable]) -> None:
        self._items.update(dict.fromkeys(values))

    def copy(self) -> "OrderedSet":
        return OrderedSet(self)

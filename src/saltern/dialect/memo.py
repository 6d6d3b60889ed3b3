"""A cache of pure results that holds no more than a set weight."""

from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Memo(Generic[V]):
    """Keeps two generations: what goes unused while the young one fills up is dropped.

    Threads may share one. A race can lose an entry, but never returns a wrong one.
    """

    def __init__(self, capacity: int) -> None:
        self._limit = capacity // 2
        self._weight = 0
        self._young: dict[Hashable, tuple[V, int]] = {}
        self._old: dict[Hashable, tuple[V, int]] = {}

    def get(self, key: Hashable) -> V | None:
        if entry := self._young.get(key):
            return entry[0]
        if entry := self._old.pop(key, None):
            self.put(key, *entry)
            return entry[0]
        return None

    def put(self, key: Hashable, value: V, weight: int) -> None:
        if weight > self._limit:
            return
        if self._weight + weight > self._limit:
            self._old, self._young, self._weight = self._young, {}, 0
        self._young[key] = value, weight
        self._weight += weight

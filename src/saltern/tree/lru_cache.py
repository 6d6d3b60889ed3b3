"""A cache with a bound."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class LruCache(Generic[V]):
    """Keeps the most recently used values, up to a total weight. Safe for threads."""

    def __init__(self, limit: int, weigh: Callable[[V], int] = lambda value: 1) -> None:
        self._room, self._weigh = limit, weigh
        self._values: OrderedDict[Hashable, V] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def add(self, key: Hashable, value: V) -> V:
        """Keep `value` unless the key has one already, and return whichever it has."""
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._room -= self._weigh(value)
            self._values.move_to_end(key)
            value = self._values[key]
            while self._room < 0:
                self._room += self._weigh(self._values.popitem(last=False)[1])
            return value

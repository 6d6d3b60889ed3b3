"""A queue, bounded in bytes, between code that must not wait and one slow reader."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from saltern.errors import LinkError

Item = TypeVar("Item")

_ITEM_OVERHEAD = 256
_BATCH_BYTES = 2**20


class Mailbox(Generic[Item]):
    """Past its limit it frees what it holds, and the reader gets an error.

    An item of any size is taken while the mailbox is under the limit.
    """

    def __init__(self, limit: int, weigh: Callable[[Item], int]) -> None:
        self._limit, self._weigh = limit, weigh
        self._items: deque[tuple[Item, int]] = deque()
        self.size = 0
        self._has_overflowed = False
        self._ready = asyncio.Event()

    def put(self, item: Item) -> None:
        if self._has_overflowed or self.size >= self._limit:
            self._items.clear()
            self.size, self._has_overflowed = 0, True
        else:
            weight = self._weigh(item) + _ITEM_OVERHEAD
            self._items.append((item, weight))
            self.size += weight
        self._ready.set()

    async def take(self) -> list[Item]:
        """The oldest items, about a megabyte of them, so that the rest stay counted."""
        await self._ready.wait()
        if self._has_overflowed:
            raise LinkError(f"This reader fell more than {self._limit >> 20} MiB behind")
        taken, stop_at = [], max(0, self.size - _BATCH_BYTES)
        while self.size > stop_at:
            item, weight = self._items.popleft()
            taken.append(item)
            self.size -= weight
        if not self._items:
            self._ready.clear()
        return taken

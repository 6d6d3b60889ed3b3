"""Keeping Python's garbage collector from walking a large fleet's objects in every busy spell."""

import gc
from collections.abc import Sized

LARGE_FLEET = 2000  # a smaller one takes a few milliseconds to walk
_MOST_GROWTH = 1.25
_MOST_ROUNDS = 360


class Collector:
    """Freezes what survives. A cycle that dies while frozen waits for the next full collection."""

    def __init__(self, fleet: Sized) -> None:
        self._fleet = fleet
        self._alive = self._rounds = 0  # objects at the last full collection, and rounds since

    def collect(self) -> None:
        if not self._alive and len(self._fleet) < LARGE_FLEET:
            return
        self._rounds += 1
        is_full = gc.get_freeze_count() >= self._alive * _MOST_GROWTH or self._rounds > _MOST_ROUNDS
        if is_full:
            gc.unfreeze()
        gc.collect()
        gc.freeze()
        if is_full:
            self._alive, self._rounds = gc.get_freeze_count(), 0

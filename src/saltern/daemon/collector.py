"""Keeping Python's garbage collector from walking a large fleet's objects in every busy spell."""

import gc
import sys
from collections.abc import Sized
from typing import NamedTuple

LARGE_FLEET = 2000  # a smaller one takes a few milliseconds to walk
INTERVAL = 0.5  # seconds, in which even a burst of requests makes little to walk
ROUNDS = 1200  # longer than a burst, whose objects are freed without the collector
MOST_ROUNDS = 36 * ROUNDS
_MOST_GROWTH = 1.25
_MOST_FLEET_GROWTH = 1.1


class _Size(NamedTuple):
    blocks: int  # of memory. Counting the frozen objects would walk them all.
    minions: int


class Collector:
    """Freezes what survives. A cycle that dies while frozen waits for a full collection.

    That comes every six hours, or when memory has grown and stayed so with no more minions.
    """

    def __init__(self, fleet: Sized) -> None:
        self._fleet = fleet
        self._usual: _Size | None = None
        self._least = _Size(sys.maxsize, 0)  # of the rounds since the last review
        self._rounds = 0  # since the last full collection

    def collect(self) -> None:
        if not self._usual and len(self._fleet) < LARGE_FLEET:
            return
        gc.collect()
        gc.freeze()
        self._usual = self._usual or self._size()
        self._least, self._rounds = min(self._least, self._size()), self._rounds + 1
        if self._rounds % ROUNDS == 0:
            self._usual = self._review(self._usual, self._least)
            self._least = _Size(sys.maxsize, 0)

    def _review(self, usual: _Size, least: _Size) -> _Size:
        if self._rounds < MOST_ROUNDS:
            if least.minions > usual.minions * _MOST_FLEET_GROWTH:
                return least
            if least.blocks < usual.blocks * _MOST_GROWTH:
                return usual._replace(blocks=min(usual.blocks, least.blocks))
        self._rounds = 0
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        return self._size()

    def _size(self) -> _Size:
        return _Size(sys.getallocatedblocks(), len(self._fleet))

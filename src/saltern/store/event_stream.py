"""Naming a process's events, so that a master can tell a new one from one that it has had."""

import os
import time

from msgspec.structs import replace

from saltern.messages.events import Event
from saltern.store.outbox import Outbox

_CLOCK_STEP = 2.0  # seconds


class EventStream:
    """Its name and its count are only in memory, so no copy of a disk can use them again."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.renew()

    def renew(self) -> None:
        self._name, self._count = self._prefix + os.urandom(12).hex(), 0
        self._clock_offset = time.time() - time.monotonic()

    def event(self, tag: str, data: bytes, origin: str = "") -> Event:
        # A machine that resumes from a snapshot of its memory usually has its clock set first.
        if abs(time.time() - time.monotonic() - self._clock_offset) > _CLOCK_STEP:
            self.renew()
        self._count += 1
        return Event(tag, data, self._name, self._count, time.time(), origin)

    def rename_waiting(self, outbox: Outbox) -> None:
        """This process has been rolled back, so a master may have had other events by its names."""
        old = self._name
        self.renew()
        self._count = outbox.rewrite_events(old, lambda event: replace(event, epoch=self._name))

"""A limit on how many jobs run at once, and the queue of those that wait."""

import asyncio
import contextlib
from collections.abc import Iterator

from saltern.errors import CommandError
from saltern.link.pacing import clock
from saltern.messages.codec import pack
from saltern.messages.jobs import Job

MAX_WAITING = 1000
MAX_WAITING_BYTES = 64 * 2**20  # of their arguments
_MAX_EXTRA_SLOTS = 64


class NotStartedError(CommandError):
    """A job left the queue without running."""


class JobQueue:
    """First come, first served. A `limit` below 1 means none."""

    def __init__(self, limit: int) -> None:
        self._limit = limit if limit > 0 else 2**30
        self._running: set[str] = set()
        self._blocked = 0  # running jobs that wait for another job
        # Each future gives "" when its job may start, or else why it never will.
        self._waiting: dict[str, tuple[asyncio.Future[str], int]] = {}

    @property
    def is_full(self) -> bool:
        return len(self._running) >= self._limit + min(self._blocked, _MAX_EXTRA_SLOTS)

    @property
    def waiting(self) -> list[str]:
        return list(self._waiting)

    def __contains__(self, jid: str) -> bool:
        return jid in self._waiting

    async def enter(self, job: Job, start_by: float | None) -> None:
        """Take a slot, waiting until `start_by` at most. Call `leave` however this ends."""
        if not self.is_full:
            self._running.add(job.jid)
            return
        size = len(pack(job))
        total = size + sum(each for _, each in self._waiting.values())
        if len(self._waiting) >= MAX_WAITING or total > MAX_WAITING_BYTES:
            raise NotStartedError("The minion's queue of jobs is full.")
        turn: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._waiting[job.jid] = (turn, size)
        await asyncio.wait([turn], timeout=None if start_by is None else start_by - clock())
        if turn.done() and turn.result():
            raise NotStartedError(turn.result())
        # The clock is read again, because a timer is late after the host was suspended.
        if not turn.done() or (start_by is not None and clock() > start_by):
            raise NotStartedError(
                "Its start deadline passed while it waited behind other jobs "
                f"(process_count_max is {self._limit})."
            )

    def count_running(self, jid: str) -> None:
        """Count a job that runs already, even beyond the limit."""
        self._running.add(jid)

    def leave(self, jid: str) -> None:
        self._waiting.pop(jid, None)
        self._running.discard(jid)
        self._admit()

    def refuse(self, jid: str, cause: str) -> None:
        """If this job waits, see that it never starts."""
        if jid in self._waiting:
            self._waiting.pop(jid)[0].set_result(cause)

    @contextlib.contextmanager
    def extra_slot(self) -> Iterator[None]:
        """For as long as a job waits for another, which may be behind it in this queue."""
        self._blocked += 1
        self._admit()
        try:
            yield
        finally:
            self._blocked -= 1

    def _admit(self) -> None:
        while self._waiting and not self.is_full:
            jid = next(iter(self._waiting))
            self._running.add(jid)
            self._waiting.pop(jid)[0].set_result("")

"""Publishing to so many minions that one transaction would hold up the master.

First every target is recorded as held, on a route that no node can use, so that nothing runs until
all are on disk. Then each slice is planned, committed and sent just as a small job is. If the
master stops half-way, the targets that are still held reach their deadline and end with a cause.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from saltern.daemon.running import Tasks
from saltern.errors import StoreError
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.routing import HELD_ROUTE, HELD_SECONDS, after_deadline
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.master import MasterStore

LARGE = 1000  # targets; a job with more is published in slices
# Slices grow if sending falls behind this pace, so that a busy master is late for nobody.
SECONDS_FOR_A_TARGET = 0.0005
_HELD_AT_ONCE = 2000
# No more than the link reads meanwhile, or other jobs' results would queue behind this one's.
_SENT_AT_ONCE = 250
_HELD = {HELD_ROUTE: Route("sent")}
_ABANDONED = {HELD_ROUTE: after_deadline(HELD_ROUTE, Route("sent"), "sent")}

Start = Callable[[JobRecord, list[str]], object]


class LargeJobs:
    def __init__(self, store: MasterStore, dispatcher: Dispatcher, tasks: Tasks) -> None:
        self._db, self._jobs = store.db, store.jobs
        self._dispatcher, self._tasks = dispatcher, tasks
        self._turn = asyncio.Lock()  # many jobs at once cost a turn of the loop no more than one
        self._under_way: dict[str, asyncio.Task[None]] = {}

    async def wait_for(self, jid: str) -> None:
        """Return when no job with this id is being published here."""
        while task := self._under_way.get(jid):
            await asyncio.wait([task])

    def was_interrupted(self, jid: str) -> bool:
        """For a job that is not being published now."""
        return any(self._jobs.has_routes(jid, routes) for routes in (_HELD, _ABANDONED))

    async def publish(
        self,
        record: JobRecord,
        minions: list[str],
        together: list[str],
        announce: Callable[[], object],
        start: Start,
    ) -> None:
        """`start` is given each slice in its transaction. An error means that nothing was sent.

        Those of `minions` that are in `together` are the first slice, however many they are. The
        job goes to all of its targets even if the caller is cancelled.
        """

        async def work() -> None:
            unique = list(dict.fromkeys([*together, *minions]))
            start_within = record.start_by - record.created
            record.start_by += 2 * SECONDS_FOR_A_TARGET * len(unique)
            await self._hold(record, unique)
            announce()
            await self._db.committed()
            await self._send(record, unique, len(set(together)), start_within, start)

        task = self._under_way[record.job.jid] = self._tasks.start(work())
        task.add_done_callback(lambda _: self._under_way.pop(record.job.jid))
        await asyncio.shield(task)

    async def _hold(self, record: JobRecord, minions: list[str]) -> None:
        held = Target(record.job.jid, "", "sent", _HELD, due=time.time() + HELD_SECONDS)
        for number, part in enumerate(_parts(minions, _HELD_AT_ONCE)):
            async with self._turn:
                if not number:  # with open targets, or its secret arguments could be swept away
                    self._dispatcher.conceal(record, record.job)
                    self._dispatcher.save_job(record)
                self._jobs.add_alike(held, part, time.time())
                await self._db.committed()

    async def _send(
        self,
        record: JobRecord,
        minions: list[str],
        together: int,
        start_within: float,
        start: Start,
    ) -> None:
        """Each slice has `start_within` from its own turn, and the job keeps the last deadline."""
        began, done = time.monotonic(), 0
        while done < len(minions):
            async with self._turn:
                on_pace = int((time.monotonic() - began) / SECONDS_FOR_A_TARGET)
                first, done = done, max(done + _SENT_AT_ONCE, on_pace, together)
                size = max(_SENT_AT_ONCE, together - first)
                timed = replace(record, start_by=min(record.start_by, time.time() + start_within))
                # Other slices may be running by now, so the caller must still learn the job's id.
                with contextlib.suppress(StoreError):
                    self._db.begin()  # in a cluster, no other master can now end these targets
                    for part in _parts(minions[first:done], size):
                        start(timed, self._jobs.routed_as(record.job.jid, part, _HELD))
                    if done >= len(minions):
                        self._dispatcher.save_job(timed)
                    await self._db.committed()


def _parts(minions: list[str], size: int) -> Iterator[list[str]]:
    return (minions[first : first + size] for first in range(0, len(minions), size))

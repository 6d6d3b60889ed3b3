"""A master that has its store to itself."""

import asyncio

from saltern.daemon.running import Tasks
from saltern.master.cluster.leadership import LeaderTask
from saltern.master.fleet.membership import Membership
from saltern.master.jobs.dispatch import Dispatcher
from saltern.store.database import Database

_REPAIR_DELAY = 2.0


class SingleMaster:
    """Its memory is never stale, so after a failed commit it writes that to the store again."""

    def __init__(
        self, db: Database, dispatcher: Dispatcher, membership: Membership, tasks: Tasks
    ) -> None:
        self._dispatcher, self._membership, self._tasks = dispatcher, membership, tasks
        self._is_repair_due = False
        db.on_undo = self._schedule_repair
        dispatcher.resume()
        dispatcher.recover()

    def while_leading(self, task: LeaderTask) -> None:
        """A single master always leads."""
        self._tasks.start(task())

    async def run(self) -> None:
        """There are no other masters to follow."""

    def _schedule_repair(self) -> None:
        self._dispatcher.record.cache_clear()
        if not self._is_repair_due:
            self._is_repair_due = True
            self._tasks.start(self._repair())

    async def _repair(self) -> None:
        await asyncio.sleep(_REPAIR_DELAY)
        self._is_repair_due = False
        self._membership.redo_lost_writes()

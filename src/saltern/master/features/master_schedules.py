"""The master's own schedules, which run runners."""

import contextlib
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.daemon.running import Tasks
from saltern.errors import StoreError
from saltern.logs import Log
from saltern.master.bus import Bus
from saltern.master.workers.runner_pool import RunnerPool
from saltern.messages.codec import pack
from saltern.messages.health import SCHEDULES, THE_MASTER, KnownSchedules
from saltern.messages.jobs import Job, Result
from saltern.messages.schedule import Report
from saltern.schedule.scheduler import Scheduler
from saltern.store.master import MasterStore

log = Log(__name__)


class MasterSchedules:
    """Gives a Scheduler the master's store, bus and runners."""

    def __init__(
        self, config: MasterConfig, store: MasterStore, bus: Bus, runners: RunnerPool, tasks: Tasks
    ) -> None:
        self._config, self._facts, self._bus = config, store.minions, bus
        self._runners, self._tasks = runners, tasks
        self.db, self.epoch = store.db, store.epoch
        self._scheduler = Scheduler(self)

    async def run(self) -> None:
        with self._following_runners():
            await self._run()

    async def _run(self) -> None:
        self._scheduler.load(self._config.schedule, {})
        for schedule in self._scheduler.schedules.values():
            if schedule.returner:
                log.warning(
                    "Schedule '%s': a master uses event_return, not returner", schedule.name
                )
        for jid in list(self._scheduler.runs):
            cause = "The master stopped while the runner ran. It will not be run again."
            await self._scheduler.finish_and_commit(Result(jid, "interrupted", cause=cause))
        await self._scheduler.run()

    def note(self, name: str) -> bytes | None:
        return self._facts.fact(THE_MASTER, name)

    def set_note(self, name: str, value: bytes) -> None:
        self._facts.set_fact(THE_MASTER, name, value)

    def start(self, job: Job) -> None:
        self.db.after_commit(lambda: self._tasks.start(self._run_job(job)))

    def announce(self, kind: str, data: dict[str, Any]) -> None:
        master = self._config.id
        self._bus.fire(f"salt/schedule/{master}/{kind}", {"id": master, "data": data})

    def report(self, report: Report) -> None:
        self.set_note(SCHEDULES, pack(KnownSchedules(report)))

    def conceal(self, text: str) -> str:
        return text

    @contextlib.contextmanager
    def _following_runners(self) -> Iterator[None]:
        """Record the end of a run in the transaction that stores its result."""
        store_result = self._runners.on_end

        def ended(job: Job, result: Result) -> None:
            run = self._scheduler.runs.get(job.jid)
            store_result(job, replace(result, value=b"") if run and not run.return_job else result)
            self._scheduler.finish(result)

        self._runners.on_end = ended
        try:
            yield
        finally:
            self._runners.on_end = store_result

    async def _run_job(self, job: Job) -> None:
        try:
            await self._runners.run(job, always_record=True)
            await self.db.committed()
        except StoreError as error:
            cause = f"Its result could not be stored. {error}."
            await self._scheduler.finish_and_commit(Result(job.jid, "lost", cause=cause))

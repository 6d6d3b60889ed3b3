"""Requests to run a runner in the master, or to record one that `salt-run` runs itself."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator

from msgspec.structs import replace

from saltern.daemon.requests import Handlers
from saltern.daemon.running import Tasks
from saltern.errors import ArgumentError, CommandError
from saltern.master.access.operators import Operator
from saltern.master.jobs.runner_jobs import RunnerRecorder
from saltern.master.workers.runner_pool import RunnerPool, interrupted
from saltern.messages.automation import CloseRun, OpenRun, RunRunner
from saltern.messages.jobs import Job
from saltern.registry.running import Returned
from saltern.store.database import Database

MAX_RUNNERS = 100
_RESERVED = 20  # more, for users who have none running


class RunnerRequests:
    def __init__(
        self, runners: RunnerPool, recorder: RunnerRecorder, db: Database, tasks: Tasks
    ) -> None:
        self._runners, self._recorder, self._db, self._tasks = runners, recorder, db, tasks
        self._running: Counter[str] = Counter()  # by user

    def handlers(self) -> Handlers[Operator]:
        return {RunRunner: self._run, OpenRun: self._open_run, CloseRun: self._close_run}

    async def _run(self, operator: Operator, request: RunRunner) -> Returned | None:
        job, count = _with_user(operator, request.job), self._running.total()
        if count >= MAX_RUNNERS + (0 if self._running[job.user] else _RESERVED):
            raise CommandError(f"The master is running {count} runners already")
        self._running[job.user] += 1
        task = self._tasks.start(self._runners.run(job, always_record=not request.wait))
        task.add_done_callback(lambda _: self._count_finished(job.user))
        if request.wait:
            returned: Returned = await task
            return returned
        await asyncio.sleep(0)  # the task's first step records the job
        await self._db.committed()
        return None

    def _count_finished(self, user: str) -> None:
        self._running -= Counter([user])

    async def _open_run(self, operator: Operator, request: OpenRun) -> AsyncGenerator[None, None]:
        """The job counts as running until its result comes, or the caller disconnects."""
        job = _with_user(operator, request.job)
        self._recorder.started(job)
        try:
            await self._db.committed()
            yield None
            await asyncio.Event().wait()
        finally:
            if self._recorder.is_running(job.jid):
                self._recorder.ended(job, interrupted(job))

    async def _close_run(self, operator: Operator, request: CloseRun) -> None:
        self._recorder.ended(_with_user(operator, request.job), request.result)
        await self._db.committed()


def _with_user(operator: Operator, job: Job) -> Job:
    if len(job.jid) < 20 or not job.jid[:20].isdigit():
        raise ArgumentError("A runner job needs a job id")
    return replace(job, user=job.user or operator.name)

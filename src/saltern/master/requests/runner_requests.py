"""What runners ask of the running master: to be run, to be recorded, and to forget."""

import asyncio
from collections.abc import AsyncGenerator

from msgspec.structs import replace

from saltern.daemon.requests import Handlers
from saltern.errors import ArgumentError, CommandError
from saltern.master.jobs import runner_jobs as journal
from saltern.master.parts import Parts
from saltern.master.requests.operators import Operator, for_owner
from saltern.master.workers.runner_pool import interrupted
from saltern.messages.automation import CloseRun, Forget, OpenRun, RunRunner
from saltern.messages.jobs import Job, Result
from saltern.registry.running import Returned

MAX_RUNNERS = 100


def install(parts: Parts) -> None:
    desk = RunnerDesk(parts)
    parts.runners.on_start, parts.runners.on_end = desk.started, desk.ended
    parts.from_operators.add(for_owner(desk.handlers()))


class RunnerDesk:
    def __init__(self, parts: Parts) -> None:
        self._core, self._runners = parts.core, parts.runners
        self._open: set[str] = set()
        self._running = 0

    def handlers(self) -> Handlers[Operator]:
        return {
            RunRunner: self._run,
            OpenRun: self._open_run,
            CloseRun: self._close_run,
            Forget: self._forget,
        }

    def started(self, job: Job) -> None:
        core = self._core
        self._open.add(job.jid)
        core.bus.fire(*journal.record_start(core.store, core.config.id, job))

    def ended(self, job: Job, result: Result) -> None:
        core = self._core
        self._open.discard(job.jid)
        core.bus.fire(*journal.record_end(core.store, core.config.id, job, result))

    async def _run(self, operator: Operator, request: RunRunner) -> Returned | None:
        if self._running >= MAX_RUNNERS:
            raise CommandError(f"The master is running {MAX_RUNNERS} runners already")
        job = _signed(operator, request.job)
        self._running += 1
        task = self._core.tasks.start(self._runners.run(job, always_record=not request.wait))
        task.add_done_callback(self._free_seat)
        if request.wait:
            returned: Returned = await task
            return returned
        await asyncio.sleep(0)  # the task's first step records the job
        await self._core.store.db.committed()
        return None

    def _free_seat(self, _: object) -> None:
        self._running -= 1

    async def _open_run(self, operator: Operator, request: OpenRun) -> AsyncGenerator[None, None]:
        job = _signed(operator, request.job)
        self.started(job)
        try:
            await self._core.store.db.committed()
            yield None
            await asyncio.Event().wait()
        finally:
            if job.jid in self._open:
                self.ended(job, interrupted(job))

    async def _close_run(self, operator: Operator, request: CloseRun) -> None:
        self.ended(_signed(operator, request.job), request.result)
        await self._core.store.db.committed()

    async def _forget(self, _: Operator, request: Forget) -> None:
        core = self._core
        for minion in request.minions:
            for kind in request.kinds:
                if kind != "grains":
                    core.store.minions.set_fact(minion, kind, None)
                # A linked minion's grains are current, and it would not send them again.
                elif (member := core.directory.own(minion)) and not member.connected:
                    core.directory.update(replace(member, grains=b""))
        await core.store.db.committed()


def _signed(operator: Operator, job: Job) -> Job:
    if len(job.jid) < 20 or not job.jid[:20].isdigit():
        raise ArgumentError("A runner job needs a job id")
    return replace(job, user=job.user or operator.name)

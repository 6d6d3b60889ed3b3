"""Taking each job from its start to its result in the ledger."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from saltern.config import MinionConfig
from saltern.daemon.results import LARGE_VALUE, make_result, without_value
from saltern.daemon.running import Tasks
from saltern.errors import CommandError, StoreError
from saltern.link.pacing import backoff, clock
from saltern.logs import Log, Throttled
from saltern.messages.jobs import IN_MINIONS_QUEUE, Job, Result, new_jid
from saltern.messages.link import Deliver, Revealed
from saltern.minion.jobs.blackout import REFUSAL, Blackout
from saltern.minion.jobs.intake import Intake, Source
from saltern.minion.jobs.order import Executor, Inherited, Order, Outcome, Running
from saltern.minion.masters import Master, Masters
from saltern.registry.running import Returned
from saltern.secrecy.arguments import job_to_keep
from saltern.store.disk_space import free_bytes, shrink_journal
from saltern.store.ledger import Ledger

log = Log(__name__)

_REPORT_RUNNING_AFTER = 0.25  # a quicker job sends its result instead
_INTERNAL_TIME_LIMIT = 300.0
_SHRINK_JOURNAL_AFTER = 2**20  # bytes of one result


class JobRunner:
    def __init__(
        self,
        config: MinionConfig,
        ledger: Ledger,
        executor: Executor,
        masters: Masters,
        inherited: Inherited,
        tasks: Tasks,
    ) -> None:
        self._is_masterless = config.is_masterless
        self._ledger, self._executor, self._masters = ledger, executor, masters
        self._inherited, self._tasks = inherited, tasks
        self._blackout = Blackout(config, masters)
        self.intake = Intake(ledger, self, clock)
        self.intake.job_to_keep = partial(job_to_keep, config)
        self._waiting: set[str] = set()  # the jobs in the executor's queue
        self._throttled_log = Throttled(log)
        self.features_ready = asyncio.Event()
        self.on_result: list[Callable[[Job, Result], object]] = []  # inside the ledger's commit
        # Each may change a result before the ledger and the masters get it.
        self.result_filters: list[Callable[[Job, Result], Result]] = []

    def adopt_unfinished(self) -> None:
        """Follow the jobs that were running when the minion last stopped."""
        for entry in self._ledger.unfinished():
            if entry.job:
                self._tasks.start(self._follow(entry.job, self._executor.adopt(entry.job), None))

    def start_own(self, job: Job) -> None:
        """Start a job that no master sent, such as a scheduled one. All masters get its result."""
        self.intake.originate(job, self._masters.names)

    async def run_internal(
        self, function: str, master: Master | None = None, **kwargs: Any
    ) -> bytes:
        """Run a function that the minion itself needs, unrecorded, and return its packed value."""
        job = Job(function, [], kwargs, new_jid(), time_limit=_INTERNAL_TIME_LIMIT)
        master = master or await self._masters.pick_answering()
        async with self._executor.run(self._order(job, master, is_internal=True)) as outcome:
            if not outcome.result.ok:
                raise CommandError(f"{function} failed: {outcome.result.shown()}")
            return outcome.revealed or outcome.result.value

    async def run_for_caller(self, job: Job, record: bool) -> Result:
        """Run what `salt-call` asks of a proxy. Only the caller gets the secrets in the answer."""
        order = self._order(job, await self._masters.pick_answering())
        async with self._executor.run(order) as outcome:
            result = outcome.result
            if record:
                kept = replace(result, job=self.intake.job_to_keep(job))
                self._ledger.outbox.put(kept, self._masters.names)
                await self._ledger.db.committed()
            return replace(result, value=outcome.revealed or result.value)

    def enter_queue(self, order: Order) -> None:
        self._waiting.add(order.job.jid)
        if order.start_by is not None:
            self._report_running(order.job.jid, self._masters.pick(order.master))

    def leave_queue(self, order: Order) -> Order:
        """Give a fresh order: grains and pillar may have changed while the job waited."""
        job, master = order.job, self._masters.pick(order.master)
        self._waiting.discard(job.jid)
        self.refuse_in_blackout(order)
        if order.start_by is not None:
            self._report_running(job.jid, master)
        return self._order(job, master)

    def refuse_in_blackout(self, order: Order) -> None:
        """For a job that has waited, since a blackout may have begun meanwhile."""
        is_from_master = order.start_by is not None
        if is_from_master and self._is_blacked_out(order.job):
            raise CommandError(REFUSAL.removeprefix("ERROR: "))

    # --- Called by the intake ---

    def run_inline(self, job: Job) -> Result | None:
        if job.function.startswith("grains.") and any(map(self._awaits_grains, self._masters)):
            return None
        if job.function.startswith("grains.") and self._inherited.grains_fault:
            return None
        if self._is_blacked_out(job):
            return None
        try:
            return self._executor.run_inline(job, self._inherited.grains)
        except OSError:  # with no free descriptor, even an import fails
            return None

    def start(self, job: Job, source: Source | None, start_by: float | None = None) -> None:
        master = source if isinstance(source, Master) else None
        log.info("Running %s as job %s for %s", job.function, job.jid, job.user)
        self._tasks.start(self._follow(job, self._run(job, master, start_by), master))

    @contextlib.asynccontextmanager
    async def _run(
        self, job: Job, master: Master | None, start_by: float | None
    ) -> AsyncIterator[Outcome]:
        if master and self._awaits_grains(master):
            await master.tried_grains.wait()
        if master and self._is_blacked_out(job):
            await master.prepared.wait()  # its first pillar may end the blackout
        if master and self._is_blacked_out(job):
            yield Outcome(make_result(job, Returned(REFUSAL, 1, raised=True), time.time()))
            return
        order = self._order(job, master or await self._masters.pick_answering())
        order.start_by = start_by
        async with self._executor.run(order) as outcome:
            yield outcome

    def _is_blacked_out(self, job: Job) -> bool:
        return self._blackout.forbids(job.function, self._inherited.grains)

    def _awaits_grains(self, master: Master) -> bool:
        if self._inherited.grains_fault:  # a job that mends them must not wait for them
            return False
        return master.needs_grains and not master.tried_grains.is_set() and not self._is_masterless

    def _order(self, job: Job, master: Master | None, is_internal: bool = False) -> Order:
        inherited = self._inherited
        return Order(
            job,
            master=master.name if master else "",
            grains=inherited.grains or None,
            settings=master.settings if master and not self._is_masterless else {},
            environment=inherited.environment,
            is_internal=is_internal,
            secrets=inherited.schedule_secrets + [s for m in self._masters for s in m.secrets],
            grains_fault=inherited.grains_fault,
            pillar=master.small_pillar if master else None,
        )

    async def _follow(self, job: Job, running: Running, master: Master | None) -> None:
        """Wait for a job's end, and record its result."""
        later = asyncio.get_running_loop().call_later
        report = later(_REPORT_RUNNING_AFTER, self._report_running, job.jid, master)
        async with running as outcome:
            report.cancel()
            self._waiting.discard(job.jid)
            if job.schedule:  # an adopted run can end before the scheduler is there to record it
                await self.features_ready.wait()
            if outcome.revealed and (entry := self._ledger.find(job.jid)) and not entry.is_own:
                for asker in (each for each in self._masters if each.store in entry.audiences):
                    asker.send(Revealed(job.jid, outcome.revealed))
            if not outcome.result.returned:
                cause = outcome.result.cause
                subject = cause if outcome.result.state == "expired" else job.jid
                self._throttled_log.error(subject, "Job %s (%s): %s", job.jid, job.function, cause)
            await self._record(job, outcome.result)

    def _report_running(self, jid: str, master: Master | None) -> None:
        if master:
            cause = IN_MINIONS_QUEUE if jid in self._waiting else ""
            master.send(Deliver(Result(jid, "running", cause=cause)))

    async def _record(self, job: Job, result: Result) -> None:
        """Retry until the result is in the ledger. A large value that does not fit is left out."""
        failures, is_large = 0, len(result.value) > LARGE_VALUE
        while True:
            try:
                # Free space is an estimate: a quota, for one, does not show in it.
                is_too_large = is_large and (failures >= 2 or not self._has_room(job, result))
                await self._commit(job, without_value(job, result) if is_too_large else result)
                break
            except StoreError:
                if not is_large or failures >= 2:
                    self.intake.make_room()
                await asyncio.sleep(backoff(failures, 1, 30, 1))
                failures += 1
        if is_too_large:
            log.error("Job %s (%s): its result does not fit on the disk", job.jid, job.function)
        if len(result.value) > _SHRINK_JOURNAL_AFTER:
            shrink_journal(self._ledger.db)

    def _has_room(self, job: Job, result: Result) -> bool:
        """The ledger keeps one copy, and one for each master. Each passes through the journal."""
        entry = self._ledger.find(job.jid)
        copies = 1 + len(entry.audiences if entry else ())
        return 2 * copies * len(result.value) < free_bytes(self._ledger.db)

    async def _commit(self, job: Job, result: Result) -> None:
        kept = result
        for result_filter in self.result_filters:
            kept = result_filter(job, kept)
        self.intake.finish(kept)
        for listener in self.on_result:
            listener(job, result)
        await self._ledger.db.committed()

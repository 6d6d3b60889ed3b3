"""One minion identity: its masters, ledger and grains, and the jobs that pass between them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, Protocol

import zmq

from saltern.config import MinionConfig
from saltern.daemon.running import Tasks
from saltern.errors import ArgumentError, CommandError, SalternError, StoreError
from saltern.link.pacing import backoff, clock
from saltern.link.pump import Socket
from saltern.link.upstream import Upstream
from saltern.logs import Log
from saltern.messages.base import Message
from saltern.messages.codec import pack
from saltern.messages.events import MAX_EVENT_BYTES, Event, why_tag_is_refused
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import (
    Assign,
    Deliver,
    Delivered,
    FetchPillar,
    GrainsChanged,
    Inquire,
    Revealed,
    Role,
)
from saltern.minion.jobs.intake import Intake, Source
from saltern.minion.jobs.process import Order, Outcome
from saltern.minion.masters import Master, connect_masters
from saltern.store.ledger import Ledger

log = Log(__name__)

_SAY_RUNNING_AFTER = 0.25  # a quicker job sends its result instead
_CHORE_TIME_LIMIT = 300.0

Running = contextlib.AbstractAsyncContextManager[Outcome]


class Executor(Protocol):
    """Runs jobs. A result is safe to forget once the block that got it has ended."""

    def run(self, order: Order) -> Running: ...

    def run_inline(self, job: Job, grains: bytes) -> Result | None: ...

    def adopt(self, job: Job) -> Running: ...

    def describe(self) -> list[dict[str, Any]]: ...

    def signal(self, jid: str, number: int) -> int | None: ...


class Agent:
    def __init__(
        self,
        config: MinionConfig,
        role: Role,
        context: zmq.Context[Socket],
        ledger: Ledger,
        executor: Executor,
    ) -> None:
        self.config, self.role, self.ledger, self.executor = config, role, ledger, executor
        self.epoch = ledger.epoch
        self.packed_grains = b""
        self.environment: dict[str, str | None] = {}
        self.tasks = Tasks()
        self.on_linked: list[Callable[[Master], object]] = []  # each time, after trying pillar
        self.on_pillar: list[Callable[[Master], object]] = []  # when its usual pillar has changed
        self.on_result: list[Callable[[Job, Result], object]] = []  # inside the ledger's commit
        # Each may change what the ledger and the masters get of a result.
        self.result_filters: list[Callable[[Job, Result], Result]] = []
        self.schedule_secrets: Callable[[], list[str]] = list
        self._has_features = asyncio.Event()
        self.intake = Intake(ledger, self, clock)
        self.masters = connect_masters(config, role, context, self, ledger.outbox)
        self._by_upstream = {master.upstream: master for master in self.masters}
        for master in self.masters:
            master.on_pillar = self.on_pillar

    @property
    def audiences(self) -> list[str]:
        """Who gets this minion's events, and the results of its own jobs."""
        return [master.name for master in self.masters]

    def link(self) -> None:
        self._has_features.set()
        for master in self.masters:
            self.tasks.start(master.upstream.run())

    def adopt_unfinished(self) -> None:
        for entry in self.ledger.unfinished():
            if entry.job:
                self.tasks.start(self._see_through(entry.job, self.executor.adopt(entry.job), None))

    def master(self, name: str = "") -> Master | None:
        """The named master or, for work that came from none, one that is linked if any is."""
        named = [master for master in self.masters if master.name == name]
        linked = [master for master in self.masters if master.upstream.is_linked]
        return next(iter(named + linked + self.masters), None)

    def usual_pillar(self) -> FetchPillar:
        return FetchPillar(self.packed_grains, self.config.saltenv, self.config.pillarenv)

    def set_grains(self, grains: bytes) -> None:
        if grains != self.packed_grains and self.role == "minion":
            self.packed_grains = grains
            for master in self.masters:
                master.send(GrainsChanged(grains))

    def send_event(self, tag: str, data: dict[str, Any]) -> None:
        """Spool an event for every master."""
        if reason := why_tag_is_refused(tag, self.config.id):
            raise ArgumentError(f"Refused: {reason}")
        if len(packed := pack(data)) > MAX_EVENT_BYTES:
            raise ArgumentError(f"An event's data may take {MAX_EVENT_BYTES} bytes at most")
        event = Event(tag, packed, self.epoch, self.ledger.next_event_number(), time.time())
        self.ledger.outbox.put(event, self.audiences)

    async def chore(self, function: str, master: Master | None = None, **kwargs: Any) -> bytes:
        """Run a function for the minion's own sake, unrecorded, and return its packed value."""
        job = Job(function, [], kwargs, new_jid(), time_limit=_CHORE_TIME_LIMIT)
        async with self.executor.run(self._order(job, master, is_chore=True)) as outcome:
            if not outcome.result.ok:
                raise CommandError(f"{function} failed: {outcome.result.shown()}")
            return outcome.revealed or outcome.result.value

    # --- As the owner of its upstreams ---

    def linked(self, upstream: Upstream) -> None:
        master = self._by_upstream[upstream]
        master.sender.start_over([master.name, master.store])
        if self.role == "minion":
            self.tasks.start(self._prepare(master))

    def received(self, upstream: Upstream, message: Message) -> None:
        master = self._by_upstream[upstream]
        with contextlib.suppress(StoreError):  # logged by the ledger; the master will ask again
            match message:
                case Assign():
                    self.intake.assign(message, master)
                case Inquire():
                    self.intake.inquire(message, master)
                case Delivered():
                    master.sender.confirm(message.numbers)

    async def _prepare(self, master: Master) -> None:
        """Get custom grains, and then the pillar that may depend on them."""
        try:
            if not self.config.is_masterless:
                await self._sync_grains(master)
                if master.pillar is None:
                    await master.fetch_pillar(self.usual_pillar())
        except SalternError as error:
            log.error("No pillar from the master at %s: %s", master.name, error)
        finally:
            master.prepared.set()
        for listener in self.on_linked:
            listener(master)

    async def _sync_grains(self, master: Master) -> None:
        """After a failure jobs go ahead, to let it be mended, and the next link tries again."""
        try:
            if master.needs_grains:
                await self.chore("saltutil.sync_grains", master)
                master.has_synced_grains = True
        finally:
            master.tried_grains.set()

    def _awaits_grains(self, master: Master | None) -> bool:
        is_syncing = bool(master and master.needs_grains and not master.tried_grains.is_set())
        return is_syncing and not self.config.is_masterless

    # --- As the intake's runner ---

    def run_inline(self, job: Job) -> Result | None:
        if job.function.startswith("grains.") and any(map(self._awaits_grains, self.masters)):
            return None
        return self.executor.run_inline(job, self.packed_grains)

    def start(self, job: Job, source: Source | None) -> None:
        master = source if isinstance(source, Master) else None
        log.info("Running %s as job %s for %s", job.function, job.jid, job.user)
        self.tasks.start(self._see_through(job, self._run(job, master), master))

    @contextlib.asynccontextmanager
    async def _run(self, job: Job, master: Master | None) -> AsyncIterator[Outcome]:
        if master and self._awaits_grains(master):
            await master.tried_grains.wait()
        async with self.executor.run(self._order(job, master)) as outcome:
            yield outcome

    def _order(self, job: Job, master: Master | None, is_chore: bool = False) -> Order:
        master = master or self.master()
        settings = master.settings if master and not self.config.is_masterless else {}
        name, grains = master.name if master else "", self.packed_grains or None
        secrets = self.schedule_secrets() if job.schedule else []
        pillar = master.handy_pillar if master else None
        return Order(job, name, grains, settings, self.environment, is_chore, secrets, pillar)

    async def _see_through(self, job: Job, running: Running, master: Master | None) -> None:
        def say_running() -> None:
            if master:
                master.send(Deliver(Result(job.jid, "running")))

        notice = asyncio.get_running_loop().call_later(_SAY_RUNNING_AFTER, say_running)
        async with running as outcome:
            notice.cancel()
            if job.schedule:  # an adopted run can end before the scheduler is there to record it
                await self._has_features.wait()
            if outcome.revealed and master:
                master.send(Revealed(job.jid, outcome.revealed))
            if not outcome.result.returned:
                log.error("Job %s (%s): %s", job.jid, job.function, outcome.result.cause)
            await self._record(job, outcome.result)

    async def _record(self, job: Job, result: Result) -> None:
        """However long the disk stays full, the result is kept until it is in the ledger."""
        failures = 0
        while True:
            try:
                kept = result
                for result_filter in self.result_filters:
                    kept = result_filter(job, kept)
                self.intake.finish(kept)
                for listener in self.on_result:
                    listener(job, result)
                return await self.ledger.db.committed()
            except StoreError:
                await asyncio.sleep(backoff(failures, 1, 30, 1))
                failures += 1

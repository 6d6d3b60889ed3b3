"""One minion identity: its parts, and the messages that its masters send to them."""

import asyncio
import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import zmq

from saltern.config import MinionConfig
from saltern.daemon.running import Tasks
from saltern.errors import SalternError, StoreError
from saltern.link.pacing import clock
from saltern.link.socket_reader import Socket
from saltern.link.upstream import Upstream
from saltern.logs import Log
from saltern.messages.base import Message
from saltern.messages.jobs import Result
from saltern.messages.link import (
    Assign,
    Delivered,
    FetchPillar,
    Greeting,
    Inquire,
    Review,
    Role,
)
from saltern.minion.events import Events
from saltern.minion.faults import Faults
from saltern.minion.grains_keeper import GrainsKeeper
from saltern.minion.jobs.order import Executor, Inherited
from saltern.minion.jobs.runner import JobRunner
from saltern.minion.masters import Master, Masters, configured_masters
from saltern.store.ledger import Ledger

log = Log(__name__)

_OTHER_MASTERS_TIMEOUT = 5.0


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
        self.tasks, self.inherited = Tasks(), Inherited()
        self.masters = Masters(configured_masters(config, role, context, self, ledger.outbox))
        # Entered while a job waits for another job, which the limit must not keep from starting.
        self.extra_slot: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
        self.events = Events(config.id, ledger, self.masters.names)
        self.jobs = JobRunner(config, ledger, executor, self.masters, self.inherited, self.tasks)
        self.jobs.intake.has_several_masters = self.masters.count_addresses() > 1
        self._started = clock()
        self.takes_jobs = True
        self.empty_queues: Callable[[], list[Result]] = list  # the executor's, if it has any
        self.faults = Faults(config.id, ledger, self.events)
        self.grains = GrainsKeeper(
            config, self.inherited, self.jobs, self.masters, self.faults, self.tasks
        )
        self.grains.on_mended = self._fetch_pillar_again

    @property
    def packed_grains(self) -> bytes:
        return self.grains.last_complete

    def link(self) -> None:
        """Connect to the masters. Call it once the features are in place."""
        self.jobs.features_ready.set()
        for master in self.masters:
            self.tasks.start(master.upstream.run())

    def start_upkeep(self, ageing_interval: int) -> None:
        self.tasks.every(ageing_interval, partial(self.ledger.advance_age, ageing_interval))
        if minutes := self.config.grains_refresh_every:
            refresh = partial(self.jobs.run_internal, "saltutil.refresh_grains")
            self.tasks.every(minutes * 60, refresh)

    def usual_pillar(self) -> FetchPillar:
        self.grains.require_complete()
        return FetchPillar(self.packed_grains, self.config.saltenv, self.config.pillarenv)

    def _fetch_pillar_again(self) -> None:
        for master in self.masters:
            master.pillar_is_stale = master.pillar is not None
        for master in self.masters.linked:
            self.tasks.start(self._prepare(master))

    # --- Called by its upstreams ---

    async def begin_session(self, upstream: Upstream) -> Greeting:
        return self.ledger.epochs.begin(self.masters.behind(upstream).name)

    def linked(self, upstream: Upstream, review: Review) -> None:
        master = self.masters.behind(upstream)
        self.ledger.review(master.name, review)
        if review.is_rewound:
            cause = "It was rolled back with its memory, to when the job waited in its queue."
            for waiting in self.empty_queues():
                self.jobs.intake.finish(Result(waiting.jid, "lost", cause=cause))
        master.sender.start_over([master.name, master.store])
        if self.role == "minion":
            self.faults.report(again=True)
            self.tasks.start(self._prepare(master))

    def received(self, upstream: Upstream, message: Message) -> None:
        master = self.masters.behind(upstream)
        with contextlib.suppress(StoreError):  # logged by the ledger; the master will ask again
            match message:
                case Assign() if not self.takes_jobs:
                    pass
                case Assign() if self._needs_other_masters(message):
                    self.tasks.start(self._assign_after_others(message, master))
                case Assign():
                    self.jobs.intake.assign(message, master)
                case Inquire():
                    self.jobs.intake.inquire(message, master)
                case Delivered():
                    master.sender.confirm(message.numbers)

    def _needs_other_masters(self, order: Assign) -> bool:
        """Whether the job could have run, by another master, on a disk since rolled back."""
        is_older = order.published is not None and order.published < self._started
        return is_older and self.ledger.start == "rebooted" and len(self.masters) > 1

    async def _assign_after_others(self, order: Assign, master: Master) -> None:
        """Give the other masters a moment to say whether they remember more than the ledger."""
        links = (each.upstream.ensure_linked() for each in self.masters)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_OTHER_MASTERS_TIMEOUT):
                await asyncio.gather(*links, return_exceptions=True)
        with contextlib.suppress(StoreError):
            self.jobs.intake.assign(order, master)

    async def _prepare(self, master: Master) -> None:
        """Get custom grains, and then the pillar that may depend on them."""
        try:
            if not self.config.is_masterless:
                await self._sync_grains(master)
                if master.pillar is None or master.pillar_is_stale:
                    await master.fetch_pillar(self.usual_pillar())
        except SalternError as error:
            log.error("No pillar from the master at %s: %s", master.name, error)
        finally:
            master.prepared.set()
        for listener in self.masters.on_linked:
            listener(master)

    async def _sync_grains(self, master: Master) -> None:
        """If this fails, jobs still run, so that an operator can fix it. The next link retries."""
        try:
            if master.needs_grains:
                await self.jobs.run_internal("saltutil.sync_grains", master)
                master.has_synced_grains = True
        finally:
            master.tried_grains.set()

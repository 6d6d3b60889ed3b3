"""One minion identity: its parts, and the messages that its masters send to them."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import zmq

from saltern.config import MinionConfig
from saltern.daemon.running import Tasks
from saltern.errors import SalternError, StoreError
from saltern.link.socket_reader import Socket
from saltern.link.upstream import Upstream
from saltern.logs import Log
from saltern.messages.base import Message
from saltern.messages.link import Assign, Delivered, FetchPillar, GrainsChanged, Inquire, Role
from saltern.minion.events import Events
from saltern.minion.jobs.order import Executor, Inherited
from saltern.minion.jobs.runner import JobRunner
from saltern.minion.masters import Master, Masters, configured_masters
from saltern.store.ledger import Ledger

log = Log(__name__)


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
        self.tasks, self.inherited = Tasks(), Inherited()
        self.masters = Masters(configured_masters(config, role, context, self, ledger.outbox))
        # Entered while a job waits for another job, which the limit must not keep from starting.
        self.extra_slot: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
        self.events = Events(config.id, ledger, self.masters.names)
        self.jobs = JobRunner(config, ledger, executor, self.masters, self.inherited, self.tasks)

    @property
    def packed_grains(self) -> bytes:
        return self.inherited.grains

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
        return FetchPillar(self.packed_grains, self.config.saltenv, self.config.pillarenv)

    def set_grains(self, grains: bytes) -> None:
        if grains != self.packed_grains and self.role == "minion":
            self.inherited.grains = grains
            for master in self.masters:
                master.send(GrainsChanged(grains))

    # --- Called by its upstreams ---

    def linked(self, upstream: Upstream) -> None:
        master = self.masters.behind(upstream)
        master.sender.start_over([master.name, master.store])
        if self.role == "minion":
            self.tasks.start(self._prepare(master))

    def received(self, upstream: Upstream, message: Message) -> None:
        master = self.masters.behind(upstream)
        with contextlib.suppress(StoreError):  # logged by the ledger; the master will ask again
            match message:
                case Assign():
                    self.jobs.intake.assign(message, master)
                case Inquire():
                    self.jobs.intake.inquire(message, master)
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

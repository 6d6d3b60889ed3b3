"""One device as a minion: an agent for the master's side, and a session for the device's."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from saltern.config.proxy import ProxyConfig
from saltern.dialect.merging import copy_data
from saltern.errors import ConfigError, SalternError, StoreError
from saltern.logs import Log, Throttled
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job
from saltern.messages.local import UseMaster
from saltern.minion.agent import Agent
from saltern.minion.features import wiring
from saltern.minion.jobs.order import Order
from saltern.minion.masters import Master
from saltern.minion.requests import Client, requests_table
from saltern.proxy import types
from saltern.proxy.executor import ThreadExecutor
from saltern.proxy.lease import Lease
from saltern.proxy.node import DeviceNode, LoopConnection
from saltern.proxy.session import Session
from saltern.proxy.settings import REFRESH_HINT, Settings, read_settings
from saltern.proxy.shared import Shared
from saltern.proxy.status import Status
from saltern.proxy.types.base import Connector
from saltern.registry import Context
from saltern.secrecy.redaction import redact
from saltern.store.ledger import Ledger
from saltern.store.recovery import until_damaged

log = Log(__name__)
_throttled_log = Throttled(log, interval=3600)  # one pillar file may serve a thousand devices

_AGEING_INTERVAL = 3600
_GRAINS_NOTE = "device grains"


class KnownGrains(Struct):
    """Kept in the ledger, so that a device that is off stays targetable across a restart."""

    from_settings: dict[str, Any] = {}
    from_device: dict[str, Any] = {}


class Device:
    """`on_ids` is told which further devices its settings name."""

    def __init__(
        self, config: ProxyConfig, shared: Shared, on_ids: Callable[[list[str]], None] | None = None
    ) -> None:
        self._config, self._shared, self._on_ids = config, shared, on_ids
        self._loop = asyncio.get_running_loop()
        self._table = requests_table()
        self._publishing = asyncio.Lock()  # so that older grains never replace newer ones
        self._unpublished = 0
        self.session = Session(config, self, shared.internal_slots)
        self.executor = ThreadExecutor(
            config, self.session, self._new_node, shared.job_slots, shared.internal_slots
        )
        self._ledger = Ledger.open(
            os.path.join(config.cachedir, "ledger.db"), config.outbox_max_bytes
        )
        try:
            self._ledger.db.defer = self._loop.call_soon
            self._ledger.db.rows("PRAGMA cache_size = 8")  # pages; there may be thousands of these
            self._known = unpack(self._ledger.note(_GRAINS_NOTE) or pack({}), KnownGrains)
            self.agent = Agent(config, "minion", shared.zmq, self._ledger, self.executor)
        except BaseException:
            self._ledger.db.close()
            raise
        self.executor.after_wait = self.agent.jobs.refuse_in_blackout

    def start(self, on_broken: Callable[[], object]) -> None:
        """`on_broken` must replace this `Device`: a damaged ledger is repaired only on opening."""

        async def run() -> None:
            with contextlib.suppress(StoreError):  # logged by the ledger
                await self._start()
                await until_damaged(self._ledger.db)
            on_broken()

        self.agent.tasks.start(run())

    async def close(self) -> None:
        await self.agent.tasks.close()
        await self.session.close()
        self._ledger.close()

    async def _start(self) -> None:
        agent, config = self.agent, self._config
        self._ledger.outbox.readdress(agent.masters.names)
        agent.jobs.adopt_unfinished()
        await agent.grains.collect_first()
        wiring.add_schedules(agent, self._table)
        wiring.add_startup_states(agent)
        wiring.add_mine(agent, self._table)
        self._notice_beacons(config.beacons)
        wiring.follow_pillar_key(agent, "beacons", self._notice_beacons)
        wiring.follow_pillar_key(agent, "proxy", self._take_pillar)
        agent.masters.on_linked.append(self._notice_missing_pillar)
        if config.proxy:
            self._configure(config.proxy)
        agent.link()
        agent.start_upkeep(_AGEING_INTERVAL)

    def _notice_beacons(self, beacons: Any) -> None:
        """Beacons need a process of their own, and would report on the host as if the device."""
        if beacons:
            _throttled_log.warning(
                None, "A proxy runs no beacons, so ignores %s's", self._config.id
            )

    def _take_pillar(self, values: Any) -> None:
        if not self._config.proxy:
            self._configure(values)

    def _notice_missing_pillar(self, master: Master) -> None:
        has_any = self._config.proxy or self.agent.masters.pillar
        if master.upstream.is_linked and not has_any:  # if the link broke, the next one will try
            self.session.refuse(
                "The master could not render its pillar. See the master's log and correct it, "
                + REFRESH_HINT
            )

    def _configure(self, values: Any) -> None:
        try:
            settings = read_settings(values, self._config)
        except ConfigError as error:
            self.session.refuse(str(error))
            return
        self._shared.secrets.add(settings.secrets)
        if not self.session.settings or settings.values != self.session.settings.values:
            self.session.start(settings)
        if self._on_ids:
            self._on_ids(settings.ids)

    def _new_node(self, order: Order, lease: Lease | None) -> DeviceNode:
        settings = self.session.settings
        values = copy_data(settings.values) if settings else {}
        config = replace(order.job_config(self._config), proxy=values)
        client = Client(self.agent)
        client.use_master(UseMaster(order.master))
        connection = LoopConnection(self._loop, self._table, client)
        # Not the order's grains: jobs ahead of this one in the queue may have changed them.
        grains = self.agent.inherited.grains
        if self._unpublished:  # the device is up, and a job must not miss what it has just told
            grains = pack(self._device_grains() | unpack(grains or pack({})))
        node = DeviceNode(config, connection, grains, lease, self._device_grains)
        order.configure(node)
        node.secrets.add(order.secrets)
        node.secrets.add_decrypted(settings.secrets if settings else None)
        node.grains_fault = self.agent.inherited.grains_fault
        return node

    def _device_grains(self) -> dict[str, Any]:
        grains: dict[str, Any] = copy_data(self._known.from_settings | self._known.from_device)
        return grains

    # --- Called by its session ---

    def announce(self, status: Status) -> None:
        # Recoveries are warnings too, or the default log would show outages that never end.
        log.warning("%s", status.describe(self._config.id))
        with contextlib.suppress(StoreError):  # logged by the ledger
            self.agent.events.send(f"salt/proxy/{self._config.id}/device", asdict(status))

    def set_grains(self, grains: dict[str, Any], from_device: bool) -> None:
        old, settings = self._known, self.session.settings
        if from_device:
            known = KnownGrains(old.from_settings, grains)
        else:
            grains = redact(grains, settings.secrets if settings else ())
            is_same = all(grains.get(key) == old.from_settings.get(key) for key in ("os", "host"))
            known = KnownGrains(grains, old.from_device if is_same else {})
        self._known = unpack(pack(known), KnownGrains)
        if self._known != old:
            with contextlib.suppress(StoreError):
                self._ledger.set_note(_GRAINS_NOTE, pack(known))
        is_starting = from_device and self.session.status.state == "connecting"
        self._unpublished += 1
        self.agent.tasks.start(self._publish_grains(refresh_pillar=is_starting))

    async def _publish_grains(self, refresh_pillar: bool) -> None:
        """After a reconnect pillar is only marked stale, so that the master gets no burst."""
        agent = self.agent
        async with self._publishing:
            before = agent.packed_grains
            try:
                await agent.jobs.run_internal("saltutil.refresh_grains", refresh_pillar=False)
            finally:
                self._unpublished -= 1
        for master in agent.masters:
            master.pillar_is_stale |= agent.packed_grains != before and master.pillar is not None
        if refresh_pillar and any(master.pillar_is_stale for master in agent.masters):
            with contextlib.suppress(SalternError):  # it stays stale
                await self.fetch_settings()

    def prepare(self, settings: Settings) -> Connector:
        def new_context() -> Context:
            master = self.agent.masters.pick()
            name, tree_settings = (master.name, master.settings) if master else ("", {})
            node = self._new_node(Order(Job(""), name, None, tree_settings, {}), None)
            return Context(node.config, node)

        return types.prepare(settings, new_context)

    async def fetch_settings(self) -> None:
        if master := self.agent.masters.pick():
            await master.fetch_pillar(self.agent.usual_pillar())

"""Keeping a process that runs the minion's beacons, for as long as it has any."""

import asyncio
import contextlib
import signal
from typing import Any

from saltern.daemon.requests import Table
from saltern.errors import ArgumentError, NotPermittedError, StoreError
from saltern.link.pacing import backoff, clock
from saltern.logs import Log, Throttled
from saltern.messages.beacons import (
    AwaitBeaconTurn,
    BeaconNews,
    BeaconSettings,
    ChangeBeacons,
    ListBeacons,
)
from saltern.messages.jobs import Job, new_jid
from saltern.minion.agent import Agent
from saltern.minion.features.pillar_key import follow_section
from saltern.minion.jobs.process import Order
from saltern.minion.requests import Caller

log = Log(__name__)

_TURN = 1.0  # seconds between two looks at each beacon
_STEADY_AFTER = 60.0  # a process that lasted this long is restarted as if it were the first


def install(agent: Agent, table: Table[Caller]) -> None:
    keeper = Keeper(agent)
    table.add(
        {
            ListBeacons: lambda *_: keeper.settings,
            ChangeBeacons: lambda _, request: keeper.change(request),
            AwaitBeaconTurn: lambda _, request: keeper.take_turn(request),
        }
    )
    follow_section(agent, "beacons", keeper.take_pillar)
    keeper.reconsider()


class Keeper:
    def __init__(self, agent: Agent) -> None:
        self.settings = BeaconSettings(dict(agent.config.beacons))
        self._agent = agent
        self._jid = ""  # of the process, while there is one
        self._grains_sent = b""
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._complaints = Throttled(log)

    def take_pillar(self, beacons: Any) -> None:
        if beacons and not isinstance(beacons, dict):
            log.error("Pillar's 'beacons' is ignored: it must be a mapping from names to settings")
            beacons = None
        self.settings.pillar = {str(name): config for name, config in (beacons or {}).items()}
        self.reconsider()

    def change(self, request: ChangeBeacons) -> None:
        self.settings.own |= request.put
        for name in request.delete:
            self.settings.own.pop(name, None)
        self.reconsider()

    def reconsider(self) -> None:
        self._changed.set()
        if not self.settings.active:
            self._stop()
        elif self._task is None or self._task.done():
            self._task = self._agent.tasks.start(self._keep_running())

    async def take_turn(self, request: AwaitBeaconTurn) -> BeaconNews | None:
        if not self._jid or request.jid != self._jid:
            raise NotPermittedError("Only the minion itself starts the process for its beacons")
        for tag, data in request.events:
            try:
                self._agent.send_event(tag, data)
            except (ArgumentError, StoreError) as error:
                self._complaints.error(None, "Dropped the beacon event %s: %s", tag, error)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), _TURN)
        if not self._changed.is_set() and self._grains_sent == self._agent.packed_grains:
            return None
        self._changed.clear()
        self._grains_sent = self._agent.packed_grains
        return BeaconNews(self.settings.active, self._grains_sent)

    def _stop(self) -> None:
        jid, self._jid = self._jid, ""
        self._agent.executor.signal(jid, signal.SIGKILL)

    async def _keep_running(self) -> None:
        failures = 0
        while self.settings.active:
            self._jid, started = new_jid(), clock()
            self._changed.set()
            async with self._agent.executor.run(self._order()) as outcome:
                result = outcome.result
            if self._jid:  # it was not stopped on purpose
                failures = 0 if clock() - started > _STEADY_AFTER else failures + 1
                why = result.shown() if result.returned else "It died."
                log.error("The process that runs beacons ended, and will be restarted. %s", why)
                await asyncio.sleep(backoff(failures, 0.5, 300, 1))

    def _order(self) -> Order:
        agent, master = self._agent, self._agent.master()
        job, name = Job("beacons.watch", jid=self._jid), master.name if master else ""
        return Order(job, name, agent.packed_grains, {}, agent.environment, is_chore=True)

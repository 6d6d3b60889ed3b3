"""Keeping a process that runs the minion's beacons, for as long as it has any."""

import asyncio
import contextlib
import signal
from typing import Any

from saltern.daemon.running import Tasks
from saltern.errors import ArgumentError, NotPermittedError, StoreError
from saltern.link.pacing import backoff, clock
from saltern.logs import Log, Throttled
from saltern.messages.beacons import (
    AwaitBeaconTurn,
    BeaconNews,
    BeaconSettings,
    ChangeBeacons,
)
from saltern.messages.jobs import Job, new_jid
from saltern.minion.events import Events
from saltern.minion.jobs.order import Executor, Inherited, Order
from saltern.minion.masters import Masters

log = Log(__name__)

_POLL_INTERVAL = 1.0  # seconds between two polls of each beacon
_STEADY_AFTER = 60.0  # after running this long, a process is restarted with no back-off


class BeaconSupervisor:
    def __init__(
        self,
        configured: dict[str, Any],
        executor: Executor,
        masters: Masters,
        inherited: Inherited,
        events: Events,
        tasks: Tasks,
    ) -> None:
        self.settings = BeaconSettings(dict(configured))
        self._executor, self._masters, self._inherited = executor, masters, inherited
        self._events, self._tasks = events, tasks
        self._jid = ""  # of the process, while there is one
        self._grains_sent = b""
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._throttled_log = Throttled(log)

    def take_pillar(self, beacons: Any) -> None:
        if beacons and not isinstance(beacons, dict):
            log.error("Pillar's 'beacons' is ignored: it must be a mapping from names to settings")
            beacons = None
        self.settings.pillar = {str(name): config for name, config in (beacons or {}).items()}
        self.apply_settings()

    def change(self, request: ChangeBeacons) -> None:
        self.settings.own |= request.put
        for name in request.delete:
            self.settings.own.pop(name, None)
        self.apply_settings()

    def apply_settings(self) -> None:
        self._changed.set()
        if not self.settings.active:
            self._stop()
        elif self._task is None or self._task.done():
            self._task = self._tasks.start(self._keep_running())

    async def next_poll(self, request: AwaitBeaconTurn) -> BeaconNews | None:
        """Send the events of the last poll, wait for the next, and tell what has changed."""
        if not self._jid or request.jid != self._jid:
            raise NotPermittedError("Only the minion itself starts the process for its beacons")
        for tag, data in request.events:
            try:
                self._events.send(tag, data)
            except (ArgumentError, StoreError) as error:
                self._throttled_log.error(None, "Dropped the beacon event %s: %s", tag, error)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), _POLL_INTERVAL)
        if not self._changed.is_set() and self._grains_sent == self._inherited.grains:
            return None
        self._changed.clear()
        self._grains_sent = self._inherited.grains
        return BeaconNews(self.settings.active, self._grains_sent)

    def _stop(self) -> None:
        jid, self._jid = self._jid, ""
        self._executor.signal(jid, signal.SIGKILL)

    async def _keep_running(self) -> None:
        failures = 0
        while self.settings.active:
            self._jid, started = new_jid(), clock()
            self._changed.set()
            async with self._executor.run(self._order()) as outcome:
                result = outcome.result
            if self._jid:  # it was not stopped on purpose
                failures = 0 if clock() - started > _STEADY_AFTER else failures + 1
                why = result.shown() if result.returned else "It died."
                log.error("The process that runs beacons ended, and will be restarted. %s", why)
                await asyncio.sleep(backoff(failures, 0.5, 300, 1))

    def _order(self) -> Order:
        inherited, master = self._inherited, self._masters.pick()
        job, name = Job("beacons.watch", jid=self._jid), master.name if master else ""
        return Order(job, name, inherited.grains, {}, inherited.environment, is_internal=True)

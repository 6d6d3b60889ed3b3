"""Keeping a process that runs the minion's beacons, for as long as it has any."""

import asyncio
import signal
from typing import Any

from saltern.daemon.running import Tasks
from saltern.errors import ArgumentError, NotPermittedError, StoreError
from saltern.link.pacing import backoff, clock
from saltern.link.waiting import wait_until_set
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
_SLOW_POLL = 5.0  # seconds that beacons which share a process may take together
_HUNG_POLL = 70.0  # a beacon is interrupted long before, if it can be
_STEADY_AFTER = 60.0  # after running this long, a process is restarted with no back-off


class _Process:
    """One that runs the beacon `only`, or all of them."""

    def __init__(self, only: str | None) -> None:
        self.only, self.jid, self.grains_sent = only, "", b""
        self.changed = asyncio.Event()
        self.watchdog: asyncio.TimerHandle | None = None

    def stop_watchdog(self) -> None:
        if self.watchdog:
            self.watchdog.cancel()


class BeaconSupervisor:
    """Beacons share a process, to save memory, until one of them holds up the others."""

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
        self._processes: dict[str | None, _Process] = {}
        self._are_apart = False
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
        wanted = {name if self._are_apart else None for name in self.settings.active}
        for only in self._processes.keys() - wanted:
            self._kill(self._processes.pop(only))
        for only in wanted - self._processes.keys():
            self._processes[only] = _Process(only)
            self._tasks.start(self._keep_running(self._processes[only]))
        for process in self._processes.values():
            process.changed.set()

    async def next_poll(self, request: AwaitBeaconTurn) -> BeaconNews | None:
        """Send the events of the last poll, wait for the next, and tell what has changed."""
        process = next((p for p in self._processes.values() if p.jid == request.jid), None)
        if not process or not request.jid:
            raise NotPermittedError("Only the minion itself starts the process for its beacons")
        process.stop_watchdog()
        for tag, data in request.events:
            try:
                self._events.send(tag, data)
            except (ArgumentError, StoreError) as error:
                self._throttled_log.error(None, "Dropped the beacon event %s: %s", tag, error)
        await wait_until_set(process.changed, _POLL_INTERVAL)
        beacons = {k: v for k, v in self.settings.active.items() if process.only in (None, k)}
        self._start_watchdog(process, list(beacons))
        if not process.changed.is_set() and process.grains_sent == self._inherited.grains:
            return None
        process.changed.clear()
        process.grains_sent = self._inherited.grains
        return BeaconNews(beacons, process.grains_sent)

    def _start_watchdog(self, process: _Process, names: list[str]) -> None:
        def separate() -> None:
            log.warning("A beacon holds up the others, so each now gets a process of its own")
            self._are_apart = True
            self.apply_settings()

        def give_up() -> None:
            log.error("The beacon '%s' hangs, and cannot be interrupted", "".join(names))
            self._kill(process)

        later = asyncio.get_running_loop().call_later
        is_shared = len(names) > 1
        process.watchdog = later(_SLOW_POLL, separate) if is_shared else later(_HUNG_POLL, give_up)

    def _kill(self, process: _Process) -> None:
        self._executor.signal(process.jid, signal.SIGKILL)

    async def _keep_running(self, process: _Process) -> None:
        failures = 0
        while self._processes.get(process.only) is process:
            process.jid, started = new_jid(), clock()
            process.changed.set()
            async with self._executor.run(self._order(process.jid)) as outcome:
                result = outcome.result
            process.stop_watchdog()
            if self._processes.get(process.only) is process:  # it was not stopped on purpose
                failures = 0 if clock() - started > _STEADY_AFTER else failures + 1
                why = result.shown() if result.returned else "It died."
                log.error("The process that runs beacons ended, and will be restarted. %s", why)
                await asyncio.sleep(backoff(failures, 0.5, 300, 1))

    def _order(self, jid: str) -> Order:
        inherited, master = self._inherited, self._masters.pick()
        job, name = Job("beacons.watch", jid=jid), master.name if master else ""
        return Order(job, name, inherited.grains, {}, inherited.environment, is_internal=True)

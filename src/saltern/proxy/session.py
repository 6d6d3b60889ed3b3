"""Keeping one device connected. The link to the master does not depend on this.

This all runs on the event loop. Whoever holds `_in_use` may use the connection from a thread.
"""

import asyncio
import contextlib
import random
import time
from typing import Any, Literal, Protocol

from saltern.config.proxy import ProxyConfig
from saltern.errors import ConfigError, SalternError
from saltern.link.pacing import clock
from saltern.link.waiting import wait_until_set
from saltern.modules.proxy.access import DeviceError
from saltern.proxy.connecting import ConnectionThreads
from saltern.proxy.faults import describe_fault, state_after
from saltern.proxy.settings import Settings
from saltern.proxy.status import State, Status, pause_after
from saltern.proxy.threads import Slots
from saltern.proxy.types.base import Connection, Connector

_CLOSED, _SILENT = "the device closed the connection", "the device stopped answering"
_CHECK_INTERVAL = 5.0  # seconds between checks of whether the device has closed the connection
_CONNECTING_TIMEOUT = 10.0

# A candidate configuration is "lost" if its connection breaks, and "dropped" once the next
# connection has discarded it.
Candidate = Literal["none", "loaded", "lost", "dropped"]


class Owner(Protocol):
    def announce(self, status: Status) -> None: ...

    def set_grains(self, grains: dict[str, Any], from_device: bool) -> None: ...

    def prepare(self, settings: Settings) -> Connector:
        """Called in a thread."""

    async def fetch_settings(self) -> None: ...


class Session:
    def __init__(self, config: ProxyConfig, owner: Owner, slots: Slots) -> None:
        self.status = Status("connecting", "it has no pillar from a master yet", time.time())
        self.settings: Settings | None = None
        self.candidate: Candidate = "none"
        self._config, self._owner = config, owner
        self._threads = ConnectionThreads(config.id, slots)
        self._connector: Connector | None = None
        self._connection: Connection | None = None
        self._in_use = asyncio.Lock()
        self._attempt_ended = asyncio.Event()  # set unless it is `connecting`
        self._task: asyncio.Task[None] | None = None
        self._failures = 0
        self._due = 0.0
        self._has_announced = False

    @property
    def is_up(self) -> bool:
        is_cut = self._connection is not None and not self._connection.looks_open()
        return self.status.state == "up" and not is_cut

    @property
    def ping_must_ask(self) -> bool:
        """Whether `test.ping` should go to the device. A device in use is known to be up."""
        asks = self._connection is None or self._connection.answers_ping
        return self.is_up and asks and not self._in_use.locked()

    def start(self, settings: Settings) -> None:
        """Start again with these settings, whatever the back-off says."""
        self.settings, self._connector, self._failures = settings, None, 0
        self._change("connecting")
        self._restart()

    def refuse(self, cause: str) -> None:
        """There are no usable settings."""
        self.settings = self._connector = None
        self._fail("misconfigured", cause)
        self._restart()

    def check_now(self) -> None:
        """Notice a closed connection, or make a connection attempt that is due."""
        if self._in_use.locked():
            return
        if self.status.state == "up" and not self.is_up:
            self._lose(_CLOSED)
        elif self._may_connect_on_demand():
            self._restart()

    async def wait_for_attempt(self, timeout: float) -> None:
        await wait_until_set(self._attempt_ended, timeout)

    async def borrow(self) -> Connection:
        """The connection, for one job's sole use until `give_back`. Raises DeviceError."""
        if self.status.state == "connecting":
            await self.wait_for_attempt(self.status.since + _CONNECTING_TIMEOUT - time.time())
        timeout = self._usable_settings().timeout
        try:
            await asyncio.wait_for(self._in_use.acquire(), timeout)
        except TimeoutError:
            raise DeviceError(f"Device {self._config.id} is busy with another call") from None
        try:
            settings = self._usable_settings()
            if not (self._connection and self._connection.looks_open()):
                await self._connect(settings)
            if not self._connection:
                raise DeviceError(self.status.describe(self._config.id))
        except BaseException:
            self._in_use.release()
            raise
        return self._connection

    def give_back(self, lost_because: str = "") -> None:
        if lost_because and self.status.state == "up":
            self._lose(lost_because)
        elif self._is_on_demand() and self.candidate != "loaded":
            self._disconnect()
        self._in_use.release()

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        self._disconnect()
        await self._threads.finish()

    def _usable_settings(self) -> Settings:
        if self.settings and (self.status.state == "up" or self._may_connect_on_demand()):
            return self.settings
        raise DeviceError(self.status.describe(self._config.id))

    def _is_on_demand(self) -> bool:
        return self.settings is not None and not self.settings.always_alive

    def _may_connect_on_demand(self) -> bool:
        has_failed = self.status.state in ("down", "auth_failed")
        return self._is_on_demand() and has_failed and clock() >= self._due

    def _restart(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = asyncio.create_task(self._keep_connected())

    async def _keep_connected(self) -> None:
        if not self.settings:
            async with self._in_use:
                self._disconnect()
        while True:
            if self.status.state == "up":
                await self._watch()
            await asyncio.sleep(0 if self.status.state == "connecting" else self._due - clock())
            if self.status.state == "misconfigured":
                await self._look_for_correction()
            if settings := self.settings:
                async with self._in_use:
                    await self._connect(settings)
                    if not settings.always_alive:
                        self._disconnect()
                        if self.status.state != "misconfigured":
                            return

    async def _look_for_correction(self) -> None:
        if not self.settings:
            self._fail("misconfigured", self.status.cause)  # sets the next attempt
        with contextlib.suppress(SalternError):
            await self._owner.fetch_settings()  # new settings cancel this task

    async def _watch(self) -> None:
        """Return once the device is no longer up."""
        interval = self._config.proxy_keep_alive_interval * 60
        checked = clock() - interval * random.random() / 2
        while self.status.state == "up":
            await asyncio.sleep(min(_CHECK_INTERVAL, interval))
            async with self._in_use:
                connection, settings = self._connection, self.settings
                if self.status.state != "up":  # a job has noticed the loss already
                    return
                if not (connection and settings and connection.looks_open()):
                    self._drop(_CLOSED)
                elif self._config.proxy_keep_alive and clock() - checked >= interval:
                    if not await self._threads.answers(connection, settings.timeout):
                        self._drop(_SILENT if connection.looks_open() else _CLOSED)
                    checked = clock()

    async def _connect(self, settings: Settings) -> None:
        """One attempt, whose outcome is the new status."""
        self._disconnect()
        try:
            connector = self._connector or await self._prepare(settings)
            is_new = self.status.state != "up" or settings.always_alive
            opened = await self._threads.connect(
                connector,
                settings.timeout,
                wants_grains=is_new,
                discards=self.candidate == "lost",
                overdue=lambda cause: self._change("down", cause),
            )
        except Exception as error:  # noqa: BLE001 - libraries raise anything
            if settings is self.settings:
                cause = describe_fault(error)[:500]
                self._fail(state_after(error), settings.hide_secrets(cause))
            return
        self._connection = opened.connection
        if settings is not self.settings:
            self._disconnect()
            return
        if self.candidate == "lost":
            self.candidate = "dropped"
        if opened.grains is not None:
            self._owner.set_grains(opened.grains, from_device=True)
        self._failures = 0
        self._change("up")

    async def _prepare(self, settings: Settings) -> Connector:
        try:
            connector = await self._threads.run(lambda: self._owner.prepare(settings))
        except ConfigError:
            raise
        except Exception as error:  # noqa: BLE001 - the device had no part in it
            raise ConfigError(f"Its type could not be loaded: {describe_fault(error)}") from None
        if settings is self.settings:
            self._connector = connector
            self._owner.set_grains(connector.grains, from_device=False)
        return connector

    def _lose(self, cause: str) -> None:
        self._drop(cause)
        if not self._is_on_demand():
            self._restart()

    def _drop(self, cause: str) -> None:
        self._disconnect()
        self._fail("down", cause)

    def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            self.candidate = "lost" if self.candidate == "loaded" else self.candidate
            self._threads.disconnect(connection)

    def _fail(self, state: State, cause: str) -> None:
        # Refused logins are counted apart, so that an outage does not lengthen their back-off.
        self._failures = self._failures + 1 if state == self.status.state else 0
        pause = pause_after(state, self._failures, self._config, random.random())
        self._due = clock() + pause
        self._change(state, cause, time.time() + pause)

    def _change(self, state: State, cause: str = "", next_attempt: float | None = None) -> None:
        """Set the status, and announce it unless it only repeats the last one."""
        old = self.status
        is_same = self._has_announced and state == old.state
        self.status = Status(state, cause, old.since if is_same else time.time(), next_attempt)
        (self._attempt_ended.clear if state == "connecting" else self._attempt_ended.set)()
        if not is_same or (state == "misconfigured" and cause != old.cause):
            self._has_announced = True
            self._owner.announce(self.status)

"""Running a proxy: its own device, and those that its `ids` name."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial

import zmq

from saltern import logs
from saltern.config.proxy import ProxyConfig
from saltern.daemon.lifecycle import raise_file_limit
from saltern.daemon.requests import Table, serve_unix
from saltern.daemon.watched_files import WatchedFiles, database_files
from saltern.errors import ConfigError, SalternError, describe_os_error
from saltern.link.waiting import wait_until_set
from saltern.messages.jobs import Result
from saltern.messages.local import CallDevice
from saltern.proxy.calling import socket_path
from saltern.proxy.device import Device
from saltern.proxy.regular_expressions import limit_regular_expressions
from saltern.proxy.shared import Shared

log = logs.Log(__name__)

_MAX_FILES = 100_000
_FILES_FOR_A_DEVICE = 4  # its ledger and its connection
_FILES_FOR_A_LINK = 2
_SPARE_FILES = 200
_RETRY_INTERVAL = 60
_RESTART_PAUSE = 2
_LEDGER_CHECK_INTERVAL = 3
GRACE = 10  # seconds for running jobs, when their device is stopped
# By default these log a traceback for each failed attempt, and all that is typed to a device.
_LIBRARIES = ("paramiko", "netmiko", "napalm", "ncclient", "pyeapi", "jnpr")


async def serve(
    config: ProxyConfig, load_member: Callable[[str], ProxyConfig], ready: Callable[[], None]
) -> None:
    for name in set(_LIBRARIES) - set(config.log_granular_levels):
        logs.activate().getLogger(name).setLevel(logs.LEVELS["critical"])
    limit_regular_expressions()
    sys.setswitchinterval(0.001)  # the loop waits this long for a busy job, after each system call
    files = raise_file_limit(_MAX_FILES)
    masters = 1 if isinstance(config.master, str) else len(config.master)
    max_devices = (files - _SPARE_FILES) // (_FILES_FOR_A_DEVICE + _FILES_FOR_A_LINK * masters)
    with zmq.Context() as context:
        context.set(zmq.MAX_SOCKETS, min(files, context.get(zmq.SOCKET_LIMIT)))
        devices = Devices(config, Shared(config, context), load_member, max_devices)
        try:
            devices.start_first()
            table: Table[int] = Table("proxy")
            table.add({CallDevice: lambda _, request: devices.call(request)})
            async with serve_unix(socket_path(config), 0o600, table, int):
                ready()
                await devices.follow_ids()
        finally:
            await devices.close()


class Devices:
    def __init__(
        self,
        config: ProxyConfig,
        shared: Shared,
        load_member: Callable[[str], ProxyConfig],
        max_devices: int,
    ) -> None:
        self._config, self._shared, self._load_member = config, shared, load_member
        self._max_devices = max_devices
        self._running: dict[str, Device] = {}
        self._wanted: list[str] = []
        self._changed = asyncio.Event()
        self._problems: dict[str, str] = {}
        self._broken: set[str] = set()

    def start_first(self) -> None:
        self._start(self._config, self._want)

    async def follow_ids(self) -> None:
        while True:
            await wait_until_set(self._changed, _RETRY_INTERVAL)
            self._changed.clear()
            broken, self._broken = self._broken & self._running.keys(), set()
            await self._stop(broken)
            if self._config.id in broken:
                self.start_first()
            for name in self._wanted:
                if name not in self._running:
                    self._start_member(name)
                    await asyncio.sleep(0)  # let the running devices answer meanwhile
            await self._stop(self._running.keys() - {self._config.id, *self._wanted})

    async def call(self, request: CallDevice) -> Result | None:
        if not (device := self._running.get(request.device)):
            return None
        return await device.agent.jobs.run_for_caller(request.job, request.record)

    async def close(self) -> None:
        await self._stop(set(self._running))

    def _want(self, ids: list[str]) -> None:
        self._wanted = ids
        self._changed.set()

    def _start(self, config: ProxyConfig, on_ids: Callable[[list[str]], None] | None) -> None:
        self._shared.device_locks.take(config.id)
        try:
            self._running[config.id] = device = Device(config, self._shared, on_ids)
        except BaseException:
            self._shared.device_locks.release(config.id)
            raise
        device.start(partial(self._restart_soon, config.id))
        ledger = WatchedFiles()
        ledger.add(*database_files(os.path.join(config.cachedir, "ledger.db")))
        device.agent.tasks.start(self._restart_when_lost(config.id, ledger))

    async def _restart_when_lost(self, name: str, ledger: WatchedFiles) -> None:
        while not (lost := ledger.first_lost()):
            await asyncio.sleep(_LEDGER_CHECK_INTERVAL)
        log.error("%s was removed or replaced", lost)
        self._restart_soon(name)

    def _restart_soon(self, name: str) -> None:
        log.error("Device %s cannot use its ledger, and will be started again", name)
        self._broken.add(name)
        asyncio.get_running_loop().call_later(_RESTART_PAUSE, self._changed.set)

    def _start_member(self, name: str) -> None:
        """A device that cannot start is logged once, and tried again later."""
        try:
            if len(self._running) >= self._max_devices:
                raise ConfigError(
                    f"the limit on open files allows {self._max_devices} devices. "
                    "Raise it (LimitNOFILE)"
                )
            self._start(self._load_member(name), None)
            self._problems.pop(name, None)
        except (SalternError, OSError) as error:
            problem = describe_os_error(error) if isinstance(error, OSError) else str(error)
            if self._problems.get(name) != problem:
                self._problems[name] = problem
                log.error("Device %s cannot start: %s", name, problem)

    async def _stop(self, names: set[str]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE):
                while any(self._running[name].executor.is_busy for name in names):
                    await asyncio.sleep(0.05)
        await asyncio.gather(*(self._running[name].close() for name in names))
        for name in names:
            del self._running[name]
            self._shared.device_locks.release(name)

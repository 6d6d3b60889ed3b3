"""Opening, testing and closing one device's connections, off the event loop."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from saltern.errors import CommandError, socket_fault
from saltern.logs import Log
from saltern.proxy.faults import describe_fault
from saltern.proxy.threads import Slots, in_thread
from saltern.proxy.types.base import Connection, Connector

log = Log(__name__)

T = TypeVar("T")

SLOT_TIMEOUT = 5.0  # work that takes longer is waiting for the network, and uses no CPU
_PROBE_TIMEOUT = 5.0
_CLOSE_TIMEOUT = 3.0


class Opened(Struct):
    connection: Connection
    grains: dict[str, Any] | None = None


class ConnectionThreads:
    def __init__(self, device: str, slots: Slots) -> None:
        self._device, self._slots = device, slots
        self._closing: set[asyncio.Future[None]] = set()

    async def run(self, work: Callable[[], T]) -> T:
        async with self._slots.taken(SLOT_TIMEOUT):
            return await in_thread(work, self._device)

    async def connect(
        self,
        connector: Connector,
        timeout: float,
        wants_grains: bool,
        discards: bool,
        overdue: Callable[[str], None],
    ) -> Opened:
        """A login that hangs is reported as `overdue` and waited for, so threads never pile up."""
        await self.finish()  # some devices allow one session at a time
        if connector.endpoint:
            await _probe(*connector.endpoint, min(timeout, _PROBE_TIMEOUT))
        async with self._slots.taken(SLOT_TIMEOUT):
            opening = in_thread(lambda: self._open(connector, wants_grains, discards), self._device)
            try:
                if not (await asyncio.wait([opening], timeout=timeout))[0]:
                    overdue(f"it has not finished a login within {timeout:g} s")
                return await asyncio.shield(opening)
            except asyncio.CancelledError:
                opening.add_done_callback(self._close_unwanted)
                raise

    async def answers(self, connection: Connection, timeout: float) -> bool:
        try:
            async with self._slots.taken(SLOT_TIMEOUT), asyncio.timeout(timeout):
                return await in_thread(connection.is_alive, self._device)
        except Exception:  # noqa: BLE001 - however it failed, it did not answer
            return False

    def disconnect(self, connection: Connection) -> None:
        def close() -> None:
            with contextlib.suppress(Exception):  # closing a dead connection often raises
                connection.close()

        closing = in_thread(close, self._device)
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)

    async def finish(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing, timeout=_CLOSE_TIMEOUT)
            self._closing.clear()

    def _open(self, connector: Connector, wants_grains: bool, discards: bool) -> Opened:
        opened = Opened(connector.open())
        if discards and (discard := opened.connection.method("discard_config")):
            with contextlib.suppress(Exception):  # most devices dropped it with the old session
                discard()
        try:
            opened.grains = opened.connection.grains() if wants_grains else None
        except Exception as error:  # noqa: BLE001 - a device may refuse only this
            log.warning("Device %s gave no grains: %s", self._device, describe_fault(error))
        return opened

    def _close_unwanted(self, opening: "asyncio.Future[Opened]") -> None:
        if not opening.cancelled() and not opening.exception():
            self.disconnect(opening.result().connection)


async def _probe(host: str, port: int, timeout: float) -> None:
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(timeout):
            transport, _ = await loop.create_connection(asyncio.Protocol, host, port)
    except TimeoutError:
        raise CommandError(f"{host}:{port} did not answer within {timeout:g} s") from None
    except OSError as error:
        raise CommandError(f"{host}:{port}: {socket_fault(error)}") from None
    transport.close()

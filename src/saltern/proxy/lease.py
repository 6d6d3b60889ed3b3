"""One job's use of its device. It has the connection to itself from its first call to its end."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict

from saltern.errors import CommandError
from saltern.modules.proxy.access import DeviceError
from saltern.proxy.faults import describe_fault
from saltern.proxy.session import Session
from saltern.proxy.threads import on_loop
from saltern.proxy.types.base import Connection

_LOADING = ("load_merge_candidate", "load_replace_candidate", "load_template")


class Lease:
    """Implements `modules.proxy.access.Device`, for the job's thread. The loop calls `end`."""

    def __init__(self, device: str, session: Session) -> None:
        self._device, self._session = device, session
        self._loop = asyncio.get_running_loop()
        self._connection: Connection | None = None
        self._has_ended = False

    @property
    def type(self) -> str:
        return self._session.settings.type if self._session.settings else ""

    def status(self) -> dict[str, Any]:
        return asdict(self._session.status) | {"proxytype": self.type}

    def ping(self) -> bool:
        if not self._session.ping_must_ask:
            return self._session.is_up
        try:
            is_alive = _passes(self._borrowed().ping)
        except DeviceError:
            return False
        if not is_alive:
            self._give_back("the device did not answer a ping")
        return is_alive

    def reconnect(self) -> None:
        self._give_back()
        on_loop(self._loop, self._reconnect())()

    def handle(self, interface: str) -> Any:
        return self._connection_with(interface).handle

    def call(self, interface: str, method: str, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.call_unguarded(interface, method, *args, **kwargs)
        except DeviceError:
            raise
        except NotImplementedError as error:
            detail = f": {error}" if str(error) else ""
            raise DeviceError(f"{method} is not implemented for this device{detail}") from None
        except Exception as error:  # noqa: BLE001 - libraries raise anything
            raise DeviceError(
                f"{method} failed on {self._device}: {self._describe(error)}"
            ) from None

    def call_unguarded(self, interface: str, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """A call is never repeated: the device may have acted on it without answering."""
        connection, session = self._connection_with(interface), self._session
        if not (function := connection.method(method)):
            raise DeviceError(f"{method} is not implemented for this device")
        if method == "commit_config" and session.candidate in ("lost", "dropped"):
            raise DeviceError("The candidate was lost with an earlier connection. Load it again")
        if method in _LOADING and interface == "napalm":
            session.candidate = "loaded"
        try:
            value = function(*args, **kwargs)
        except Exception as error:
            if not self._has_ended and not _passes(connection.is_alive):
                self._give_back(
                    f"the connection broke during {method}: {self._describe(error)[:300]}"
                )
            raise
        if method in ("commit_config", "discard_config") and not self._has_ended:
            session.candidate = "none"
        return value

    def require_running(self) -> None:
        if self._has_ended:
            raise CommandError("This job has been stopped")

    def end(self, lost_because: str = "") -> None:
        self._has_ended = True
        self._release(lost_because)

    def _connection_with(self, interface: str) -> Connection:
        connection = self._borrowed()
        if connection.interface != interface:
            raise DeviceError(f"This needs a {interface} device, and {self._device} is {self.type}")
        return connection

    def _borrowed(self) -> Connection:
        self.require_running()
        return self._connection or on_loop(self._loop, self._borrow())()

    async def _borrow(self) -> Connection:
        self._connection = connection = await self._session.borrow()
        if self._has_ended:  # while it waited
            self._release()
            self.require_running()
        return connection

    def _give_back(self, lost_because: str = "") -> None:
        async def release() -> None:
            self._release(lost_because)

        on_loop(self._loop, release())()

    def _release(self, lost_because: str = "") -> None:
        if self._connection:
            self._connection = None
            self._session.give_back(lost_because)

    async def _reconnect(self) -> None:
        session = self._session
        if settings := session.settings:
            if session.status.state != "connecting":  # as it is if pillar has just changed
                session.start(settings)
            await session.wait_for_attempt(settings.timeout + 10)

    def _describe(self, error: Exception) -> str:
        settings, text = self._session.settings, describe_fault(error)
        return settings.hide_secrets(text) if settings else type(error).__name__


def _passes(test: Callable[[], bool]) -> bool:
    try:
        return test()
    except Exception:  # noqa: BLE001 - however it failed, the answer is no
        return False

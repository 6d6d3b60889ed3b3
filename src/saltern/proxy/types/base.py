"""What every kind of device provides."""

from collections.abc import Callable
from importlib import import_module, invalidate_caches
from typing import Any

from msgspec import Struct

from saltern.errors import ConfigError, how_to_install
from saltern.proxy.settings import wrong


class Connection:
    """An open session. One thread uses it at a time, and every method but `looks_open` blocks."""

    interface = ""  # whose methods `handle` has: "napalm", "netmiko", or a user's proxy type
    answers_ping = False  # `test.ping` asks `is_alive`, rather than going by the session's state

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def looks_open(self) -> bool:
        """What is known without asking the device."""
        return True

    def is_alive(self) -> bool:
        return True

    def ping(self) -> bool:
        return self.is_alive()

    def grains(self) -> dict[str, Any]:
        return {}

    def method(self, name: str) -> Callable[..., Any] | None:
        found = None if name.startswith("_") else getattr(self.handle, name, None)
        return found if callable(found) else None

    def close(self) -> None:
        pass


class Connector(Struct, frozen=True):
    open: Callable[[], Connection]
    # Where it will connect, if that is known. A device that is off is then found without a thread.
    endpoint: tuple[str, int] | None = None
    grains: dict[str, Any] = {}  # those that the settings alone give


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        invalidate_caches()
        raise ConfigError(
            f"The library '{name}' cannot be loaded ({error}). On the proxy's host, "
            f"{how_to_install('devices')}, then proxy.reconnect"
        ) from None


def port_number(value: Any, key: str) -> int:
    if not str(value).isdecimal() or not 0 < int(value) < 65536:
        raise wrong(key, "a port number")
    return int(value)

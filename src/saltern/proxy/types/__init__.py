"""The kinds of device, by `proxytype`."""

import threading
from collections.abc import Callable
from importlib import import_module

from saltern.proxy.settings import Settings
from saltern.proxy.types.base import Connection, Connector
from saltern.registry import Context

BUILT_IN = ("deltaproxy", "dummy", "napalm", "netmiko")

# Threads that import a library at once can see its modules half initialised.
_importing = threading.Lock()


def prepare(settings: Settings, new_context: Callable[[], Context]) -> Connector:
    """Load what a device needs, without touching it. Raises ConfigError. It blocks."""
    if settings.type == "deltaproxy":  # it only names other devices, and has none itself
        return Connector(lambda: Connection(None))
    if settings.type in BUILT_IN:
        with _importing:
            connector: Connector = import_module(f"{__name__}.{settings.type}").prepare(settings)
        return connector
    from saltern.proxy.types import custom

    return custom.prepare(settings, new_context, BUILT_IN)

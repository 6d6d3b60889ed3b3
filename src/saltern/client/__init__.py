"""Talking to a daemon on this host, through its Unix socket.

`LocalClient`, `RunnerClient`, `WheelClient` and `Caller` are public, and take Salt's arguments.
"""

from typing import Any

# Found on first use, since every command imports this package. A Caller is a whole minion.
_PUBLIC = {
    "Caller": "saltern.minion.call.caller",
    "LocalClient": "saltern.client.public",
    "RunnerClient": "saltern.client.public",
    "WheelClient": "saltern.client.public",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_PUBLIC[name]), name)

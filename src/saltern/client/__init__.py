"""Talking to a daemon on this host, through its Unix socket.

`LocalClient`, `RunnerClient`, `WheelClient` and `Caller` are public, and take Salt's arguments.
"""

from typing import Any

from saltern.startup import import_attribute

# Found on first use, since every command imports this package. A Caller is a whole minion.
_PUBLIC = {
    "Caller": "saltern.minion.call.caller",
    "LocalClient": "saltern.client.public",
    "RunnerClient": "saltern.client.public",
    "WheelClient": "saltern.client.public",
}


def __getattr__(name: str) -> Any:
    return import_attribute(__name__, name, _PUBLIC.get(name))

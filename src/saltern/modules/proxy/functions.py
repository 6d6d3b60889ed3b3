"""Seeing and mending the session with a device."""

import contextlib
from typing import Any

from saltern.errors import LinkError, PillarError
from saltern.messages.local import RefreshPillar
from saltern.modules.proxy.access import device_of
from saltern.registry import Context, execution


@execution("proxy.status", effect="reads", on="device")
def status(ctx: Context) -> dict[str, Any]:
    """Tell the session's `state` and its `cause`, with `since` and `next_attempt` in Unix seconds.

    Example: salt 'edge*' proxy.status
    """
    return device_of(ctx).status()


@execution("proxy.reconnect", effect="writes", on="device")
def reconnect(ctx: Context) -> dict[str, Any]:
    """Fetch pillar and connect again now, even after a refused login. Fails unless it ends up.

    Example: salt edge1 proxy.reconnect
    """
    device = device_of(ctx)
    with contextlib.suppress(LinkError, PillarError):  # the last good settings stand
        ctx.node.ask(RefreshPillar())
    device.reconnect()
    now = device.status()
    return now | {"result": now["state"] == "up"}

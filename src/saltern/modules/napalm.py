"""Direct use of a device's NAPALM driver."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution


@execution("napalm.call", effect="writes", on="device")
def call(ctx: Context, method: str, *args: Any, **kwargs: Any) -> Reply:
    """Call any public method of the driver.

    Example: salt 'edge*' napalm.call get_optics
    """
    if method in ("open", "close"):
        raise ArgumentError("The proxy opens and closes the session itself; use proxy.reconnect")
    return napalm_call(ctx, method, *args, **kwargs)


@execution("napalm.alive", effect="reads", on="device")
def alive(ctx: Context) -> Reply:
    """Ask the driver whether its connection is open.

    Example: salt 'edge*' napalm.alive
    """
    return napalm_call(ctx, "is_alive")

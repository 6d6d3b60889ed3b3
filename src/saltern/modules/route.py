"""A network device's routes, through NAPALM."""

from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution


@execution("route.show", effect="reads", on="device")
def show(ctx: Context, destination: str, protocol: str | None = None) -> Reply:
    """Give the routes to a prefix, or those that one protocol has learnt.

    Example: salt 'edge*' route.show 192.0.2.0/24 bgp
    """
    return napalm_call(ctx, "get_route_to", destination=destination, protocol=protocol)

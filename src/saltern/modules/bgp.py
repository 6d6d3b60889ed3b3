"""A network device's BGP sessions, through NAPALM."""

from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution


@execution("bgp.neighbors", effect="reads", on="device")
def neighbors(ctx: Context, neighbor: str | None = None) -> Reply:
    """Give the details of each BGP session, by routing table and AS number.

    Example: salt 'edge*' bgp.neighbors neighbor=192.0.2.7
    """
    return napalm_call(ctx, "get_bgp_neighbors_detail", neighbor_address=neighbor)


@execution("bgp.config", effect="reads", on="device")
def config(ctx: Context, group: str | None = None, neighbor: str | None = None) -> Reply:
    """Give the BGP configuration, by peer group.

    Example: salt 'edge*' bgp.config group=transit
    """
    return napalm_call(ctx, "get_bgp_config", group=group, neighbor=neighbor)

"""A network device's time sources, through NAPALM."""

from saltern.modules.proxy.access import Reply, napalm_call, reshaped
from saltern.registry import Context, execution


@execution("ntp.servers", effect="reads", on="device")
def servers(ctx: Context) -> Reply:
    """List the NTP servers in the device's configuration.

    Example: salt 'edge*' ntp.servers
    """
    return reshaped(napalm_call(ctx, "get_ntp_servers"), list)


@execution("ntp.peers", effect="reads", on="device")
def peers(ctx: Context) -> Reply:
    """List the NTP peers in the device's configuration.

    Example: salt 'edge*' ntp.peers
    """
    return reshaped(napalm_call(ctx, "get_ntp_peers"), list)

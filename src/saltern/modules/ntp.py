"""A network device's time sources, through NAPALM."""

from saltern.modules.net.candidate import load_driver_template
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


@execution("ntp.stats", effect="reads", on="device")
def stats(ctx: Context, peer: str | None = None) -> Reply:
    """Tell how well the device follows each time source, or `peer`.

    Example: salt edge1 ntp.stats
    """
    reply = napalm_call(ctx, "get_ntp_stats")
    return reshaped(
        reply, lambda sources: [each for each in sources if peer in (None, each["remote"])]
    )


@execution("ntp.set_servers", effect="writes", on="device")
def set_servers(ctx: Context, *servers: str, test: bool = False, commit: bool = True) -> Reply:
    """Add NTP servers.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 ntp.set_servers 192.0.2.7
    """
    return load_driver_template(ctx, "set_ntp_servers", test, commit, servers=servers)


@execution("ntp.delete_servers", effect="writes", on="device")
def delete_servers(ctx: Context, *servers: str, test: bool = False, commit: bool = True) -> Reply:
    """Remove NTP servers.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 ntp.delete_servers 192.0.2.7
    """
    return load_driver_template(ctx, "delete_ntp_servers", test, commit, servers=servers)


@execution("ntp.set_peers", effect="writes", on="device")
def set_peers(ctx: Context, *peers: str, test: bool = False, commit: bool = True) -> Reply:
    """Add NTP peers.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 ntp.set_peers 192.0.2.7
    """
    return load_driver_template(ctx, "set_ntp_peers", test, commit, peers=peers)


@execution("ntp.delete_peers", effect="writes", on="device")
def delete_peers(ctx: Context, *peers: str, test: bool = False, commit: bool = True) -> Reply:
    """Remove NTP peers.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 ntp.delete_peers 192.0.2.7
    """
    return load_driver_template(ctx, "delete_ntp_peers", test, commit, peers=peers)

"""Arithmetic on networks in CIDR notation."""

import ipaddress

from saltern.errors import ArgumentError
from saltern.registry import Context, execution

_MOST_ADDRESSES = 2**20


@execution("netaddress.list_cidr_ips", effect="data")
def list_cidr_ips(ctx: Context, cidr: str) -> list[str]:
    """List every address of a network, which may have 2^20 at most.

    Example: salt web01 netaddress.list_cidr_ips 192.0.2.0/28
    """
    network = _network(cidr)
    if network.num_addresses > _MOST_ADDRESSES:
        raise ArgumentError(f"{cidr} has too many addresses to list")
    return [str(address) for address in network]


@execution("netaddress.list_cidr_ips_ipv6", effect="data")
def list_cidr_ips_ipv6(ctx: Context, cidr: str) -> list[str]:
    """Do as `netaddress.list_cidr_ips`, with IPv4 addresses mapped into IPv6.

    Example: salt web01 netaddress.list_cidr_ips_ipv6 192.0.2.0/28
    """
    return [each if ":" in each else f"::ffff:{each}" for each in list_cidr_ips(ctx, cidr)]


@execution("netaddress.cidr_netmask", effect="data")
def cidr_netmask(ctx: Context, cidr: str) -> str:
    """Give a network's mask.

    Example: salt web01 netaddress.cidr_netmask 192.0.2.0/28
    """
    return str(_network(cidr).netmask)


@execution("netaddress.cidr_broadcast", effect="data")
def cidr_broadcast(ctx: Context, cidr: str) -> str:
    """Give a network's last address.

    Example: salt web01 netaddress.cidr_broadcast 192.0.2.0/28
    """
    return str(_network(cidr).broadcast_address)


def _network(cidr: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(cidr, strict=False)
    except ValueError as error:
        raise ArgumentError(str(error)) from None

"""Arithmetic on addresses. Nothing here looks at the host."""

import ipaddress
from typing import Any

from saltern.errors import ArgumentError
from saltern.logs import Log
from saltern.registry import Context, execution
from saltern.registry.types import Items

log = Log(__name__)

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def parse_address(text: Any) -> Address:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        raise ArgumentError(f"'{text}' is not an IP address") from None


def parse_network(text: str) -> Network:
    """The network that an address with a prefix length or netmask lies in."""
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ArgumentError(f"'{text}' is not a network, such as 10.0.0.0/8") from None


@execution("network.calc_net", effect="data")
def calc_net(ctx: Context, ip_addr: str, netmask: str | None = None) -> str:
    """Give the network of an address, as CIDR.

    Example: salt '*' network.calc_net 172.17.0.5 255.255.255.240
    """
    return str(parse_network(ip_addr if netmask is None else f"{ip_addr}/{netmask}"))


@execution("network.convert_cidr", effect="data")
def convert_cidr(ctx: Context, cidr: str) -> dict[str, str]:
    """Give a network's first address, netmask and broadcast address.

    Example: salt '*' network.convert_cidr 172.31.0.0/16
    """
    network = parse_network(cidr)
    return {
        "network": str(network.network_address),
        "netmask": str(network.netmask),
        "broadcast": str(network.broadcast_address),
    }


@execution("network.ip_in_subnet", effect="data")
def ip_in_subnet(ctx: Context, ip_addr: Items, cidr: str) -> bool:
    """Tell whether an address, or any of a list, is in a network. No address is in a bad one.

    Example: salt '*' network.ip_in_subnet 172.17.0.4 172.16.0.0/12
    """
    try:
        network = ipaddress.ip_network(cidr)
    except ValueError as error:
        log.error("Not a network: %s", error)
        return False
    return any(parse_address(address) in network for address in ip_addr)


@execution("network.is_private", effect="data")
def is_private(ctx: Context, ip_addr: Any) -> bool:
    """Tell whether an address is reserved for private use.

    Example: salt '*' network.is_private 10.0.0.3
    """
    return parse_address(ip_addr).is_private


@execution("network.is_loopback", effect="data")
def is_loopback(ctx: Context, ip_addr: Any) -> bool:
    """Tell whether an address is a loopback address.

    Example: salt '*' network.is_loopback 127.0.0.1
    """
    return parse_address(ip_addr).is_loopback


@execution("network.reverse_ip", effect="data")
def reverse_ip(ctx: Context, ip_addr: Any) -> str:
    """Give the name of an address's PTR record.

    Example: salt '*' network.reverse_ip 172.17.0.4
    """
    return parse_address(ip_addr).reverse_pointer


@execution("network.iphexval", effect="data")
def iphexval(ctx: Context, ip: str) -> str:
    """Give an address in hexadecimal, as PXE names its config files.

    Example: salt '*' network.iphexval 10.0.0.1
    """
    return parse_address(ip).packed.hex().upper()

"""This host's interfaces, addresses and names."""

import os
from fnmatch import fnmatchcase
from typing import Any

from saltern.errors import CommandError
from saltern.grains import names
from saltern.grains.interfaces import Interfaces, addresses, entries, read_interfaces
from saltern.grains.network import outward_addresses
from saltern.modules.network.arithmetic import Network, ip_in_subnet, parse_address, parse_network
from saltern.registry import Context, execution
from saltern.registry.types import Names


@execution("network.interfaces", effect="reads")
def interfaces(ctx: Context) -> Interfaces:
    """Describe every interface: whether it is up, its hardware address and its IP addresses.

    Example: salt '*' network.interfaces
    """
    return read_interfaces()


@execution("network.interface", effect="reads")
def interface(ctx: Context, iface: str) -> Any:
    """Describe the IPv4 addresses of an interface; "" if it has none.

    Example: salt '*' network.interface eth0
    """
    return _named(iface).get("inet", "")


@execution("network.interface_ip", effect="reads")
def interface_ip(ctx: Context, iface: str) -> str:
    """Give the first IPv4 address of an interface; "" if it has none.

    Example: salt '*' network.interface_ip eth0
    """
    return next((entry["address"] for entry in entries(_named(iface), "inet")), "")


@execution("network.hw_addr", "network.hwaddr", effect="reads")
def hw_addr(ctx: Context, iface: str) -> str:
    """Give the hardware address of an interface; "" if it has none.

    Example: salt '*' network.hw_addr eth0
    """
    return str(_named(iface).get("hwaddr", ""))


@execution("network.ip_addrs", "network.ipaddrs", effect="reads")
def ip_addrs(
    ctx: Context,
    interface: Names | None = None,
    include_loopback: bool = False,
    cidr: str | None = None,
    type: str | None = None,
) -> list[str]:
    """List this host's IPv4 addresses.

    `interface` takes names or globs. `cidr` keeps the addresses in a network; without it, `type`
    keeps the "public" or the "private" ones.

    Example: salt '*' network.ip_addrs 'eth*' cidr=10.0.0.0/8
    """
    found = _addresses(ctx, "inet", interface, include_loopback, cidr)
    if cidr or type not in ("public", "private"):
        return found
    return [each for each in found if parse_address(each).is_private == (type == "private")]


@execution("network.ip_addrs6", "network.ipaddrs6", effect="reads")
def ip_addrs6(
    ctx: Context,
    interface: Names | None = None,
    include_loopback: bool = False,
    cidr: str | None = None,
) -> list[str]:
    """As `network.ip_addrs`, for IPv6.

    Example: salt '*' network.ip_addrs6 cidr=2000::/3
    """
    return _addresses(ctx, "inet6", interface, include_loopback, cidr)


@execution("network.subnets", effect="reads")
def subnets(ctx: Context, interfaces: Names | None = None) -> list[str]:
    """List the IPv4 networks that this host, or the named interfaces, are on.

    Example: salt '*' network.subnets interfaces=eth1
    """
    return [str(network) for network in _networks("inet", interfaces, False)]


@execution("network.subnets6", effect="reads")
def subnets6(ctx: Context) -> list[str]:
    """List the IPv6 networks that this host is on.

    Example: salt '*' network.subnets6
    """
    return [str(network) for network in _networks("inet6", None, False)]


@execution("network.ip_networks", effect="reads")
def ip_networks(
    ctx: Context,
    interface: Names | None = None,
    include_loopback: bool = False,
    verbose: bool = False,
) -> Any:
    """List the IPv4 networks that this host is on; with `verbose`, describe each.

    Example: salt '*' network.ip_networks interface=docker0 verbose=True
    """
    return _describe(_networks("inet", interface, include_loopback), verbose)


@execution("network.ip_networks6", effect="reads")
def ip_networks6(
    ctx: Context,
    interface: Names | None = None,
    include_loopback: bool = False,
    verbose: bool = False,
) -> Any:
    """As `network.ip_networks`, for IPv6.

    Example: salt '*' network.ip_networks6
    """
    return _describe(_networks("inet6", interface, include_loopback), verbose)


@execution("network.in_subnet", effect="reads")
def in_subnet(ctx: Context, cidr: str) -> bool:
    """Tell whether this host has an address in a network, loopback aside.

    Example: salt '*' network.in_subnet 10.0.0.0/16
    """
    return ip_in_subnet(ctx, outward_addresses(read_interfaces()), cidr)


@execution("network.ifacestartswith", effect="reads")
def ifacestartswith(ctx: Context, cidr: str) -> list[str]:
    """List the interfaces with an IPv4 address that starts with the given text.

    Example: salt '*' network.ifacestartswith 10.0
    """
    assigned = (entry for each in read_interfaces().values() for entry in each.get("inet", ()))
    return [entry["label"] for entry in assigned if entry["address"].startswith(cidr)]


@execution("network.get_hostname", effect="reads")
def get_hostname(ctx: Context) -> str:
    """Give the host's name, as the kernel has it.

    Example: salt '*' network.get_hostname
    """
    return os.uname().nodename


@execution("network.get_fqdn", effect="reads")
def get_fqdn(ctx: Context) -> str:
    """Look the host's fully qualified name up now, as for the `fqdn` grain.

    Example: salt '*' network.get_fqdn
    """
    return str(names.name_grains(os.uname().nodename)["fqdn"])


@execution("network.fqdns", effect="reads")
def fqdns(ctx: Context) -> dict[str, list[str]]:
    """List the names that this host's addresses resolve to.

    Example: salt '*' network.fqdns
    """
    return {"fqdns": names.reverse_names(outward_addresses(read_interfaces()))}


def _named(name: str) -> dict[str, Any]:
    known = read_interfaces()
    if name not in known:
        raise CommandError(f"There is no interface '{name}'. This host has: {', '.join(known)}")
    return known[name]


def _matching(wanted: Names | None) -> Interfaces:
    known = read_interfaces()
    if wanted is None:
        return known
    return {
        name: each
        for name, each in known.items()
        if any(fnmatchcase(name, pattern) for pattern in wanted)
    }


def _addresses(
    ctx: Context, family: str, wanted: Names | None, include_loopback: bool, cidr: str | None
) -> list[str]:
    return [
        address
        for address in addresses(_matching(wanted), family)
        if include_loopback or not parse_address(address).is_loopback
        if not cidr or ip_in_subnet(ctx, [address], cidr)
    ]


def _networks(family: str, wanted: Names | None, include_loopback: bool) -> list[Network]:
    networks = {
        parse_network(f"{entry['address']}/{entry.get('netmask') or entry['prefixlen']}")
        for each in _matching(wanted).values()
        for entry in entries(each, family)
    }
    kept = (network for network in networks if include_loopback or not network.is_loopback)
    return sorted(kept, key=lambda network: (int(network.network_address), network.prefixlen))


def _describe(networks: list[Network], verbose: bool) -> Any:
    details = {
        str(network): {
            "address": str(network.network_address),
            "netmask": str(network.netmask),
            "num_addresses": network.num_addresses,
            "prefixlen": network.prefixlen,
        }
        for network in networks
    }
    return details if verbose else list(details)

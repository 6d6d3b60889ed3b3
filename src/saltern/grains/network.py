"""The grains for addresses, gateways and name servers."""

import _socket
from typing import Any

from saltern.grains.interfaces import Interfaces, addresses, entries
from saltern.grains.routes import Route, is_default


def address_grains(interfaces: Interfaces) -> dict[str, Any]:
    def by_interface(*families: str) -> dict[str, list[str]]:
        return {
            name: [entry["address"] for family in families for entry in entries(each, family)]
            for name, each in interfaces.items()
        }

    return {
        "ipv4": addresses(interfaces, "inet"),
        "ipv6": addresses(interfaces, "inet6"),
        "ip4_interfaces": by_interface("inet"),
        "ip6_interfaces": by_interface("inet6"),
        "ip_interfaces": by_interface("inet", "inet6"),
        "hwaddr_interfaces": {
            n: each["hwaddr"] for n, each in interfaces.items() if "hwaddr" in each
        },
    }


def outward_addresses(interfaces: Interfaces) -> list[str]:
    everything = addresses(interfaces, "inet") + addresses(interfaces, "inet6")
    return [each for each in everything if each != "::1" and not each.startswith("127.")]


def gateway_grains(routes: list[Route]) -> dict[str, str | bool]:
    """Each is the gateway's address, True for a default route without one, or False."""

    def gateway(family: str) -> str | bool:
        for route in routes:
            if route["addr_family"] == family and is_default(route):
                return route["gateway"] if "G" in route["flags"] else True
        return False

    ipv4, ipv6 = gateway("inet"), gateway("inet6")
    return {"ip_gw": bool(ipv4 or ipv6), "ip4_gw": ipv4, "ip6_gw": ipv6}


def parse_resolv_conf(text: str) -> dict[str, Any]:
    lines = (line.replace(";", "#").partition("#")[0].split() for line in text.splitlines())
    settings = [(words[0].lower(), words[1:]) for words in lines if len(words) > 1]

    def every(directive: str) -> list[str]:
        found = (word for name, words in settings if name == directive for word in words)
        return list(dict.fromkeys(found))

    servers = [server for server in every("nameserver") if _is_address(server)]
    last = dict(settings)
    return {
        "nameservers": servers,
        "ip4_nameservers": [server for server in servers if ":" not in server],
        "ip6_nameservers": [server for server in servers if ":" in server],
        "sortlist": every("sortlist"),
        "domain": last.get("domain", [""])[0],
        "search": last.get("search", []),
        "options": every("options"),
    }


def _is_address(text: str) -> bool:
    try:
        _socket.inet_pton(
            _socket.AF_INET6 if ":" in text else _socket.AF_INET, text.partition("%")[0]
        )
    except (OSError, ValueError):
        return False
    return True

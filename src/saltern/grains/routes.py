"""This host's routing table, in the shape of Salt's `network.routes`."""

import _socket
import struct

from saltern.errors import CommandError
from saltern.grains.sysroot import Sysroot

Route = dict[str, str]

_FLAGS = {"U": 0x1, "!": 0x200, "G": 0x2, "H": 0x4, "D": 0x10, "M": 0x20, "n": 0x200000}


def read_routes(host: Sysroot) -> list[Route]:
    if host.exists("/proc/net/route"):
        return parse_proc(host.text("/proc/net/route"), host.text("/proc/net/ipv6_route"))
    from saltern.host.process import run

    try:
        return parse_netstat(run(["netstat", "-rn"], timeout=10).stdout)
    except CommandError:
        return []


def is_default(route: Route) -> bool:
    """Whether it leads everywhere. A VPN's 0.0.0.0/1 does not, nor does a route that rejects."""
    everywhere = route["destination"] in ("default", "::/0") or route["netmask"] == "0.0.0.0"
    return everywhere and "!" not in route["flags"]


def parse_proc(ipv4_table: str, ipv6_table: str) -> list[Route]:
    routes = []
    for line in ipv4_table.splitlines()[1:]:
        device, target, gateway, flags, _, _, _, mask, *_ = line.split()
        hop = _ipv4(gateway)
        routes.append(_route("inet", _ipv4(target), hop, _ipv4(mask), _letters(flags), device))
    for line in ipv6_table.splitlines():
        target, prefix, _, _, gateway, _, _, _, flags, *named = line.split()
        network = f"{_ipv6(target)}/{int(prefix, 16)}"
        routes.append(_route("inet6", network, _ipv6(gateway), "", _letters(flags), "".join(named)))
    return routes


def parse_netstat(output: str) -> list[Route]:
    """Read the BSDs' `netstat -rn`."""
    routes, family = [], ""
    for words in map(str.split, output.splitlines()):
        if len(words) == 1:
            family = {"Internet:": "inet", "Internet6:": "inet6"}.get(words[0], "")
        elif family and len(words) >= 4 and words[0] != "Destination":
            routes.append(_route(family, words[0], words[1], "", words[2], words[3]))
    return routes


def _route(*values: str) -> Route:
    keys = ("addr_family", "destination", "gateway", "netmask", "flags", "interface")
    return dict(zip(keys, values, strict=True))


def _ipv4(digits: str) -> str:
    return _socket.inet_ntoa(struct.pack("I", int(digits, 16)))


def _ipv6(digits: str) -> str:
    return _socket.inet_ntop(_socket.AF_INET6, bytes.fromhex(digits))


def _letters(digits: str) -> str:
    return "".join(letter for letter, bit in _FLAGS.items() if int(digits, 16) & bit)

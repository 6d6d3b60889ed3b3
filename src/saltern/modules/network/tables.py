"""The kernel's tables of routes, neighbours and sockets."""

from itertools import pairwise
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.grains.routes import Route, is_default, read_routes
from saltern.grains.sysroot import Sysroot
from saltern.modules.network.arithmetic import parse_address
from saltern.registry import Context, execution

_TCP_STATES = (
    *("UNKNOWN", "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT"),
    *("CLOSE", "CLOSE_WAIT", "LAST_ACK", "LISTEN", "CLOSING", "SYN_RECV"),
)


@execution("network.routes", effect="reads")
def routes(ctx: Context, family: str | None = None) -> list[Route]:
    """List the routes, or those of the `family` "inet" or "inet6".

    Example: salt '*' network.routes inet
    """
    if family not in (None, "inet", "inet6"):
        raise ArgumentError(f"Invalid address family {family}: use inet or inet6")
    return [route for route in read_routes(Sysroot()) if family in (None, route["addr_family"])]


@execution("network.default_route", effect="reads")
def default_route(ctx: Context, family: str | None = None) -> list[Route]:
    """List the default routes, or those of the `family` "inet" or "inet6".

    Example: salt '*' network.default_route inet
    """
    return [route for route in routes(ctx, family) if is_default(route)]


@execution("network.get_route", effect="reads")
def get_route(ctx: Context, ip: str) -> dict[str, str | None]:
    """Tell through which gateway, interface and source address an address is reached.

    Example: salt '*' network.get_route 10.10.10.10
    """
    from saltern.host.process import which

    address = str(parse_address(ip))
    if which("ip"):
        words, keys = _output("ip", "route", "get", address).split(), ("via", "dev", "src")
    else:
        words = _output("route", "-n", "get", *(["-inet6"] * (":" in address)), address).split()
        keys = ("gateway:", "interface:", "address:")
    following = dict(pairwise(words))
    gateway, interface, source = map(following.get, keys)
    return {"destination": ip, "gateway": gateway, "interface": interface, "source": source}


@execution("network.arp", "network.ip_neighs", "network.ipneighs", effect="reads")
def arp(ctx: Context) -> dict[str, str]:
    """Map the hardware address of each known IPv4 neighbour to its IP address.

    Example: salt '*' network.arp
    """
    return parse_neighbours(Sysroot().text("/proc/net/arp") or _output("arp", "-an"))


@execution("network.ip_neighs6", "network.ipneighs6", effect="reads")
def ip_neighs6(ctx: Context) -> dict[str, str]:
    """As `network.arp`, for IPv6. Linux only.

    Example: salt '*' network.ip_neighs6
    """
    lines = map(str.split, _output("ip", "-6", "neigh", "show").splitlines())
    return {words[words.index("lladdr") + 1]: words[0] for words in lines if "lladdr" in words}


@execution("network.netstat", effect="reads")
def netstat(ctx: Context) -> list[dict[str, str]]:
    """List the TCP and UDP sockets. Only root sees the programs of other users.

    Example: salt '*' network.netstat
    """
    host = Sysroot()
    if not host.exists("/proc/net/tcp"):
        return portable_sockets()
    programs = _programs(host)
    return [
        entry | {"program": programs.get(entry["inode"], "-")}
        for protocol in ("tcp", "tcp6", "udp", "udp6")
        for entry in parse_sockets(protocol, host.text(f"/proc/net/{protocol}"))
    ]


@execution("network.active_tcp", effect="reads")
def active_tcp(ctx: Context) -> dict[int, dict[str, Any]]:
    """Number the established TCP connections, and give both ends of each.

    Example: salt '*' network.active_tcp
    """

    def end(entry: dict[str, str], side: str) -> dict[str, Any]:
        address, _, port = entry[f"{side}-address"].rpartition(":")
        return {f"{side}_addr": address, f"{side}_port": int(port)}

    established = (entry for entry in netstat(ctx) if entry.get("state") == "ESTABLISHED")
    return dict(enumerate(end(entry, "local") | end(entry, "remote") for entry in established))


def parse_neighbours(table: str) -> dict[str, str]:
    """Read /proc/net/arp or `arp -an`: both have the hardware address as the fourth word."""
    lines = (words for words in map(str.split, table.splitlines()) if len(words) > 3)
    return {
        words[3]: words[1].strip("()") if words[2] == "at" else words[0]
        for words in lines
        if ":" in words[3] and words[3] != "00:00:00:00:00:00"
    }


def parse_sockets(protocol: str, table: str) -> list[dict[str, str]]:
    entries = []
    for line in table.splitlines()[1:]:
        _, local, remote, state, queues, _, _, user, _, inode, *_ = line.split()
        sending, _, receiving = queues.partition(":")
        entry = {
            "proto": protocol,
            "recv-q": str(int(receiving, 16)),
            "send-q": str(int(sending, 16)),
            "local-address": _endpoint(local),
            "remote-address": _endpoint(remote),
            "user": user,
            "inode": inode,
        }
        if protocol.startswith("tcp"):
            entry["state"] = dict(enumerate(_TCP_STATES)).get(int(state, 16), "UNKNOWN")
        entries.append(entry)
    return entries


def portable_sockets() -> list[dict[str, str]]:
    import socket

    import psutil

    try:
        connections = psutil.net_connections("inet")
    except psutil.AccessDenied:
        raise CommandError("Only root may list the sockets of this system") from None
    entries = []
    for _, family, kind, local, remote, state, pid in connections:
        is_tcp = kind == socket.SOCK_STREAM
        entry = {
            "proto": ("tcp" if is_tcp else "udp") + ("6" if family == socket.AF_INET6 else ""),
            "local-address": ":".join(map(str, local)) or "*:*",
            "remote-address": ":".join(map(str, remote)) or "*:*",
            "program": str(pid or "-"),
        }
        entries.append(entry | {"state": state} if is_tcp else entry)
    return entries


def _endpoint(text: str) -> str:
    """The kernel prints an address as 32-bit numbers in the host's byte order."""
    import socket
    import struct

    digits, _, port = text.partition(":")
    numbers = [int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)]
    family = socket.AF_INET if len(numbers) == 1 else socket.AF_INET6
    address = socket.inet_ntop(family, struct.pack(f"{len(numbers)}I", *numbers))
    return f"{address}:{int(port, 16) or '*'}"


def _programs(host: Sysroot) -> dict[str, str]:
    """The "PID/NAME" that holds each socket, by inode."""
    import os

    programs: dict[str, str] = {}
    for pid in filter(str.isdecimal, host.entries("/proc")):
        program = f"{pid}/{host.text(f'/proc/{pid}/comm')}"
        for descriptor in host.entries(f"/proc/{pid}/fd"):
            try:
                target = os.readlink(f"/proc/{pid}/fd/{descriptor}")
            except OSError:  # closed meanwhile
                continue
            if target.startswith("socket:["):
                programs.setdefault(target[8:-1], program)
    return programs


def _output(*argv: str) -> str:
    from saltern.host.process import run

    return run(argv, timeout=30, check=True).stdout

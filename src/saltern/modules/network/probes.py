"""Finding out whether another host answers."""

import os
import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_word
from saltern.registry import Context, execution


@execution("network.ping", effect="reads")
def ping(ctx: Context, host: str, timeout: float = 0, return_boolean: bool = False) -> str | bool:
    """Send four pings, and give the tool's report or, with `return_boolean`, whether any came back.

    `timeout` is how many seconds to wait for an answer.

    Example: salt '*' network.ping db01 timeout=3 return_boolean=True
    """
    from saltern.host.process import run

    finished = run(ping_command(host, timeout, os.uname().sysname), merge_stderr=True)
    if return_boolean:
        return finished.retcode == 0
    ctx.retcode = finished.retcode
    return finished.stdout.rstrip()


def ping_command(host: str, seconds: float, kernel: str) -> list[str]:
    if not host or host.startswith("-") or not all(c.isalnum() or c in ".-_:%" for c in host):
        raise ArgumentError(f"network.ping: '{host}' is not a host name or address")
    wait = seconds if kernel == "Linux" else seconds * 1000  # the BSDs count milliseconds
    return ["ping", *(["-W", f"{wait:g}"] if wait else []), "-c", "4", host]


@execution("network.connect", effect="reads")
def connect(
    ctx: Context,
    host: str,
    port: int | None = None,
    proto: str = "tcp",
    timeout: float = 5,
    family: str | None = None,
) -> dict[str, Any]:
    """Try a port. Over `proto=udp`, it must answer a datagram.

    `family` is "ipv4" or "ipv6"; the default is the first address that the name has.

    Example: salt '*' network.connect db01 5432 timeout=3
    """
    import socket

    if not host or not port:
        return _verdict(False, f"Required argument, {'port' if host else 'host'}, is missing.")
    if not 0 < port < 65536 or timeout <= 0:
        raise ArgumentError("network.connect: needs a port up to 65535, and a timeout above 0")
    proto, kind = ("udp", socket.SOCK_DGRAM) if proto == "udp" else ("tcp", socket.SOCK_STREAM)
    wanted = {"ipv4": socket.AF_INET, "ipv6": socket.AF_INET6}.get(family or "", socket.AF_UNSPEC)
    try:
        found, _, _, _, address = socket.getaddrinfo(host, port, wanted, kind)[0]
    except (socket.gaierror, UnicodeError):
        return _verdict(False, f"Unable to resolve host {host} on {proto} port {port}")
    target = f"{host} ({address[0]}) on {proto} port {port}"
    try:
        with socket.socket(found, kind) as probe:
            probe.settimeout(timeout)
            probe.connect(address)
            if proto == "udp":
                probe.send(b"\n")
                probe.recv(1)
    except OSError:
        return _verdict(False, f"Unable to connect to {target}")
    return _verdict(True, f"Successfully connected to {target}")


@execution("network.traceroute", effect="reads")
def traceroute(ctx: Context, host: str) -> list[dict[str, Any]]:
    """List the hops to a host, each with its times in milliseconds. A silent one is named `*`.

    Example: salt web01 network.traceroute db01
    """
    from saltern.host.tools import run_tool

    output = run_tool("traceroute", one_word(host, "host"), timeout=120).stdout
    return [parse_hop(*hop) for hop in re.findall(r"(?m)^ *(\d+) +(.*)", output)]


def parse_hop(count: str, answers: str) -> dict[str, Any]:
    if not (router := re.search(r"(\S+) \((\S+)\)", answers)):
        return {"count": int(count), "hostname": "*"}
    times = enumerate(re.findall(r"([\d.]+) ms", answers), 1)
    named = {"count": int(count), "hostname": router[1], "ip": router[2]}
    return named | {f"ms{number}": float(time) for number, time in times}


@execution("network.wol", effect="writes")
def wol(ctx: Context, mac: str, bcast: str = "255.255.255.255", destport: int = 9) -> bool:
    """Send the packet that wakes a machine on this host's network.

    Example: salt gateway network.wol 00:00:5e:00:53:01
    """
    import socket

    digits = re.sub("[:.-]", "", mac)
    if not re.fullmatch("[0-9a-fA-F]{12}", digits) or not 0 < destport < 65536:
        raise ArgumentError("network.wol needs a MAC address, and a port up to 65535")
    with socket.socket(type=socket.SOCK_DGRAM) as channel:
        channel.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)
        channel.sendto(bytes.fromhex("ff" * 6 + digits * 16), (bcast, destport))
    return True


def _verdict(result: bool, comment: str) -> dict[str, Any]:
    return {"result": result, "comment": comment}

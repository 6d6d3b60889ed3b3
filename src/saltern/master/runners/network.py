"""Wake-on-LAN."""

import re
import socket
from typing import Any

from saltern.dialect.text import decode_text
from saltern.errors import ArgumentError
from saltern.master.runners.cache import grains
from saltern.registry import Context, runner

_EVERYONE = "255.255.255.255"


@runner("network.wol", effect="writes")
def wol(ctx: Context, mac: str, bcast: str = _EVERYONE, destport: int = 9) -> bool:
    """Send the packet that wakes the host with this hardware address.

    Example: salt-run network.wol 08-00-27-13-69-77 bcast=192.0.2.255
    """
    return bool(_wake([mac], bcast, destport))


@runner("network.wollist", effect="writes")
def wollist(ctx: Context, maclist: str, bcast: str = _EVERYONE, destport: int = 9) -> list[str]:
    """Wake each address in a file that has one on each line, and list them.

    Example: salt-run network.wollist /etc/salt/lab-hosts
    """
    with open(maclist, "rb") as file:
        text = decode_text(file.read(), maclist).removeprefix("\ufeff")
    return _wake(text.split(), bcast, destport)


@runner("network.wolmatch", effect="writes")
def wolmatch(
    ctx: Context, tgt: Any, tgt_type: str = "glob", bcast: str = _EVERYONE, destport: int = 9
) -> list[str]:
    """Wake minions by the Ethernet addresses in their last grains, and list those.

    Example: salt-run network.wolmatch 'lab*'
    """
    reported = (each.get("hwaddr_interfaces") for each in grains(ctx, tgt, tgt_type).values())
    macs = [str(mac) for each in reported if isinstance(each, dict) for mac in each.values()]
    return _wake([mac for mac in macs if any(_octets(mac))], bcast, destport)


def _wake(macs: list[str], address: str, port: int) -> list[str]:
    if bad := [mac for mac in macs if not _octets(mac)]:
        raise ArgumentError(f"{bad[0]!r:.100} is not a MAC address")
    if not 0 < port < 2**16:
        raise ArgumentError(f"{port} is not a port")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        for mac in macs:
            udp.sendto(b"\xff" * 6 + _octets(mac) * 16, (address, port))
    return macs


def _octets(mac: str) -> bytes:
    digits = re.sub(r"[:.-]", "", mac)
    return bytes.fromhex(digits) if re.fullmatch(r"[0-9a-fA-F]{12}", digits) else b""

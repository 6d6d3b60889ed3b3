"""This host's network interfaces, in the shape of Salt's `network.interfaces`.

On Linux they come straight from the kernel. psutil serves other systems, but takes longer to
import than all the grains take to collect, and lacks labels and secondary addresses.
"""

import _socket
import struct
import sys
from collections.abc import Iterator
from typing import Any

from saltern.host import netlink
from saltern.host.kernel import IS_LINUX

Interfaces = dict[str, dict[str, Any]]

# From <linux/rtnetlink.h>, <linux/if_link.h> and <linux/if_addr.h>.
_GET_LINKS, _GET_ADDRESSES = 18, 22
_LINK_ADDRESS, _LINK_NAME, _LINK_PARENT, _LINK_OTHER_NAMESPACE = 1, 3, 5, 37
_PEER, _LOCAL, _LABEL, _BROADCAST = 1, 2, 3, 4
_IS_UP = _IS_SECONDARY = 1
_SCOPES = {0: "global", 200: "site", 253: "link", 254: "host"}
_FAMILIES = {"inet": _socket.AF_INET, "inet6": _socket.AF_INET6}


def read_interfaces() -> Interfaces:
    if IS_LINUX:
        try:
            return decode_interfaces(netlink.dump(_GET_LINKS), netlink.dump(_GET_ADDRESSES))
        except OSError:  # some sandboxes forbid netlink
            pass
    return portable_interfaces()


def entries(interface: dict[str, Any], family: str) -> list[dict[str, Any]]:
    """An interface's addresses of the family "inet" or "inet6", the secondary ones last."""
    secondary = (entry for entry in interface.get("secondary", ()) if entry["type"] == family)
    return [*interface.get(family, ()), *secondary]


def addresses(interfaces: Interfaces, family: str) -> list[str]:
    """All addresses of a family, once each and in numeric order."""
    found = {entry["address"] for each in interfaces.values() for entry in entries(each, family)}
    return sorted(found, key=lambda address: _socket.inet_pton(_FAMILIES[family], address))


def decode_interfaces(links: list[bytes], assigned: list[bytes]) -> Interfaces:
    """Read the bodies of the kernel's answers about links and about addresses."""
    parsed = [_parse_link(body) for body in links]
    names = {index: _name(attributes[_LINK_NAME]) for index, _, attributes in parsed}
    interfaces = {names[index]: _link(index, flags, rest, names) for index, flags, rest in parsed}
    for body in assigned:
        family, prefix, flags, scope, index = struct.unpack_from("BBBBI", body)
        attributes = dict(_attributes(body[8:]))
        if index not in names or family not in _FAMILIES.values():
            continue
        address = _socket.inet_ntop(family, attributes.get(_LOCAL) or attributes[_PEER])
        entry: dict[str, Any]
        if family == _socket.AF_INET6:
            key, entry = "inet6", _inet6(address, prefix, _SCOPES.get(scope, str(scope)))
        else:
            netmask = _socket.inet_ntoa((2**32 - 2 ** (32 - prefix)).to_bytes(4))
            broadcast = _socket.inet_ntoa(raw) if (raw := attributes.get(_BROADCAST)) else None
            label = _name(attributes.get(_LABEL, b"")) or names[index]
            key, entry = "inet", _inet(address, netmask, broadcast, label)
            if flags & _IS_SECONDARY:
                key, entry = "secondary", {"type": "inet", **entry}
        interfaces[names[index]].setdefault(key, []).append(entry)
    return interfaces


def portable_interfaces() -> Interfaces:
    import psutil

    try:
        assigned, states = psutil.net_if_addrs(), psutil.net_if_stats()
    except OSError:
        return {}
    interfaces: Interfaces = {}
    for name, each in assigned.items():
        interface = interfaces[name] = {"up": name in states and states[name].isup}
        for family, address, netmask, broadcast, _ in each:
            if family == _socket.AF_INET:
                entry = _inet(address, netmask or "255.255.255.255", broadcast, name)
                interface.setdefault("inet", []).append(entry)
            elif family == _socket.AF_INET6:
                address, is_scoped, _ = address.partition("%")
                mask = _socket.inet_pton(family, netmask) if netmask else b"\xff" * 16
                scope = "host" if address == "::1" else "link" if is_scoped else "global"
                entry = _inet6(address, int.from_bytes(mask).bit_count(), scope)
                interface.setdefault("inet6", []).append(entry)
            elif family == psutil.AF_LINK:
                interface["hwaddr"] = address
    return interfaces


def _inet(address: str, netmask: str, broadcast: str | None, label: str) -> dict[str, Any]:
    return {"address": address, "netmask": netmask, "broadcast": broadcast, "label": label}


def _inet6(address: str, prefix: int, scope: str) -> dict[str, Any]:
    return {"address": address, "prefixlen": str(prefix), "scope": scope}


def _parse_link(body: bytes) -> tuple[int, int, dict[int, bytes]]:
    index, flags = struct.unpack_from("4xiI", body)
    return index, flags, dict(_attributes(body[16:]))


def _link(
    index: int, flags: int, attributes: dict[int, bytes], names: dict[int, str]
) -> dict[str, Any]:
    link: dict[str, Any] = {"up": bool(flags & _IS_UP)}
    if _LINK_PARENT in attributes:
        parent = int.from_bytes(attributes[_LINK_PARENT], sys.byteorder)
        if _LINK_OTHER_NAMESPACE in attributes:
            link["parent"] = f"if{parent}"
        elif parent != index:
            link["parent"] = names.get(parent, "NONE")
    if address := attributes.get(_LINK_ADDRESS):
        tunnel = {4: _socket.AF_INET, 16: _socket.AF_INET6}.get(len(address))
        link["hwaddr"] = _socket.inet_ntop(tunnel, address) if tunnel else address.hex(":")
    return link


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + 4 <= len(data):
        length, kind = struct.unpack_from("HH", data, offset)
        yield kind, data[offset + 4 : offset + length]
        offset += netlink.aligned(length)


def _name(raw: bytes) -> str:
    return raw.rstrip(b"\0").decode(errors="replace")

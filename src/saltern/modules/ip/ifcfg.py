"""Red Hat's /etc/sysconfig/network-scripts, for the network service or for NetworkManager."""

import os
import re
from ipaddress import ip_interface

from saltern.host.undo import Command
from saltern.modules.ip import effective
from saltern.modules.ip.interface import Edits, Provider, etc
from saltern.modules.ip.settings import Interface, Route

_TYPES = {
    "eth": "Ethernet",
    "bond": "Bond",
    "bridge": "Bridge",
    "vlan": "Vlan",
    "ib": "InfiniBand",
    "ipip": "IPIP",
    "slave": "",
    "alias": "",
}
_FLAGS = (
    *("onparent", "ipv4_failure_fatal", "arpcheck", "ipv6_autoconf", "dhcpv6c", "ipv6_peerdns"),
    *("ipv6_defroute", "ipv6_peerroutes", "peerdns", "peerroutes", "peerntp", "defroute"),
    *("reorder_hdr", "userctl", "nm_controlled", "vlan", "slave"),
)
_TEXTS = (
    *("macaddr", "uuid", "ipaddr_start", "ipaddr_end", "clonenum_start", "srcaddr", "zone"),
    *("my_inner_ipaddr", "my_outer_ipaddr", "metric"),
)
# Salt's order, so that the files which it wrote need no change. Other keys follow.
_ORDER = (
    *("DEVICE", "NAME", "HWADDR", "MACADDR", "UUID", "USERCTL", "MASTER", "SLAVE", "VLAN"),
    *("REORDER_HDR", "VLAN_ID", "PHYSDEV", "TYPE", "BOOTPROTO", "ONBOOT", "ONPARENT"),
    *("IPV4_FAILURE_FATAL", "IPADDR", "NETMASK", "PREFIX", "GATEWAY", "ARPCHECK", "IPV6INIT"),
    *("IPV6_AUTOCONF", "DHCPV6C", "IPV6ADDR", "IPV6_DEFAULTGW", "IPV6ADDR_SECONDARIES"),
    *("IPV6_PEERDNS", "IPV6_DEFROUTE", "IPV6_PEERROUTES", "SRCADDR", "PEERDNS", "PEERROUTES"),
    *("PEERNTP", "DEFROUTE", "BRIDGE", "STP", "DELAY", "MTU", "ZONE", "BONDING_OPTS"),
    *("ETHTOOL_OPTS", "DOMAIN", "NM_CONTROLLED"),
)
_BRIDGING = {"ageing": "ageing_time", "maxage": "max_age", "hello": "hello_time"}
_LINK_MODES = ("autoneg", "speed", "duplex", "wol", "advertise")
_OFFLOADS = ("rx", "tx", "sg", "tso", "ufo", "gso", "gro", "lro")


class Ifcfg(Provider):
    def paths(self, name: str) -> list[str]:
        return [_script(f"{kind}-{name}") for kind in ("ifcfg", "route", "route6")]

    def interface(self, name: str) -> str:
        return self.read(self.paths(name)[0])

    def routes(self, name: str) -> str:
        return "".join(map(self.read, self.paths(name)[1:]))

    def in_effect(self, name: str) -> object:
        return effective.of_ifcfg(self.interface(name)), effective.of_routes(self.routes(name))

    def with_interface(self, interface: Interface) -> Edits:
        values = dict.fromkeys(_ORDER, "") | _link(interface) | _addresses(interface)
        values |= {f"DNS{n}": server for n, server in enumerate(interface.dns, 1)}
        values |= {key.upper(): text for key in _TEXTS if (text := interface.take(key))}
        flags = {key.upper(): interface.flag(key) for key in _FLAGS}
        values |= {key: _yes_no(flag) for key, flag in flags.items() if flag is not None}
        # The address that binds the file to a card is kept, unless another is given.
        if (hardware := interface.take("hwaddr")) not in ("", "auto", "none"):
            values["HWADDR"] = hardware
        elif hardware != "none" and interface.kind == "eth" and not values["MACADDR"]:
            values["HWADDR"] = self._stored(interface.name, "HWADDR")
        # With another UUID, NetworkManager would drop the connection when it next reads the file.
        values["UUID"] = values["UUID"] or self._stored(interface.name, "UUID")
        interface.finish("ifcfg files", _TYPES)
        lines = (f"{key}={quoted(value)}\n" for key, value in values.items() if value)
        return {self.paths(interface.name)[0]: "".join(lines)}

    def with_routes(self, name: str, routes: list[Route]) -> Edits:
        edits = dict.fromkeys(paths := self.paths(name)[1:], "")
        for route in routes:
            label = f"# {route.label}\n" if route.label else ""
            edits[paths[route.is_ipv6]] += f"{label}{route.words(name)}\n"
        return edits

    def up(self, name: str) -> list[Command]:
        return [Command(["ifup", name])]

    def down(self, name: str) -> list[Command]:
        return [Command(["ifdown", name], may_fail=True)]

    def reload(self) -> list[Command]:
        if _has_network_service():
            return [Command(["service", "network", "restart"])]
        return [Command(["nmcli", "connection", "reload"])]

    def _stored(self, name: str, key: str) -> str:
        found = re.search(rf"(?m)^{key}=[\"']?([\w:-]+)", self.interface(name))
        return found[1] if found else ""


def quoted(value: str) -> str:
    """A shell reads these files. NetworkManager reads double quotes as a shell does."""
    return '"{}"'.format(re.sub(r'([\\"$`])', r"\\\1", value))


def _script(name: str) -> str:
    return etc("sysconfig/network-scripts", name)


def _has_network_service() -> bool:
    """From RHEL 8 on it is optional, and without it `ifup` asks NetworkManager."""
    return os.path.exists(_script("network-functions"))


def _yes_no(flag: bool) -> str:
    return "yes" if flag else "no"


def _link(interface: Interface) -> dict[str, str]:
    kind, bridging = interface.kind, dict(interface.bridging)
    stp = bridging.pop("stp", "")
    is_named_vlan = interface.name == f"{interface.parent}.{interface.vlan_id}"
    return {
        "DEVICE": interface.name,
        "NAME": interface.take("nickname"),
        "USERCTL": "no",
        "MASTER": interface.master,
        "SLAVE": "yes" if kind == "slave" else "",
        "VLAN": "yes" if kind == "vlan" else "",
        "VLAN_ID": "" if is_named_vlan else interface.vlan_id,
        "PHYSDEV": "" if is_named_vlan else interface.parent,
        "TYPE": _TYPES.get(kind, ""),
        "ONBOOT": _yes_no(interface.enabled),
        "PEERDNS": "yes" if interface.dns else "",
        "BRIDGE": interface.bridge,
        "STP": stp and _yes_no(stp == "on"),
        "DELAY": bridging.pop("fd", ""),
        "MTU": interface.mtu,
        "BONDING_OPTS": " ".join(f"{key}={value}" for key, value in interface.bonding.items()),
        "ETHTOOL_OPTS": _ethtool(interface),
        "DOMAIN": " ".join(interface.search),
        "NM_CONTROLLED": _yes_no(not _has_network_service()),
        "BRIDGING_OPTS": " ".join(_bridge_option(*each) for each in bridging.items()),
    }


def _bridge_option(key: str, value: str) -> str:
    """The kernel counts its times in hundredths of a second."""
    return f"{_BRIDGING[key]}={int(value) * 100}" if key in _BRIDGING else f"{key}={value}"


def _ethtool(interface: Interface) -> str:
    modes, offloads = (
        " ".join(f"{key} {value}" for key in keys if (value := interface.take(key, "on", "off")))
        for keys in (_LINK_MODES, _OFFLOADS)
    )
    return "; ".join(filter(None, [modes, offloads and f"-K {interface.name} {offloads}"]))


def _addresses(interface: Interface) -> dict[str, str]:
    ipv4, ipv6 = interface.ipv4, interface.ipv6
    is_dynamic = ipv4.method in ("dhcp", "bootp")
    has_method = ipv4.method or interface.kind == "slave"
    values = {"BOOTPROTO": ipv4.method if is_dynamic else "none" if has_method else ""}
    for number, address in enumerate(map(ip_interface, ipv4.addresses)):
        values[f"IPADDR{number or ''}"] = str(address.ip)
        if number or interface.has_prefix:
            values[f"PREFIX{number or ''}"] = str(address.network.prefixlen)
        else:
            values["NETMASK"] = str(address.netmask)
    return values | {
        "GATEWAY": ipv4.gateway,
        "IPV6INIT": "yes" if interface.is_ipv6_enabled or ipv6.method else "",
        "DHCPV6C": "yes" if ipv6.method == "dhcp" else "",
        "IPV6ADDR": "".join(ipv6.addresses[:1]),
        "IPV6_DEFAULTGW": ipv6.gateway,
        "IPV6ADDR_SECONDARIES": " ".join(ipv6.addresses[1:]),
    }

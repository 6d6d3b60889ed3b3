"""The arguments of network.managed and network.routes, checked, in one form for providers."""

import re
from collections.abc import Iterable, Mapping
from ipaddress import ip_address, ip_interface, ip_network
from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.host.inputs import one_line

_SYNONYMS = {
    **dict.fromkeys(("address", "ipv4ipaddr", "ipv4addr"), "ipaddr"),
    **dict.fromkeys(("addresses", "addrs", "ipv4ipaddrs"), "ipaddrs"),
    **dict.fromkeys(("slaves", "ports", "bridge_ports", "interfaces"), "members"),
    **dict.fromkeys(("dns_search", "domain"), "search"),
    **dict.fromkeys(("phys_dev", "vlan_raw_device", "link"), "parent"),
    **dict.fromkeys(("delay", "forward_delay"), "fd"),
    **{f"ipv4{key}": key for key in ("proto", "netmask", "gateway")},
    "ipv6addr": "ipv6ipaddr",
    "ipv6addrs": "ipv6ipaddrs",
    "nameservers": "dns",
    "dns_nameservers": "dns",
    "id": "vlan_id",
    "addr": "hwaddr",
    "hashing_algorithm": "xmit_hash_policy",
}
BOND_MODES = (
    *("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb"),
    "balance-alb",
)
_BOND_OPTIONS = (
    *("mode", "miimon", "downdelay", "updelay", "use_carrier", "arp_interval", "arp_ip_target"),
    *("primary", "lacp_rate", "xmit_hash_policy", "ad_select", "min_links", "fail_over_mac"),
)
_BRIDGE_OPTIONS = ("stp", "fd", "ageing", "maxage", "hello", "priority")
# States that serve several systems give these to all, and where they mean nothing, nothing is lost.
_HARMLESS = (
    *("userctl", "nm_controlled", "onboot", "onparent", "hotplug", "peerdns", "nickname", "uuid"),
    *("vlan", "slave", "bypassfirewall", "require_reboot", "hwaddr", "enable_ipv4", "max_bonds"),
    *(*_BOND_OPTIONS, *_BRIDGE_OPTIONS),  # a VLAN gets them when it has `use` of its parent
)
_PROTOCOLS = ("static", "dhcp", "bootp", "manual", "none", "loopback", "auto")
_ROUTE_KEYS = {"name", "ipaddr", "destination", "netmask", "gateway", "metric"}


class Addressing(Struct, frozen=True):
    """For one IP version. `method` is one of `_PROTOCOLS`, or "" if nothing was said of it."""

    method: str
    addresses: list[str]  # with their prefix lengths
    gateway: str


class Route(Struct, frozen=True):
    label: str
    network: str
    gateway: str
    metric: str

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.network

    def words(self, interface: str) -> str:
        """As `ip route` takes it."""
        via = f" via {self.gateway}" if self.gateway else ""
        return f"{self.network}{via} dev {interface}{self.metric and f' metric {self.metric}'}"


class Interface:
    """A provider `take`s the further settings that it knows, and then calls `finish`."""

    def __init__(self, name: str, kind: str, enabled: bool, settings: Mapping[str, Any]) -> None:
        self.name, self.kind, self.enabled = interface_name(name), kind.lower(), enabled
        given = {key.replace("-", "_"): value for key, value in settings.items()}
        self._rest = {_SYNONYMS.get(k, k): v for k, v in given.items() if v is not None}
        self.is_ipv6_enabled = self.flag("enable_ipv6")
        self.has_prefix = "prefix" in self._rest
        self.ipv4, self.ipv6 = self._addressing("", 4), self._addressing("ipv6", 6)
        self.dns = [_address(each) for each in self.words("dns")]
        self.search, self.mtu = self.words("search"), self.number("mtu")
        members = [interface_name(each) for each in self.words("members") if each != "none"]
        self.members = members if self.kind in ("bond", "bridge") else []
        self.master = self.take("master")
        bridge = self.take("bridge")
        self.bridge = "" if self.kind == "bridge" else bridge
        self.bonding = self._bonding() if self.kind == "bond" else {}
        self.bridging = self._bridging() if self.kind == "bridge" else {}
        self.parent, self.vlan_id = self._vlan() if self.kind == "vlan" else ("", "")
        if self.kind == "slave" and not self.master:
            raise ArgumentError("master is a required setting for slave interfaces")

    def take(self, key: str, true: str = "yes", false: str = "no") -> str:
        value = self._rest.pop(key, "")
        return (true if value else false) if isinstance(value, bool) else one_line(value, key)

    def lines(self, key: str) -> list[str]:
        return [one_line(each, key) for each in as_list(self._rest.pop(key, None))]

    def words(self, key: str) -> list[str]:
        return " ".join(self.lines(key)).replace(",", " ").split()

    def flag(self, key: str) -> bool | None:
        return as_flag(self._rest.pop(key), key) if key in self._rest else None

    def number(self, key: str) -> str:
        return _number(self.take(key), key)

    def finish(self, system: str, kinds: Iterable[str]) -> None:
        if self.kind not in kinds:
            raise ArgumentError(f"With {system}, 'type' must be one of: {', '.join(kinds)}")
        if unknown := sorted(self._rest.keys() - _HARMLESS):
            raise ArgumentError(f"Not supported with {system} for this type: {', '.join(unknown)}")

    def _addressing(self, prefix: str, version: int) -> Addressing:
        first, mask = self.take(f"{prefix}ipaddr"), self.take(f"{prefix}netmask")
        mask = self.take(f"{prefix}prefix") or mask
        addresses = []
        for text in filter(None, [first, *self.words(f"{prefix}ipaddrs")]):
            if "/" not in text and not mask and version == 4:
                raise ArgumentError(f"The address {text} needs a 'netmask' or a 'prefix'")
            addresses.append(_cidr(text if "/" in text else f"{text}/{mask or 64}", version))
        method = self.take(f"{prefix}proto").lower()
        if method and method not in _PROTOCOLS:
            raise ArgumentError(f"'{prefix}proto' must be one of: {', '.join(_PROTOCOLS)}")
        if method == "static" and not addresses:
            raise ArgumentError(f"'{prefix}proto: static' needs '{prefix}ipaddr'")
        if addresses and method in ("", "none"):
            method = "static"
        gateway = _address(self.take(f"{prefix}gateway"))
        if version == 6 and self.is_ipv6_enabled is False:
            return Addressing("", [], "")
        return Addressing(method, addresses, gateway)

    def _bonding(self) -> dict[str, str]:
        options = {key: ",".join(self.words(key)) for key in _BOND_OPTIONS}
        numbered = {str(number): mode for number, mode in enumerate(BOND_MODES)}
        options["mode"] = numbered.get(options["mode"], options["mode"])
        if options["mode"] not in BOND_MODES:
            raise ArgumentError(f"A bond needs a 'mode', one of: {', '.join(BOND_MODES)}")
        if not options["arp_interval"]:
            options["miimon"] = options["miimon"] or "100"  # or a dead link is never noticed
        if options["use_carrier"]:
            options["use_carrier"] = str(int(as_flag(options["use_carrier"], "use_carrier")))
        return {key: value for key, value in options.items() if value}

    def _bridging(self) -> dict[str, str]:
        stp = self.flag("stp")
        options = {key: self.number(key) for key in _BRIDGE_OPTIONS}
        options["stp"] = "" if stp is None else "on" if stp else "off"
        return {key: value for key, value in options.items() if value}

    def _vlan(self) -> tuple[str, str]:
        named = re.fullmatch(r"(?:(.+)\.|vlan)(\d+)", self.name)
        parent, number = named.groups("") if named else ("", "")
        parent, number = self.take("parent") or parent, self.number("vlan_id") or number
        if not (parent and number):
            raise ArgumentError("A VLAN needs a name like eth0.10, or 'parent' and 'vlan_id'")
        return interface_name(parent), number


def interface_name(name: str) -> str:
    """It becomes part of a file's name, and of commands."""
    if not re.fullmatch(r"\w[\w.:@-]*", name):
        raise ArgumentError(f"{name!r} is not a valid name for an interface")
    return name


def as_flag(value: Any, key: str) -> bool:
    word = str(value).lower()
    if word not in ("yes", "on", "true", "1", "no", "off", "false", "0"):
        raise ArgumentError(f"'{key}' must be True or False, not {value!r}")
    return word in ("yes", "on", "true", "1")


def parse_routes(routes: Any) -> list[Route]:
    if not isinstance(routes, list) or not all(isinstance(each, dict) for each in routes):
        raise ArgumentError("'routes' must be a list of mappings")
    return [
        _route({key: one_line(v, key) for key, v in each.items() if v is not None})
        for each in routes
    ]


def _route(given: dict[str, str]) -> Route:
    if unknown := given.keys() - _ROUTE_KEYS:
        raise ArgumentError(f"A route has no '{min(unknown)}'")
    gateway = _address(given.get("gateway", ""))
    target = given.get("ipaddr") or given.get("destination") or given.get("name", "")
    if target in ("default", "0.0.0.0", "::") and "netmask" not in given:
        target = "::/0" if ":" in gateway + target else "0.0.0.0/0"
    elif "/" not in target and "netmask" in given:
        target += f"/{given['netmask']}"
    try:
        network = str(ip_network(target))
    except ValueError as error:
        raise ArgumentError(f"Invalid route: {error}") from None
    return Route(
        given.get("name", ""), network, gateway, _number(given.get("metric", ""), "metric")
    )


def _number(text: str, key: str) -> str:
    if text and not text.isdecimal():
        raise ArgumentError(f"'{key}' must be a whole number, not {text!r}")
    return text


def _address(text: str) -> str:
    try:
        return text and str(ip_address(text))
    except ValueError:
        raise ArgumentError(f"{text!r} is not an IP address") from None


def _cidr(text: str, version: int) -> str:
    try:
        if (parsed := ip_interface(text)).version == version:
            return str(parsed)
    except ValueError:
        pass
    raise ArgumentError(f"{text!r} is not an IPv{version} address with a valid netmask")

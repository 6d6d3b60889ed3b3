"""netplan: a file for each interface and one for its routes, which it merges with all others."""

from collections.abc import Iterator
from typing import Any

import yaml

from saltern.dialect.yaml import load_yaml
from saltern.host.undo import Command
from saltern.modules.ip import effective
from saltern.modules.ip.interface import Edits, Provider, etc
from saltern.modules.ip.settings import Interface, Route

_SECTIONS = {"eth": "ethernets", "slave": "ethernets"}
_SECTIONS |= {kind: f"{kind}s" for kind in ("bond", "bridge", "vlan")}
_PARAMETERS = {
    "miimon": "mii-monitor-interval",
    "downdelay": "down-delay",
    "updelay": "up-delay",
    "xmit_hash_policy": "transmit-hash-policy",
    "arp_ip_target": "arp-ip-targets",
    "fail_over_mac": "fail-over-mac-policy",
    "fd": "forward-delay",
    "ageing": "ageing-time",
    "maxage": "max-age",
    "hello": "hello-time",
}
_APPLY = Command(["netplan", "apply"])


class Netplan(Provider):
    def mode_of(self, path: str) -> int | None:
        return 0o600

    def paths(self, name: str) -> list[str]:
        return [etc("netplan", f"90-salt-{name}{suffix}.yaml") for suffix in ("", "_routes")]

    def interface(self, name: str) -> str:
        return self.read(self.paths(name)[0])

    def routes(self, name: str) -> str:
        return self.read(self.paths(name)[1])

    def in_effect(self, name: str) -> object:
        found = list(self._definitions())
        controllers = {other for _, other, each in found if name in each.get("interfaces", ())}
        own = [each for _, other, each in found if other == name]
        return bool(own), controllers, effective.of_netplan(own)

    def with_interface(self, interface: Interface) -> Edits:
        definition = _definition(interface)
        interface.finish("netplan", _SECTIONS)
        network: dict[str, dict[str, Any]] = {
            _SECTIONS[interface.kind]: {interface.name: definition}
        }
        # netplan refuses a name that no file has defined.
        for other in filter(None, [*interface.members, interface.parent]):
            network.setdefault(self._section_of(other), {})[other] = {}
        for section, controller in (("bonds", interface.master), ("bridges", interface.bridge)):
            if controller:
                network.setdefault(section, {})[controller] = {"interfaces": [interface.name]}
        return {self.paths(interface.name)[0]: _dump(network)}

    def with_routes(self, name: str, routes: list[Route]) -> Edits:
        listed = [_route(each.network, each.gateway, each.metric) for each in routes]
        network = {self._section_of(name): {name: {"routes": listed}}}
        return {self.paths(name)[1]: _dump(network) if routes else ""}

    def up(self, name: str) -> list[Command]:
        return [_APPLY, Command(["ip", "link", "set", "dev", name, "up"], may_fail=True)]

    def down(self, name: str) -> list[Command]:
        return [Command(["ip", "link", "set", "dev", name, "down"], may_fail=True)]

    def reload(self) -> list[Command]:
        return [_APPLY]

    def _section_of(self, name: str) -> str:
        usual = "bonds" if name.startswith("bond") and "." not in name else "ethernets"
        return next((section for section, other, _ in self._definitions() if other == name), usual)

    def _definitions(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each with its section and its interface's name, in the order of the files."""
        for path in self.matching(etc("netplan/*.yaml")):
            network = (load_yaml(self.read(path), path) or {}).get("network") or {}
            for section, definitions in network.items():
                for name, each in definitions.items() if isinstance(definitions, dict) else ():
                    yield section, name, each if isinstance(each, dict) else {}


def _dump(network: dict[str, Any]) -> str:
    return yaml.safe_dump({"network": {"version": 2, **network}}, sort_keys=False)


def _definition(interface: Interface) -> dict[str, Any]:
    ipv4, ipv6, metric = interface.ipv4, interface.ipv6, interface.number("metric")
    gateways = {"0.0.0.0/0": ipv4.gateway, "::/0": ipv6.gateway}
    is_dhcp = ipv4.method in ("dhcp", "bootp")
    overrides = {
        "use-dns": False if interface.flag("peerdns") is False else None,
        "route-metric": metric and int(metric),
    }
    return _set_only(
        {
            "dhcp4": is_dhcp,  # False too, to override an installer's file
            "dhcp6": ipv6.method == "dhcp" if ipv6.method else None,
            "dhcp4-overrides": _set_only(overrides) if is_dhcp and ipv6.method != "dhcp" else None,
            "accept-ra": interface.flag("accept_ra"),
            "addresses": [*ipv4.addresses, *ipv6.addresses],
            "routes": [_route(to, via, metric) for to, via in gateways.items() if via],
            "nameservers": _set_only({"addresses": interface.dns, "search": interface.search}),
            "mtu": interface.mtu and int(interface.mtu),
            "macaddress": interface.take("macaddr"),
            "interfaces": interface.members,
            "id": interface.vlan_id and int(interface.vlan_id),
            "link": interface.parent,
            "parameters": _parameters(interface.bonding | interface.bridging),
            "activation-mode": None if interface.enabled else "manual",
        }
    )


def _parameters(options: dict[str, str]) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for key, text in options.items():
        value: Any = int(text) if text.isdecimal() else text
        if key == "stp":
            value = text == "on"
        elif key == "arp_ip_target":
            value = text.split(",")
        elif key == "lacp_rate":
            value = {"0": "slow", "1": "fast"}.get(text, text)
        elif key == "use_carrier":  # netplan has no word for it, and the kernel's default is on
            continue
        parameters[_PARAMETERS.get(key, key.replace("_", "-"))] = value
    return parameters


def _route(network: str, gateway: str, metric: str) -> dict[str, Any]:
    hop = {"via": gateway} if gateway else {"scope": "link"}
    return _set_only({"to": network, **hop, "metric": metric and int(metric)})


def _set_only(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}

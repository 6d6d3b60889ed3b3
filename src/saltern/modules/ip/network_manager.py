"""NetworkManager's keyfiles: one connection for each interface, under the interface's name."""

import os
import re
from configparser import ConfigParser, Error
from uuid import UUID, uuid5

from saltern.errors import ArgumentError, CommandError
from saltern.host.readiness import NotReadyError
from saltern.host.undo import Command
from saltern.modules.ip import effective
from saltern.modules.ip.interface import Edits, Provider, etc
from saltern.modules.ip.settings import Addressing, Interface, Route

Sections = dict[str, dict[str, str]]

_TYPES = {"eth": "ethernet", "slave": "ethernet"} | {k: k for k in ("bond", "bridge", "vlan")}
_BRIDGING = {"fd": "forward-delay", "ageing": "ageing-time", "maxage": "max-age"}
_BRIDGING |= {"hello": "hello-time"}
# Salt's, so that the connections which it made keep their identity.
_UUID_NAMESPACE = UUID("6f7a2c1e-3b4d-5e6f-8a9b-0c1d2e3f4a5b")
_ROUTE_KEY = re.compile(r"route\d+(_options)?$")
_RELOAD = Command(["nmcli", "connection", "reload"])


class NetworkManager(Provider):
    def mode_of(self, path: str) -> int | None:
        return 0o600  # it ignores a file that others can read

    def paths(self, name: str) -> list[str]:
        return [etc("NetworkManager/system-connections", f"{name}.nmconnection")]

    def interface(self, name: str) -> str:
        """Members have files of their own. A comment names them, so that a new one is a change."""
        settings = self._load(name, routes=False)
        has_members = settings.get("connection", {}).get("type") in ("bond", "bridge")
        members = self._members(name) if has_members else []
        return _dump(settings) + "".join(f"# member {member}\n" for member in members)

    def routes(self, name: str) -> str:
        return _dump(self._load(name, routes=True))

    def in_effect(self, name: str) -> object:
        parts = [effective.of_keyfile(self._load(name, routes)) for routes in (False, True)]
        return parts, self._members(name)

    def with_interface(self, interface: Interface) -> Edits:
        name = interface.name
        uuid = self._load(name, routes=False).get("connection", {}).get("uuid", "")
        edits = self._edit(name, _sections(interface, uuid), self._load(name, routes=True))
        for member in interface.members:
            if self._load(member, routes=False).get("connection", {}).get("master") != name:
                joining = {"bridge" if interface.kind == "bridge" else "master": name}
                port = Interface(member, "eth", interface.enabled, joining)
                edits |= self._edit(member, _sections(port), {})
        return edits

    def with_routes(self, name: str, routes: list[Route]) -> Edits:
        if not (settings := self._load(name, routes=False)):
            raise NotReadyError(f"{name} needs a network.managed state before it can have routes")
        added: Sections = {"ipv4": {}, "ipv6": {}}
        for route in routes:
            section = added[title := "ipv6" if route.is_ipv6 else "ipv4"]
            if settings.get(title, {}).get("method") in ("disabled", "ignore"):
                raise NotReadyError(f"{name} has no {title} for the route to {route.network}")
            hop = route.gateway or ("::" if route.is_ipv6 else "0.0.0.0") * bool(route.metric)
            fields = filter(None, [route.network, hop, route.metric])
            section[f"route{len(section) + 1}"] = ",".join(fields)
        return self._edit(name, settings, added)

    def up(self, name: str) -> list[Command]:
        return [_RELOAD, Command(["nmcli", "connection", "up", "filename", *self.paths(name)])]

    def down(self, name: str) -> list[Command]:
        return [
            Command(["nmcli", "device", "disconnect", name], may_fail=True),
            Command(["ip", "link", "set", "dev", name, "down"], may_fail=True),
        ]

    def reload(self) -> list[Command]:
        return [_RELOAD]

    def _members(self, name: str) -> list[str]:
        joining = re.compile(rf"(?m)^master={re.escape(name)}$")
        paths = [
            path for path in self.matching(*self.paths("*")) if joining.search(self.read(path))
        ]
        return [os.path.basename(path).removesuffix(".nmconnection") for path in paths]

    def _load(self, name: str, routes: bool) -> Sections:
        """Either a connection's routes, or all else but what NetworkManager adds by itself."""
        (path,) = self.paths(name)
        parser = ConfigParser(interpolation=None, delimiters="=", strict=False)
        try:
            parser.read_string(self.read(path), path)
        except Error as error:
            raise CommandError(f"Cannot read {path}: {type(error).__name__}") from None
        return {
            title: {
                key: value
                for key, value in parser.items(title)
                if bool(_ROUTE_KEY.match(key)) == routes and key != "timestamp"
            }
            for title in parser.sections()
        }

    def _edit(self, name: str, settings: Sections, routes: Sections) -> Edits:
        merged = {title: values | routes.get(title, {}) for title, values in settings.items()}
        return {self.paths(name)[0]: _dump(merged)}


def _dump(sections: Sections) -> str:
    blocks = []
    for title, values in sections.items():
        if lines := [f"{key}={value}\n" for key, value in values.items() if value]:
            blocks.append(f"[{title}]\n{''.join(lines)}")
    return "\n".join(blocks)


def _sections(interface: Interface, uuid: str = "") -> Sections:
    """With another `uuid` than it has, NetworkManager would drop the connection."""
    name, kind = interface.name, interface.kind
    controller = interface.master or interface.bridge
    hardware, autoneg = interface.take("hwaddr"), interface.flag("autoneg")
    bridging = {_BRIDGING.get(key, key): value for key, value in interface.bridging.items()}
    if kind == "bridge":  # on by default here, unlike in the kernel
        bridging["stp"] = _true_false(bridging.get("stp") == "on")
    sections = {
        "connection": {
            "id": name,
            "uuid": interface.take("uuid") or uuid or str(uuid5(_UUID_NAMESPACE, f"salt-{name}")),
            "type": _TYPES.get(kind, ""),
            "interface-name": name,
            "autoconnect": _true_false(interface.enabled),
            # Or at boot the connection that an installer made for this interface could win.
            "autoconnect-priority": "1",
            "autoconnect-slaves": "1" if kind in ("bond", "bridge") else "",
            "master": controller,
            "slave-type": controller and ("bond" if interface.master else "bridge"),
            "zone": interface.take("zone"),
        },
        "ethernet": {
            "mac-address": "" if hardware in ("auto", "none") else hardware,
            "cloned-mac-address": interface.take("macaddr"),
            "mtu": interface.mtu,
            "auto-negotiate": "" if autoneg is None else _true_false(autoneg),
            "speed": interface.number("speed"),
            "duplex": interface.take("duplex"),
        },
        "bond": interface.bonding,
        "bridge": bridging,
        "vlan": {"id": interface.vlan_id, "parent": interface.parent},
    }
    if not controller:
        sections |= _ip_sections(interface)
    interface.finish("NetworkManager", _TYPES)
    return sections


def _ip_sections(interface: Interface) -> Sections:
    ipv4 = _ip_section(interface.ipv4, [each for each in interface.dns if ":" not in each])
    ipv6 = _ip_section(interface.ipv6, [each for each in interface.dns if ":" in each])
    if interface.ipv4.method in ("dhcp", "bootp"):
        ipv4["method"] = "auto"
    if interface.ipv6.method in ("dhcp", "auto"):
        ipv6["method"] = interface.ipv6.method
    elif not interface.ipv6.addresses and interface.is_ipv6_enabled is not False:
        ipv6["method"] = "auto" if interface.is_ipv6_enabled or ipv6["dns"] else "ignore"
    if ipv4["dns"] and ipv4["method"] == "disabled":
        raise ArgumentError("With NetworkManager, 'dns' needs an address or 'proto: dhcp'")
    main = ipv6 if ipv4["method"] == "disabled" else ipv4
    main["dns-search"] = "".join(f"{domain};" for domain in interface.search)
    main["route-metric"] = interface.number("metric")
    main["never-default"] = "true" if interface.flag("defroute") is False else ""
    main["ignore-auto-dns"] = "true" if interface.flag("peerdns") is False else ""
    return {"ipv4": ipv4, "ipv6": ipv6}


def _ip_section(addressing: Addressing, dns: list[str]) -> dict[str, str]:
    return {
        "method": "manual" if addressing.addresses else "disabled",
        **{f"address{number}": each for number, each in enumerate(addressing.addresses, 1)},
        "gateway": addressing.gateway,
        "dns": "".join(f"{server};" for server in dns),
    }


def _true_false(flag: bool) -> str:
    return "true" if flag else "false"

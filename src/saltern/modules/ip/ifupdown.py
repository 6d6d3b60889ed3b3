"""Debian's /etc/network/interfaces. Comments and other interfaces' stanzas stay as they are."""

import os
import re
from glob import glob
from ipaddress import ip_interface

from saltern.host.undo import Command
from saltern.modules.ip import effective, live
from saltern.modules.ip.interface import Edits, Provider, etc
from saltern.modules.ip.settings import Addressing, Interface, Route

_KINDS = ("eth", "bond", "slave", "bridge", "vlan", "alias")
_STANZA_START = re.compile(
    r"\s*(iface|mapping|auto|allow-\S+|source|source-directory|rename|no-auto-down|no-scripts)\s"
)
_HOOKS = ("pre-up", "up", "post-up", "pre-down", "down", "post-down")
_PLAIN_OPTIONS = ("metric", "pointopoint", "broadcast", "scope", "hostname", "leasetime", "client")
_IPV6_OPTIONS = ("accept_ra", "autoconf", "privext")
_ETHTOOL_OPTIONS = {
    **{key: f"link-{key}" for key in ("speed", "duplex")},
    **{key: f"ethernet-{key}" for key in ("autoneg", "wol")},
    **{key: f"offload-{key}" for key in ("rx", "tx", "sg", "tso", "ufo", "gso", "gro", "lro")},
}
_INDENT = "    "


class Ifupdown(Provider):
    def mode_of(self, path: str) -> int | None:
        return 0o755 if os.path.basename(path).startswith("route-") else None

    def paths(self, name: str) -> list[str]:
        return [*self._files(), *_route_scripts(name).values()]

    def interface(self, name: str) -> str:
        own = [line for path in self._files() for line in _split(self.read(path), name)[1]]
        return "".join(f"{line}\n" for line in own)

    def routes(self, name: str) -> str:
        return "".join(map(self.read, _route_scripts(name).values()))

    def in_effect(self, name: str) -> object:
        adding = self.read(_route_scripts(name)["replace"])
        return effective.of_stanzas(self.interface(name)), effective.of_routes(adding)

    def with_interface(self, interface: Interface) -> Edits:
        """The new stanzas go where the first of the old ones was."""
        edits, stanzas = {}, _stanzas(interface)
        for path in self._files():
            others, own, place = _split(self.read(path), interface.name)
            if place is not None:
                others[place:place], stanzas = stanzas, []
            if own:
                edits[path] = "\n".join(others) + "\n"
        if stanzas:
            main = etc("network/interfaces")
            old = edits.get(main, self.read(main)).rstrip("\n")
            edits[main] = (f"{old}\n\n" if old else "") + "\n".join(stanzas) + "\n"
        return edits

    def with_routes(self, name: str, routes: list[Route]) -> Edits:
        edits = {}
        for verb, path in _route_scripts(name).items():
            lines = ["#!/bin/sh", f'test "${{IFACE}}" = "{name}" || exit 0']
            # ifup runs this for each stanza, and the other family's address may not be set yet.
            for route in routes:
                family = "inet6" if route.is_ipv6 else "inet"
                command = f"ip route {verb} {route.words(name)}"
                lines += [f"# {route.label}"] if route.label else []
                excuse = "true" if verb == "del" else f'test "${{ADDRFAM}}" != {family}'
                lines.append(f"{command} || {excuse}")
            edits[path] = "\n".join(lines) + "\n" if routes else ""
        return edits

    def up(self, name: str) -> list[Command]:
        # ifup does nothing while its record says "up", even if something else has cut the link.
        stale = [] if live.is_up(name) else [Command(["ifdown", name], may_fail=True)]
        return [*stale, Command(["ifup", name])]

    def down(self, name: str) -> list[Command]:
        return [Command(["ifdown", "--force", name], may_fail=True)]

    def reload(self) -> list[Command]:
        return [Command(["service", "networking", "restart"])]

    def _files(self) -> list[str]:
        files = [etc("network/interfaces")]
        for path in files:  # it grows meanwhile
            for keyword, pattern in re.findall(r"(?m)^\s*(source\S*)\s+(\S+)", self.read(path)):
                found = sorted(glob(os.path.join(os.path.dirname(path), pattern)))
                if keyword == "source-directory":
                    inside = (each for folder in found for each in sorted(glob(f"{folder}/*")))
                    found = [each for each in inside if re.search(r"/[\w-]+$", each)]
                found = [os.path.normpath(each) for each in found if os.path.isfile(each)]
                files += [each for each in found if each not in files]
        return files


def _route_scripts(name: str) -> dict[str, str]:
    file = "route-" + re.sub(r"[^\w-]", "_", name)  # run-parts skips names with other characters
    return {"replace": etc("network/if-up.d", file), "del": etc("network/if-down.d", file)}


def _split(text: str, name: str) -> tuple[list[str], list[str], int | None]:
    """A file's other lines, an interface's own, and where among the others its first stanza is."""
    others: list[str] = []
    own: list[str] = []
    place, is_inside = None, False
    for line in re.findall(r"(?m)^(?:[^#\n]*\\\n)*.*(?=\n)|^.+\Z", text):  # `\` continues a line
        words = line.split()
        if _STANZA_START.match(line):
            is_inside = words[:2] == ["iface", name]
            if words[0] in ("auto", "allow-auto", "allow-hotplug") and name in words[1:]:
                own.append(f"{words[0]} {name}")
                rest = [word for word in words if word != name]
                others += [" ".join(rest)] if rest[1:] else []
                continue
            if is_inside:
                own.append(" ".join(words))
                place = len(others) if place is None else place
                continue
        if is_inside and words and not words[0].startswith("#"):
            own.append(_INDENT + line.strip())
        else:
            others.append(line)
    return others, own, place


def _stanzas(interface: Interface) -> list[str]:
    name = interface.name
    lines = [f"auto {name}"] if interface.enabled else []
    lines += [f"allow-hotplug {name}"] if interface.flag("hotplug") else []
    ipv6_options = [(key, interface.take(key, "1", "0")) for key in _IPV6_OPTIONS]
    shared = _link_options(interface)
    has_ipv6 = interface.ipv6.method or interface.is_ipv6_enabled
    if interface.ipv4.method or not has_ipv6:
        lines += _stanza(name, "inet", interface.ipv4, "manual", shared)
        shared = []
    if has_ipv6 and (interface.ipv6.method or shared):
        lines += _stanza(name, "inet6", interface.ipv6, "auto", shared + ipv6_options)
    interface.finish("ifupdown", _KINDS)
    return lines


def _stanza(
    name: str, family: str, addressing: Addressing, usual: str, more: list[tuple[str, str]]
) -> list[str]:
    method = "manual" if addressing.method == "none" else addressing.method or usual
    further, options = addressing.addresses, []
    if method == "static":
        first, further = ip_interface(further[0]), further[1:]
        mask = first.netmask if family == "inet" else first.network.prefixlen
        options = [("address", str(first.ip)), ("netmask", str(mask))]
    options += [("gateway", addressing.gateway), *more]
    lines = [f"iface {name} {family} {method}"]
    lines += [f"{_INDENT}{key} {value}" for key, value in options if value]
    for address in further:  # a stanza has only one
        lines += [f"iface {name} {family} static", f"{_INDENT}address {address}"]
    return lines


def _link_options(interface: Interface) -> list[tuple[str, str]]:
    """What is not about one address, and so stands in the first stanza only."""
    mac = interface.take("macaddr") or interface.take("hwaddr")
    options = [("hwaddress", "" if mac in ("auto", "none") else mac)]
    options += [("vlan-raw-device", interface.parent)]
    options += [(key, interface.take(key)) for key in _PLAIN_OPTIONS]
    options += [("mtu", interface.mtu), ("bond-master", interface.master)]
    options += [("dns-nameservers", " ".join(interface.dns))]
    options += [("dns-search", " ".join(interface.search))]
    for hook in _HOOKS:
        options += [(hook, each) for each in interface.lines(f"{hook.replace('-', '_')}_cmds")]
    options += [(word, interface.take(key, "on", "off")) for key, word in _ETHTOOL_OPTIONS.items()]
    members = " ".join(interface.members) or "none"
    if interface.kind == "bond":
        bonding = interface.bonding | {"slaves": members}
        options += [(f"bond-{key}", bonding[key].replace(",", " ")) for key in sorted(bonding)]
    if interface.kind == "bridge":
        bridging = interface.bridging | {"ports": members}
        bridging |= {key: interface.number(key) for key in ("maxwait", "waitport")}
        bridging["bridgeprio"] = bridging.pop("priority", "")
        options += [(f"bridge_{key}", bridging[key]) for key in sorted(bridging)]
    return options

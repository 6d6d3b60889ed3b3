"""What stored settings do to a running interface, however they are spelled.

Each function gives a value that is only good for comparing. It leaves out comments, order, defaults
and what counts only at boot. What it does not know stays in, and so leads to a restart.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from ipaddress import ip_interface
from typing import Any

from saltern.modules.ip.settings import BOND_MODES

_IFCFG_IGNORED = ("ONBOOT", "ONPARENT", "NAME", "USERCTL", "HWADDR")
_IFCFG_DEFAULTS = {
    **dict.fromkeys(("DEFROUTE", "PEERDNS", "PEERROUTES", "NM_CONTROLLED"), "yes"),
    **dict.fromkeys(("IPV6_DEFROUTE", "IPV6_PEERDNS", "IPV6_PEERROUTES"), "yes"),
    **dict.fromkeys(("IPV4_FAILURE_FATAL", "IPV6_FAILURE_FATAL", "BROWSER_ONLY"), "no"),
    **dict.fromkeys(("BOOTPROTO", "PROXY_METHOD"), "none"),
    "TYPE": "Ethernet",
}
_IFCFG_WORDS = {"static": "none", "true": "yes", "false": "no", "yes": "yes", "no": "no"}
_HOOK_SYNONYMS = {"post-up": "up", "pre-down": "down"}
_ROUTE = re.compile(r"(?:ip route (?:add|replace) )?(\S+)((?: (?:via|dev|metric) \S+)+)( \|\|.*)?")


def of_ifcfg(text: str) -> object:
    try:
        pairs = [word.partition("=")[::2] for word in shlex.split(text, comments=True)]
    except ValueError:
        return text
    values: dict[str, Any] = {key: _IFCFG_WORDS.get(value.lower(), value) for key, value in pairs}
    values["addresses"] = [
        _address(values.pop(key), values.pop(f"PREFIX{n}", ""), values.pop(f"NETMASK{n}", ""))
        for key in sorted(values)
        if (n := key.removeprefix("IPADDR")) != key and (not n or n.isdecimal())
    ]
    bonding = (word.partition("=")[::2] for word in values.get("BONDING_OPTS", "").split())
    values["BONDING_OPTS"] = {k: _bond_mode(v) if k == "mode" else v for k, v in bonding}
    return {
        key: value
        for key, value in values.items()
        if value and key not in _IFCFG_IGNORED and value != _IFCFG_DEFAULTS.get(key)
    }


def of_stanzas(text: str) -> object:
    """An option's values keep their order, which matters for commands."""
    stanzas: list[dict[str, list[str]]] = []
    for line in text.replace("\\\n", "").splitlines():
        key, value = (*line.split(None, 1), "", "")[:2]
        if key == "iface":
            stanzas.append({})
        if stanzas and key not in ("", "auto", "allow-auto", "allow-hotplug"):
            key = _HOOK_SYNONYMS.get(key, key.replace("_", "-"))
            value = value.removeprefix("ether ") if key == "hwaddress" else value
            value = _bond_mode(value) if key == "bond-mode" else " ".join(value.split())
            stanzas[-1].setdefault(key, []).append(value)
    for stanza in stanzas:
        mask = "".join(stanza.pop("netmask", ()))
        stanza["address"] = [_address(each, mask) for each in stanza.get("address", ())]
    return sorted(stanzas, key=lambda stanza: "inet6" in stanza["iface"][0])


def of_routes(text: str) -> object:
    """For lines as `ip route` takes them, alone or in ifupdown's scripts."""
    routes: set[object] = set()
    for line in (" ".join(line.split()) for line in text.splitlines()):
        if route := _ROUTE.fullmatch(line):
            target = "0.0.0.0/0" if route[1] == "default" else _address(route[1])
            routes.add((target, *sorted(re.findall(r" (via|metric) (\S+)", route[2]))))
        elif line and not line.startswith(("#", 'test "${IFACE}"')):
            routes.add(line)
    return routes


def of_keyfile(sections: Mapping[str, Mapping[str, str]]) -> object:
    values: dict[tuple[str, str], str] = {}
    for title, section in sections.items():
        for key, value in section.items():
            if re.fullmatch(r"address(es)?\d+", key):
                value, _, gateway = value.partition(",")
                values |= {(title, "gateway"): gateway} if gateway else {}
            if value and not (title == "connection" and key.startswith(("id", "autoconnect"))):
                values[title.removeprefix("802-3-"), key] = value.rstrip(";")
    return values


def of_netplan(definitions: Iterable[Mapping[str, Any]]) -> object:
    """Merge them as netplan does: lists add up, and a later value replaces an earlier one."""
    merged: dict[str, Any] = {}
    for definition in definitions:
        _merge(merged, definition)
    routes = [*merged.pop("routes", ())]
    routes += [{"via": merged.pop(key)} for key in ("gateway4", "gateway6") if key in merged]
    is_default = (None, "default", "0.0.0.0/0", "::/0")
    merged["routes"] = {
        str(sorted((k, v) for k, v in route.items() if k != "to" or v not in is_default))
        for route in routes
    }
    merged.pop("activation-mode", None)
    return {k: v for k, v in merged.items() if v or (v is False and k not in ("dhcp4", "dhcp6"))}


def _merge(merged: dict[str, Any], more: Mapping[str, Any]) -> None:
    for key, value in more.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            _merge(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            old += [each for each in value if each not in old]
        else:
            merged[key] = value


def _address(text: str, *masks: str) -> str:
    spelled = "/".join([text, *filter(None, masks)][: 1 if "/" in text else 2])
    try:
        return str(ip_interface(spelled)) if "/" in spelled else spelled
    except ValueError:
        return spelled


def _bond_mode(text: str) -> str:
    return {str(number): mode for number, mode in enumerate(BOND_MODES)}.get(text, text)

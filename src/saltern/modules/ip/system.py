"""The settings of network.system, which belong to no one interface."""

import os
import re
from collections.abc import Callable
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.modules.ip.interface import Edits, etc
from saltern.modules.ip.settings import as_flag

Read = Callable[[str], str]

_RED_HAT_KEYS = {
    "enabled": "NETWORKING",
    "enable_ipv6": "IPV6INIT",
    "ipv6gateway": "IPV6_DEFAULTGW",
    **{key: key.upper() for key in ("networking_ipv6", "hostname", "gateway", "gatewaydev")},
    **{key: key.upper() for key in ("nisdomain", "networkdelay", "devtimeout", "nozeroconf")},
}
_FOR_APPLYING = ("apply_hostname", "require_reboot", "retain_settings")


def paths(is_red_hat: bool) -> list[str]:
    main = "sysconfig/network" if is_red_hat else "default/networking"
    return [etc(main), etc("hostname"), etc("resolv.conf")]


def show(read: Read, is_red_hat: bool) -> str:
    main, hostname, resolver = map(read, paths(is_red_hat))
    lines = [line for line in main.splitlines() if line.strip() and not line.startswith("#")]
    lines += [f"hostname {name}" for name in hostname.split()[:1]]
    lines += re.findall(r"(?m)^search\s.*", resolver)
    return "".join(f"{line}\n" for line in lines)


def edits_for(read: Read, is_red_hat: bool, settings: dict[str, Any]) -> Edits:
    """Lines that no setting speaks of are kept."""
    if unknown := settings.keys() - {*_RED_HAT_KEYS, *_FOR_APPLYING, "search"}:
        raise ArgumentError(f"network.system has no setting '{min(unknown)}'")
    main, hostname_file, resolver = paths(is_red_hat)
    text = read(main)
    keys = _RED_HAT_KEYS if is_red_hat else {"enabled": "CONFIGURE_INTERFACES"}
    for key, variable in keys.items():
        if (value := settings.get(key)) is not None:
            text = _with_line(text, f"{variable}=", _word(value, key))
    edits = {main: text}
    if hostname := hostname_to_apply(settings):
        edits[hostname_file] = f"{hostname}\n"
    if search := settings.get("search"):
        if os.path.islink(resolver):
            raise ArgumentError(f"A service writes {resolver}: give 'search' to network.managed")
        domains = " ".join(map(str, search)) if isinstance(search, list) else search
        edits[resolver] = _with_line(read(resolver), "search ", one_line(domains, "search"))
    return edits


def hostname_to_apply(settings: dict[str, Any]) -> str:
    if not as_flag(settings.get("apply_hostname", False), "apply_hostname"):
        return ""
    if not settings.get("hostname"):
        raise ArgumentError("'apply_hostname' needs 'hostname'")
    return _word(settings["hostname"], "hostname")


def _word(value: Any, key: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not re.fullmatch(r"[\w:][\w.:%-]*", str(value)):
        raise ArgumentError(f"{value!r} is not a valid {key}")
    return str(value)


def _with_line(text: str, start: str, value: str) -> str:
    pattern = re.compile(f"^{re.escape(start)}.*", re.MULTILINE)
    if pattern.search(text):
        return pattern.sub(lambda _: start + value, text)
    return "".join(f"{line}\n" for line in [*text.splitlines(), start + value])

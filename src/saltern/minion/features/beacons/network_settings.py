"""Reports changes to the settings of network interfaces."""

import json
from collections.abc import Callable
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.tools import run_tool
from saltern.modules.beacons.loading import Beacon, EventData, mapping, pattern
from saltern.registry import Context

Link = dict[str, Any]  # as `ip` describes one

_SAME_NAME = (
    *("address", "broadcast", "group", "ifname", "linkmode", "mtu", "num_rx_queues"),
    *("num_tx_queues", "operstate", "promiscuity", "qdisc", "txqlen"),
)
_DERIVED: dict[str, Callable[[Link], Any]] = {
    "carrier": lambda link: int("LOWER_UP" in link["flags"]),
    "index": lambda link: link["ifindex"],
    "ipaddr": lambda link: [[each["local"], each["prefixlen"]] for each in link["addr_info"]],
    "kind": lambda link: link.get("linkinfo", {}).get("info_kind"),
}


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._coalesce = bool(options.get("coalesce"))
        self._rules = {}
        for name, wanted in mapping("interfaces", options.get("interfaces")).items():
            if mapping(name, wanted).keys() - {*_SAME_NAME, *_DERIVED}:
                known = ", ".join(sorted([*_SAME_NAME, *_DERIVED]))
                raise ArgumentError(f"The settings that can be watched are {known}")
            values = {
                key: mapping(key, how).get("onvalue") if how else None
                for key, how in wanted.items()
            }
            self._rules[str(name)] = pattern(name), values
        self._known: dict[str, Link] | None = None

    def poll(self) -> list[EventData]:
        links = json.loads(run_tool("ip", "-details", "-json", "address").stdout)
        known, self._known = self._known, {link["ifname"]: _settings(link) for link in links}
        changes: dict[str, Link] = {}
        for name, now in self._known.items() if known is not None else ():
            before = (known or {}).get(name, {})
            for key, value in self._wanted_of(name, self._known).items():
                if now[key] != before.get(key) and value in (None, now[key]):
                    changes.setdefault(name, {})[key] = now[key]
        if self._coalesce:
            return [{"tag": "result", "changes": changes}] if changes else []
        return [{"tag": name, "interface": name, "change": each} for name, each in changes.items()]

    def _wanted_of(self, name: str, present: dict[str, Link]) -> dict[str, Any]:
        """A rule's name is a regular expression, unless an interface has just that name."""
        wanted: dict[str, Any] = {}
        for written, (regex, values) in self._rules.items():
            if written == name or (written not in present and regex.search(name)):
                wanted |= values
        return wanted


def _settings(link: Link) -> Link:
    return {key: link.get(key) for key in _SAME_NAME} | {k: of(link) for k, of in _DERIVED.items()}

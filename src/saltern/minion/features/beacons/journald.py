"""Reports the new entries of systemd's journal that have given fields."""

import json
import re
import time
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.tools import run_tool
from saltern.modules.beacons.loading import Beacon, EventData, mapping
from saltern.registry import Context

_NUMBERS = ("PRIORITY", "SYSLOG_FACILITY", "SYSLOG_PID", "CODE_LINE", "_PID", "_UID", "_GID")


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._services = {
            str(name): [f"{field}={value}" for field, value in mapping(name, fields).items()]
            for name, fields in mapping("services", options.get("services")).items()
        }
        if not all(re.match(r"[A-Z0-9_]+=", m) for each in self._services.values() for m in each):
            raise ArgumentError("The journal's fields are in capitals, such as SYSLOG_IDENTIFIER")
        self._positions: dict[str, str] = {}

    def poll(self) -> list[EventData]:
        if not self._positions:
            self.discard_events()
        # Read for all before moving any, so that an error loses no entry.
        found = {name: self._read(name) for name in self._services}
        for name, entries in found.items():
            if entries:
                self._positions[name] = f"--after-cursor={entries[-1]['__CURSOR']}"
        return [_event(entry, name) for name, entries in found.items() for entry in entries]

    def discard_events(self) -> None:
        self._positions = dict.fromkeys(self._services, f"--since=@{time.time():.6f}")

    def _read(self, name: str) -> list[dict[str, Any]]:
        words = ["--quiet", "--output=json", self._positions[name], *self._services[name]]
        lines = run_tool("journalctl", *words).stdout.split("\n")
        return list(map(json.loads, filter(None, lines)))


def _event(entry: dict[str, Any], name: str) -> EventData:
    numbers = {key: int(entry[key]) for key in _NUMBERS if str(entry.get(key)).isdecimal()}
    return entry | numbers | {"tag": name}

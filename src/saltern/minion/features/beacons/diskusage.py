"""Reports each mount point that a pattern matches while it is at least as full as its limit."""

import contextlib
from typing import Any

import psutil

from saltern.errors import ArgumentError
from saltern.modules.beacons.loading import Beacon, EventData, number, pattern
from saltern.registry import Context


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[Any, Any]) -> None:
        self._only_changes = bool(options.pop("onchangeonly", False))
        if not options:
            raise ArgumentError("It needs a mount point and a limit, such as '/: 90%'")
        self._limits = [(pattern(k), number(k, v)) for k, v in options.items()]
        self._full: dict[str, float] = {}

    def poll(self) -> list[EventData]:
        known, self._full = self._full if self._only_changes else {}, {}
        for mount in {partition.mountpoint for partition in psutil.disk_partitions(all=True)}:
            if limits := [limit for regex, limit in self._limits if regex.fullmatch(mount)]:
                with contextlib.suppress(OSError):  # unmounted since, or not readable
                    if (usage := psutil.disk_usage(mount).percent) >= min(limits):
                        self._full[mount] = usage
        return [
            {"diskusage": usage, "mount": mount}
            for mount, usage in sorted(self._full.items())
            if mount not in known
        ]

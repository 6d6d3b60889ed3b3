"""Reports the load averages while one is outside its range, or as it leaves it."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.beacons.loading import Beacon, EventData, mapping, number
from saltern.registry import Context

_PERIODS = ("1m", "5m", "15m")


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._ranges: dict[str, list[float]] = {}
        for period, ends in mapping("averages", options.get("averages")).items():
            if period not in _PERIODS or not isinstance(ends, list) or len(ends) != 2:
                raise ArgumentError("'averages' takes 1m, 5m and 15m, each as [lowest, highest]")
            self._ranges[period] = [number(period, end) for end in ends]
        self._only_changes = bool(options.get("onchangeonly"))
        self._at_start = bool(options.get("emitatstartup", True))
        self._outside: set[tuple[str, bool]] | None = None

    def poll(self) -> list[EventData]:
        return self.events_for(dict(zip(_PERIODS, os.getloadavg(), strict=True)))

    def events_for(self, averages: dict[str, float]) -> list[EventData]:
        outside = {
            (period, averages[period] > highest)
            for period, (lowest, highest) in self._ranges.items()
            if not lowest <= averages[period] <= highest
        }
        known, self._outside = self._outside, outside
        if known is None:
            known = set() if self._at_start else outside
        return [averages] if (outside - known if self._only_changes else outside) else []

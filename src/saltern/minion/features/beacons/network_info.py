"""Reports an interface's counters while one equals its limit, or is greater."""

import operator
from typing import Any

import psutil

from saltern.errors import ArgumentError
from saltern.modules.beacons.loading import Beacon, EventData, mapping, number
from saltern.registry import Context

_TESTS = {"equal": operator.eq, "greater": operator.gt}
_COUNTERS = (
    *("bytes_sent", "bytes_recv", "packets_sent", "packets_recv"),
    *("errin", "errout", "dropin", "dropout"),
)


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._rules = {}
        for name, given in mapping("interfaces", options.get("interfaces")).items():
            limits = dict(mapping(name, given))
            if not (test := _TESTS.get(str(limits.pop("type", "equal")))):
                raise ArgumentError("'type' must be equal or greater")
            if not limits or limits.keys() - _COUNTERS:
                raise ArgumentError(f"'{name}' takes limits for {', '.join(_COUNTERS)}")
            self._rules[name] = test, {key: number(key, limit) for key, limit in limits.items()}

    def poll(self) -> list[EventData]:
        found = {name: c._asdict() for name, c in psutil.net_io_counters(pernic=True).items()}
        return [
            {"interface": name, "network_info": found[name]}
            for name, (test, limits) in self._rules.items()
            if name in found and any(test(found[name][key], limits[key]) for key in limits)
        ]

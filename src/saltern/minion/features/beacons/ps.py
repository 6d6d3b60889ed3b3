"""Reports the processes that are running, or stopped, as the config asks."""

from typing import Any

import psutil

from saltern.errors import ArgumentError
from saltern.modules.beacons.loading import Beacon, EventData, mapping
from saltern.registry import Context


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._wanted = mapping("processes", options.get("processes"))
        if any(state not in ("running", "stopped") for state in self._wanted.values()):
            raise ArgumentError("Each of 'processes' must be running or stopped")

    def poll(self) -> list[EventData]:
        names = {process.info["name"] for process in psutil.process_iter(["name"])}
        return [
            {name: state.capitalize()}
            for name, state in self._wanted.items()
            if (str(name) in names) == (state == "running")
        ]

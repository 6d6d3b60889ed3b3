"""Reports the share of memory in use while it is at `percent` or more."""

from typing import Any

import psutil

from saltern.modules.beacons.loading import Beacon, EventData, number
from saltern.registry import Context


class Watch(Beacon):
    key = "memusage"

    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._limit = number("percent", options.get("percent"))
        self._only_changes, self._was_over = bool(options.get("onchangeonly")), False

    def usage(self) -> float:
        return psutil.virtual_memory().percent

    def poll(self) -> list[EventData]:
        usage = self.usage()
        is_repeat, self._was_over = self._only_changes and self._was_over, usage >= self._limit
        return [{self.key: usage}] if self._was_over and not is_repeat else []

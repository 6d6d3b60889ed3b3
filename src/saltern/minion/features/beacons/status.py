"""Reports what `status.*` functions give."""

from datetime import UTC, datetime
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.modules.beacons.loading import Beacon, EventData
from saltern.registry import Context

_USUAL = dict.fromkeys(("loadavg", "cpustats", "meminfo", "vmstats", "time"), "all")


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._ctx, self._wanted = ctx, options or _USUAL
        for name in self._wanted:
            ctx.function(f"status.{name}")

    def poll(self) -> list[EventData]:
        data = {name: self._read(name, as_list(parts)) for name, parts in self._wanted.items()}
        return [{"tag": datetime.now(UTC).replace(tzinfo=None).isoformat(), "data": data}]

    def _read(self, name: str, parts: list[Any]) -> Any:
        value = self._ctx.call(f"status.{name}")
        if "all" in parts:
            return value
        try:
            return {part: value[part if isinstance(value, dict) else int(part)] for part in parts}
        except (LookupError, TypeError, ValueError):
            raise ArgumentError(f"status.{name} does not give all of {parts}") from None

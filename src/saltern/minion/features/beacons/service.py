"""Reports whether services are running."""

import os
import time
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.beacons.loading import Beacon, EventData, mapping, number
from saltern.registry import Context


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._ctx = ctx
        services = mapping("services", options.get("services"))
        self._services = [Service(str(name), each or {}) for name, each in services.items()]

    def poll(self) -> list[EventData]:
        # Ask for all before recording any, so that an error loses no change.
        states = [bool(self._ctx.call("service.status", each.name)) for each in self._services]
        return [
            service.event(running)
            for service, running in zip(self._services, states, strict=True)
            if service.should_report(running, time.monotonic())
        ]


class Service:
    def __init__(self, name: str, options: Any) -> None:
        if not isinstance(options, dict):
            raise ArgumentError(f"The options of the service '{name}' must be a mapping")
        self.name, self._options = name, options
        self._delay = number("delay", options.get("delay") or 0)
        self._running: bool | None = None
        self._report_at: float | None = None

    def should_report(self, running: bool, now: float) -> bool:
        options = self._options
        is_wanted = options.get("is_running_state") in (None, running)
        if not options.get("onchangeonly"):
            return is_wanted
        before, self._running = self._running, running
        if running != before and (before is not None or options.get("emitatstartup", True)):
            self._report_at = now + self._delay
        if self._report_at is None or now < self._report_at:
            return False
        self._report_at = None
        return is_wanted

    def event(self, running: bool) -> EventData:
        status = {"running": running}
        if not running and (pid_file := self._options.get("uncleanshutdown")):
            status["uncleanshutdown"] = os.path.exists(str(pid_file))
        return {self.name: status, "service_name": self.name, "tag": self.name}

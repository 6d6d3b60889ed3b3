"""Reports that a package has been installed or removed, or has an upgrade."""

from typing import Any

from saltern.modules.beacons.loading import Beacon, EventData, items
from saltern.registry import Context


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._ctx, self._names = ctx, list(map(str, items("pkgs", options.get("pkgs"))))
        self._refresh = bool(options.get("refresh"))
        self._known: dict[str, str] = {}

    def poll(self) -> list[EventData]:
        self._ctx.forget_module("pkg")
        if self._refresh:
            self._ctx.call("pkg.refresh_db")
        found = list(map(self._look_at, self._names))
        known, self._known = self._known, {each["pkg"]: each["status"] for each in found}
        return [each for each in found if known.get(each["pkg"]) not in (None, each["status"])]

    def _look_at(self, name: str) -> EventData:
        installed = self._ctx.call("pkg.version", name)
        newer = installed and self._ctx.call("pkg.latest_version", name, refresh=False)
        status = "upgrade" if newer else "installed" if installed else "not-installed"
        return {"pkg": name, "version": newer or installed or None, "status": status}

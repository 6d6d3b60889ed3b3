"""Reports changes in folders, in the words of Salt's beacon of this name."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.minion.features.beacons import inotify
from saltern.modules.beacons.loading import EventData, mapping
from saltern.registry import Context

_FLAGS = {
    "create": ["create"],
    "delete": ["delete"],
    "modify": ["modify", "attrib"],
    "move": ["moved_from"],
}
_CHANGES = {
    "IN_CREATE": "created",
    "IN_DELETE": "deleted",
    "IN_MODIFY": "modified",
    "IN_ATTRIB": "modified",
    "IN_MOVED_FROM": "moved",
}


class Watch(inotify.Watch):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        files = {}
        for path, own in mapping("directories", options.get("directories")).items():
            masks = as_list(mapping(path, own).get("mask") if own else None) or list(_FLAGS)
            if any(str(mask) not in _FLAGS for mask in masks):
                raise ArgumentError(f"'mask' takes {', '.join(_FLAGS)}")
            files[path] = {"mask": [flag for mask in masks for flag in _FLAGS[mask]]}
        super().__init__(ctx, {"files": files})

    def poll(self) -> list[EventData]:
        return [
            {"tag": "watchdog", "path": event["path"], "change": _CHANGES[flag]}
            for event in super().poll()
            for flag in event["change"].split("|")
            if flag in _CHANGES
        ]

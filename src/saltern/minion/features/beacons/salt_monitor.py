"""Reports what execution functions give, unless it is false or empty."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.messages.beacons import options_of
from saltern.modules.beacons.loading import Beacon, EventData, items
from saltern.registry import Context


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        given = options.get("salt_fun")
        self._ctx, self._reports_all = ctx, isinstance(given, str)
        self._calls = list(map(_call, [given] if self._reports_all else items("salt_fun", given)))
        for name, _, _ in self._calls:
            ctx.function(name)

    def poll(self) -> list[EventData]:
        events = []
        for name, args, kwargs in self._calls:
            self._ctx.forget_module(name.partition(".")[0])
            if (value := self._ctx.call(name, *args, **kwargs)) or self._reports_all:
                given = {key: each for key, each in (("args", args), ("kwargs", kwargs)) if each}
                self._ctx.secrets.add_named([kwargs, value])
                events.append(self._ctx.secrets.redact({"salt_fun": name, "ret": value} | given))
        return events


def _call(entry: Any) -> tuple[str, list[Any], dict[str, Any]]:
    if isinstance(entry, str):
        return entry, [], {}
    if isinstance(entry, dict) and len(entry) == 1:
        ((name, how),) = entry.items()
        is_known = isinstance(how, dict) and how.keys() <= {"args", "kwargs"}
        if is_known and isinstance(args := how.get("args", []), list):
            return str(name), args, options_of(how.get("kwargs", []))
    raise ArgumentError("Each of 'salt_fun' must be a name, with any 'args' and 'kwargs' below it")

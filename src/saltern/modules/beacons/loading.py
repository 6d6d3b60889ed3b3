"""From a beacon's name and config to something that can be polled."""

import contextlib
import math
import re
from importlib import import_module
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.dialect.patterns import Pattern
from saltern.errors import ArgumentError, UnknownFunctionError, did_you_mean
from saltern.messages.beacons import SWITCH, options_of
from saltern.registry import Context

# Each is a module of this package with a `Watch`, found by name as the registry finds runners.
_HOME = "saltern.minion.features.beacons"
BUILT_IN = (
    *("cert_info", "diskusage", "inotify", "journald", "load", "log", "memusage", "network_info"),
    *("network_settings", "pkg", "ps", "salt_monitor", "service", "status", "swapusage"),
    "watchdog",
)
_COMMON_OPTIONS = (SWITCH, "interval", "disable_during_state_run", "run_once", "beacon_module")

EventData = dict[Any, Any]  # an event's data; its `tag`, if it has one, ends the event's tag


class Beacon:
    """Making one checks its config, and must touch nothing. Faults are SalternErrors."""

    def poll(self) -> list[EventData]:
        raise NotImplementedError

    def discard_events(self) -> None:
        """A state run is under way, and what it does must not be reported."""

    def close(self) -> None:
        pass


class UserBeacon(Beacon):
    def __init__(self, ctx: Context, module: str, name: str, config: list[Any]) -> None:
        self._ctx, self._module = ctx, module
        verdict = self._call("validate", config)
        valid, reason = verdict if isinstance(verdict, tuple | list) else (verdict, "")
        if verdict is not None and not valid:
            raise ArgumentError(str(reason or "Its validate function refuses the config"))
        self._config = [*config, {"_beacon_name": name}]

    def poll(self) -> list[EventData]:
        found = self._call("beacon", self._config) or []
        if not isinstance(found, list | tuple) or not all(isinstance(f, dict) for f in found):
            raise ArgumentError(f"It must return a list of dicts, not {found!r:.100}")
        return list(found)

    def close(self) -> None:
        self._call("close", self._config)

    discard_events = close

    def _call(self, name: str, config: list[Any]) -> Any:
        function = self._ctx.find(f"{self._module}.{name}", "beacons")
        return function.call(self._ctx, [copy_data(config)], {}) if function else None


def open_beacon(ctx: Context, name: str, config: Any) -> Beacon:
    parts = [config] if isinstance(config, dict) else config
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise ArgumentError(f"The config of the beacon '{name}' must be a list of mappings")
    options = options_of(parts)
    number("interval", options.get("interval") or 0)
    module = str(options.get("beacon_module") or name)
    own = [{k: v for k, v in part.items() if k not in _COMMON_OPTIONS} for part in parts]
    if module in ctx.config.disable_beacons:
        raise UnknownFunctionError(f'Beacon "{module}" is not available: the config disables it.')
    if _is_users(ctx, module):
        return UserBeacon(ctx, module, name, [part for part in own if part])
    if module not in BUILT_IN:
        hint = did_you_mean(module, BUILT_IN) or " Run saltutil.sync_beacons if it is your own."
        raise UnknownFunctionError(f'Beacon "{module}" is not available.{hint}')
    beacon: Beacon = import_module(f"{_HOME}.{module}").Watch(ctx, options_of(own))
    return beacon


def available(ctx: Context) -> list[str]:
    users = (name.partition(".") for name in ctx.extensions.names("beacons"))
    names = {*BUILT_IN, *(module for module, _, function in users if function == "beacon")}
    return sorted(names.difference(ctx.config.disable_beacons))


def number(option: str, value: Any) -> float:
    """A number that is not negative, with or without a percent sign."""
    with contextlib.suppress(ValueError):
        if 0 <= (found := float(str(value).removesuffix("%"))) < math.inf:
            return found
    raise ArgumentError(f"'{option}' must be a number of 0 or more, not {value!r:.100}")


def mapping(option: str, value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict) or not value:
        raise ArgumentError(f"'{option}' is required, and must be a mapping")
    return value


def items(option: str, value: Any) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise ArgumentError(f"'{option}' is required, and must be a list")
    return value


def pattern(text: Any) -> Pattern:
    if not text:
        raise ArgumentError("A regular expression is missing")
    try:
        return Pattern(str(text))
    except re.error as error:
        raise ArgumentError(f"'{text}' is a bad regular expression: {error}") from None


def _is_users(ctx: Context, module: str) -> bool:
    if module in BUILT_IN:  # which stays in place if a user's declines to load
        return ctx.find(f"{module}.beacon", "beacons") is not None
    return ctx.extensions.find("beacons", f"{module}.beacon") is not None

"""From a schedule as users write it, in config, pillar or `schedule.add`, to a checked one."""

from collections.abc import Callable, Mapping
from datetime import UTC
from typing import Any, TypeVar

from msgspec import Struct

from saltern.dialect.values import as_list, as_names, as_seconds
from saltern.errors import ArgumentError, did_you_mean
from saltern.schedule.moments import Moment, Window, parse_moment
from saltern.schedule.rules import At, Every, Rule, parse_cron

T = TypeVar("T")

DEFAULT_TIME_LIMIT = 6 * 3600

_ISO_LAYOUT = "%Y-%m-%dT%H:%M:%S"
_LONGEST = 100 * 366 * 86_400
_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
_ALIASES = {"func": "function", "fun": "function", "job_args": "args", "job_kwargs": "kwargs"}
_TIMING_KEYS = (*_UNITS, "when", "cron", "once", "once_fmt")
# Keys that Salt saves with a schedule, or that are meant for the function that adds it.
_BOOKKEEPING = ("name", "persist", "offline", "run", "saved")
# In a set of schedules, these names hold what applies to all.
SHARED_KEYS = ("enabled", "splay", "skip_during_range")


class Schedule(Struct, frozen=True, kw_only=True):
    name: str
    function: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}

    rule: Rule
    enabled: bool = True
    splay: tuple[float, float] = (0, 0)
    run_on_start: bool = False
    catch_up: bool = False
    run_explicit: tuple[Moment, ...] = ()

    after: Moment | None = None
    until: Moment | None = None
    range: Window | None = None
    range_inverted: bool = False
    skip_during_range: Window | None = None
    run_after_skip_range: bool = False
    skip_explicit: tuple[Moment, ...] = ()
    maxrunning: int = 1

    time_limit: float = DEFAULT_TIME_LIMIT  # seconds; 0 for none
    allow_stale_pillar: bool = False
    return_job: bool = True
    jid_include: bool = True
    returner: tuple[str, ...] = ()
    return_config: str = ""
    return_kwargs: dict[str, Any] = {}
    metadata: dict[str, Any] = {}


def parse_schedule(name: str, mapping: Any, whens: Mapping[str, Any] | None = None) -> Schedule:
    """Check one schedule. `whens` holds the named times of pillar's and grains' `whens`."""
    try:
        return _parse(name, _own_keys(mapping), whens or {})
    except ArgumentError as error:
        raise ArgumentError(f"Schedule '{name}': {error}") from None


def parse_schedules(
    section: Mapping[str, Any], whens: Mapping[str, Any] | None = None
) -> tuple[list[Schedule], dict[str, str]]:
    """Check a whole `schedule:` section. Returns the good ones, and by name what ails the rest."""
    shared = {key: section[key] for key in SHARED_KEYS if section.get(key) is not None}
    schedules, problems = [], {}
    for name, mapping in section.items():
        if name in SHARED_KEYS:
            continue
        if isinstance(mapping, Mapping):
            mapping = shared | {key: value for key, value in mapping.items() if value is not None}
            if shared.get("enabled") is False:
                mapping["enabled"] = False
        try:
            schedules.append(parse_schedule(str(name), mapping, whens))
        except ArgumentError as error:
            problems[str(name)] = str(error)
    return schedules, problems


def _own_keys(mapping: Any) -> dict[str, Any]:
    if not isinstance(mapping, Mapping):
        raise ArgumentError(f"it must be a mapping, not {mapping!r:.100}")
    known = {"function", *_READERS, *_TIMING_KEYS}
    given: dict[str, Any] = {}
    for written, value in mapping.items():
        key = _ALIASES.get(written, str(written))
        if key.startswith("_") or key in _BOOKKEEPING:
            continue
        if key not in known:
            raise ArgumentError(f"there is no key '{key}'.{did_you_mean(key, {*known, *_ALIASES})}")
        if value is not None and given.setdefault(key, value) != value:
            raise ArgumentError(f"'{key}' is given twice, under different names")
    return given


def _parse(name: str, given: dict[str, Any], whens: Mapping[str, Any]) -> Schedule:
    if not (function := given.get("function")) or not isinstance(function, str):
        raise ArgumentError("it needs the name of a 'function'")
    rule = _rule(given, whens)
    fields = {key: _read(given, key, reader) for key, reader in _READERS.items() if key in given}
    fields.setdefault("run_on_start", isinstance(rule, Every))
    if rule == At(()) and not (fields["run_on_start"] or fields.get("run_explicit")):
        raise ArgumentError("it needs 'when', 'cron', 'once', or an interval such as 'minutes'")
    if "range" in given:
        fields["range_inverted"] = _read(given, "range", lambda it: _flag(it.get("invert", False)))
    return Schedule(name=name, function=function, rule=rule, **fields)


def _rule(given: dict[str, Any], whens: Mapping[str, Any]) -> Rule:
    spans = {unit: _read(given, unit, _amount) * _UNITS[unit] for unit in _UNITS if unit in given}
    chosen: list[str] = [key for key in ("when", "cron", "once") if key in given]
    chosen += [unit for unit, seconds in spans.items() if seconds][:1]
    if len(chosen) > 1:
        raise ArgumentError(f"'{chosen[0]}' and '{chosen[1]}' cannot be used together")
    if "cron" in given:
        return _read(given, "cron", parse_cron)
    if "once" in given:
        return At((_read(given, "once", lambda it: _once(it, given.get("once_fmt"))),))
    if "when" in given:
        return _read(given, "when", lambda it: _when(it, whens))
    if spans and not 1 <= sum(spans.values()) <= _LONGEST:
        raise ArgumentError("the interval must be between a second and a century")
    return Every(sum(spans.values())) if spans else At(())


def _read(given: dict[str, Any], key: str, reader: Callable[[Any], T]) -> T:
    try:
        return reader(given[key])
    except ArgumentError as error:
        raise ArgumentError(f"{key}: {error}") from None


def _expected(what: str, value: Any) -> ArgumentError:
    return ArgumentError(f"expected {what}, got {value!r:.100}")


def _when(value: Any, whens: Mapping[str, Any]) -> At:
    times = (whens.get(each, each) if isinstance(each, str) else each for each in as_list(value))
    return At(tuple(map(parse_moment, times)))


def _once(value: Any, layout: Any) -> Moment:
    moment = parse_moment(value, layout and str(layout))
    if moment.recurs:
        raise _expected("a full date and time, like '2030-01-31T17:00:00'", value)
    return moment


def _explicit(value: Any) -> tuple[Moment, ...]:
    return tuple(
        _once(each.get("time"), each.get("time_fmt", _ISO_LAYOUT))
        if isinstance(each, Mapping)
        else _once(each, None)
        for each in as_list(value)
    )


def _ends(value: Any, optional: tuple[str, ...] = ()) -> tuple[Any, Any]:
    if not isinstance(value, Mapping) or value.keys() - optional != {"start", "end"}:
        raise _expected("a mapping with 'start' and 'end'", value)
    return value["start"], value["end"]


def _window(value: Any, optional: tuple[str, ...] = ()) -> Window:
    start, end = map(parse_moment, _ends(value, optional))
    if start.recurs != end.recurs:
        raise ArgumentError("give a full date for both 'start' and 'end', or for neither")
    if start == end or (not start.recurs and end.after(start.seen_from(0, UTC), UTC) is None):
        raise ArgumentError("'end' must come after 'start'")
    return Window(start, end)


def _splay(value: Any) -> tuple[float, float]:
    if not isinstance(value, Mapping):
        longest = 0 if value is False else _amount(value)
        return min(1, longest), longest
    start, end = map(_amount, _ends(value))
    if end < start:
        raise ArgumentError("'end' must not be less than 'start'")
    return start, end


def _amount(value: Any) -> float:
    try:
        if not isinstance(value, bool) and 0 <= float(value) <= _LONGEST:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise _expected("a number, from 0 up", value)


def _count(value: Any) -> int:
    if not str(value).isdecimal() or int(value) < 1:
        raise _expected("a whole number, from 1 up", value)
    return int(value)


def _duration(value: Any) -> float:
    try:
        return _amount(as_seconds(value))
    except ValueError as error:
        raise _expected(str(error), value) from None


def _flag(value: Any) -> bool:
    if (word := str(value).lower()) not in ("true", "false", "1", "0"):
        raise _expected("True or False", value)
    return word in ("true", "1")


def _names(value: Any) -> tuple[str, ...]:
    if not all(isinstance(each, str) for each in as_list(value)):
        raise _expected("a name or a list of names", value)
    return tuple(name for each in as_list(value) for name in as_names(each))


def _keywords(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _expected("a mapping", value)
    return {str(key): each for key, each in value.items()}


_READERS: dict[str, Callable[[Any], Any]] = {
    "args": as_list,
    "kwargs": _keywords,
    "enabled": _flag,
    "splay": _splay,
    "run_on_start": _flag,
    "catch_up": _flag,
    "run_explicit": _explicit,
    "after": parse_moment,
    "until": parse_moment,
    "range": lambda value: _window(value, optional=("invert",)),
    "skip_during_range": _window,
    "run_after_skip_range": _flag,
    "skip_explicit": _explicit,
    "maxrunning": _count,
    "time_limit": _duration,
    "allow_stale_pillar": _flag,
    "return_job": _flag,
    "jid_include": _flag,
    "returner": _names,
    "return_config": str,
    "return_kwargs": _keywords,
    "metadata": _keywords,
}

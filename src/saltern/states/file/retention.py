"""file.retention_schedule."""

from collections.abc import Callable, Mapping
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from saltern.errors import ArgumentError, StateError
from saltern.host import paths
from saltern.ops import Found, Remove
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath

_PERIODS: dict[str, Callable[[datetime], object]] = {
    "most_recent": lambda moment: moment,
    "first_of_hour": lambda moment: (moment.date(), moment.hour),
    "first_of_day": lambda moment: moment.date(),
    "first_of_week": lambda moment: moment.isocalendar()[:2],
    "first_of_month": lambda moment: (moment.year, moment.month),
    "first_of_year": lambda moment: moment.year,
}


@state("file.retention_schedule")
def retention_schedule(
    ctx: ReadContext,
    name: AbsolutePath,
    retain: Any,
    strptime_format: str | None = None,
    timezone: str | None = None,
) -> Plan:
    """Thin out a folder of backups: remove each entry that no rule in `retain` keeps.

    The rules are `most_recent` and `first_of_hour`, `_day`, `_week`, `_month` and `_year`, each
    with a count or `all`. As in Salt, `first_of_week` keeps one more than its count. An entry's
    time is its mtime or, with `strptime_format`, in its name; a name that does not fit is kept.
    An mtime is read in `timezone`, such as `Europe/Oslo`, or else in the host's.

    Example:
        /var/backups/db:
          file.retention_schedule:
            - retain: {most_recent: 5, first_of_month: 12, first_of_year: all}
            - strptime_format: db-%Y%m%d.sql.gz
    """
    counts = _counts(retain)
    if not ctx.host.is_folder(name):
        raise StateError(f"{name} does not exist or is not a directory.")
    entries = {paths.basename(found.path): found for found in ctx.host.walk(name, max_depth=1)}
    zone = _zone(timezone)
    dated = {key: _time_of(found, strptime_format, zone) for key, found in entries.items()}
    times = {key: when for key, when in dated.items() if when}
    kept = retained(times, counts)
    surplus = sorted(times.keys() - kept, reverse=True)
    summary = f"{len(surplus)} backups were removed from {name}."
    if not surplus:
        return Plan(comment=summary)
    changes = {
        "retained": sorted(kept, reverse=True),
        "deleted": surplus,
        "ignored": sorted({".", "..", *entries} - times.keys(), reverse=True),
    }
    removed = (entries[entry].unmodified() for entry in surplus)
    steps = [Step(op=Remove(found.path, recursive=True), expect=found) for found in removed]
    predicted = Change(f"{len(surplus)} backups would have been removed from {name}.", changes)
    return Plan([*steps, Step(predicted=predicted, done=Change(summary, changes))])


def retained(times: Mapping[str, datetime], counts: Mapping[str, int | None]) -> set[str]:
    """For each rule, the first entry of each of its latest periods that have one."""
    kept: set[str] = set()
    newest_first = sorted(times, key=lambda entry: (times[entry], entry), reverse=True)
    for rule, count in counts.items():
        firsts = {_PERIODS[rule](times[entry]): entry for entry in newest_first}
        spare = rule == "first_of_week"
        kept.update(list(firsts.values())[: None if count is None else count + spare])
    return kept


def _counts(retain: Any) -> dict[str, int | None]:
    if not isinstance(retain, dict) or not retain or retain.keys() - _PERIODS.keys():
        raise ArgumentError(f"'retain' must give counts for some of {', '.join(_PERIODS)}")
    for rule, count in retain.items():
        if count != "all" and not str(count).isdecimal():
            raise ArgumentError(f"'{rule}' must be a count or 'all', not {count!r}")
    return {rule: None if count == "all" else int(count) for rule, count in retain.items()}


def _zone(name: str | None) -> tzinfo | None:
    if name in (None, "None"):  # YAML reads the None of Salt's example as text
        return None
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ArgumentError(f"'timezone' must name a time zone, not {name!r}") from None


def _time_of(found: Found, pattern: str | None, zone: tzinfo | None) -> datetime | None:
    if not pattern:
        return datetime.fromtimestamp(found.mtime, zone)
    try:
        return datetime.strptime(paths.basename(found.path), pattern)
    except ValueError:
        return None

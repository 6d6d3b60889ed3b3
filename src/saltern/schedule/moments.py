"""Times as operators write them: `5:00pm`, `Monday 17:00`, `2027-03-01 04:00`."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError

_LONGEST_GAP = 8 * 366  # days, from one 29 February to the next


class Moment(Struct, frozen=True):
    """A time of day, on every date that fits the fields that are given.

    It comes once on each such date. If daylight saving repeats it, the first counts; if daylight
    saving skips it, it comes as much later as the clocks moved.
    """

    clock: time
    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None

    @property
    def recurs(self) -> bool:
        return self.year is None

    def after(self, instant: float, zone: tzinfo) -> float | None:
        """Its first occurrence later than `instant`."""
        return next((at for at in self._occurrences(instant, zone, -1, 1) if at > instant), None)

    def latest(self, instant: float, zone: tzinfo) -> float | None:
        """Its last occurrence up to and including `instant`."""
        return next((at for at in self._occurrences(instant, zone, 0, -1) if at <= instant), None)

    def seen_from(self, instant: float, zone: tzinfo) -> float:
        """What the text means on the day of `instant`: its date, or else today if that fits."""
        return next(self._occurrences(instant, zone, 0, 1))

    def _occurrences(self, instant: float, zone: tzinfo, first: int, step: int) -> Iterator[float]:
        zone = self.clock.tzinfo or zone
        if self.year and self.month and self.day:
            days: Iterator[date] = iter([date(self.year, self.month, self.day)])
        else:
            today = datetime.fromtimestamp(instant, zone).date()
            days = (today + timedelta(n) for n in range(first, step * _LONGEST_GAP, step))
        for day in filter(self._fits, days):
            yield datetime.combine(day, self.clock, zone).timestamp()

    def _fits(self, day: date) -> bool:
        return (
            self.month in (None, day.month)
            and self.day in (None, day.day)
            and self.weekday in (None, day.weekday())
        )


class Window(Struct, frozen=True):
    """From each `start` to the next `end`, which may be after midnight."""

    start: Moment
    end: Moment

    def around(self, instant: float, zone: tzinfo) -> tuple[float, float] | None:
        """The start and end of the stretch that includes `instant`, if one does."""
        start = self.start.latest(instant, zone)
        end = None if start is None else self.end.after(start, zone)
        return None if start is None or end is None or end < instant else (start, end)


def parse_moment(value: Any, layout: str | None = None) -> Moment:
    """Read a time, loosely or by a `strptime` layout."""
    if isinstance(value, datetime):
        return _dated(value)
    if type(value) is int and 60 <= value <= 86_400 and not layout:
        raise ArgumentError(_explain_number(value))
    if layout:
        try:
            return _dated(datetime.strptime(str(value), layout))
        except ValueError:
            raise ArgumentError(f"{value!r:.100} does not have the form {layout}") from None
    if not isinstance(value, str) or (value.strip().isdigit() and len(value.strip()) < 8):
        raise _unparsable(value)
    return _parse_loosely(value)


def _parse_loosely(text: str) -> Moment:
    from dateutil import parser

    # Whatever comes out the same from two different defaults was in the text.
    defaults = (datetime(2000, 1, 1), datetime(2004, 3, 10))
    try:
        one, two = (parser.parse(text, default=each, tzinfos=_fixed_zone) for each in defaults)
    except (ValueError, OverflowError):
        raise _unparsable(text) from None
    year = one.year if one.year == two.year else None
    month = one.month if one.month == two.month else None
    day = one.day if one.day == two.day else None
    if (year and not month) or (month and not day):
        raise ArgumentError(f"{text!r:.100} does not say which day")
    if year:
        return _dated(one)
    weekday = one.weekday() if not day and one.weekday() == two.weekday() else None
    return Moment(one.timetz(), None, month, day, weekday)


def _fixed_zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name:
        raise ArgumentError(f"the zone '{name}' is ambiguous: write UTC, or an offset like -05:00")
    return None


def _dated(value: datetime) -> Moment:
    if not 1970 < value.year < 9000:
        raise ArgumentError(f"{value} has no plausible year")
    return Moment(value.timetz(), value.year, value.month, value.day)


def _explain_number(number: int) -> str:
    high, low = divmod(number, 60)
    written = f"{high}:{low:02}" if high <= 24 else f"{high // 60}:{high % 60:02}:{low:02}"
    return (
        f"{number} is a number, not a time. YAML reads an unquoted {written} as {number}: "
        f"write '{written}' in quotes"
    )


def _unparsable(value: Any) -> ArgumentError:
    return ArgumentError(
        f"{value!r:.100} is not a time. Write one like '17:00', 'Monday 5:00pm' or "
        "'2030-01-31 17:00'"
    )

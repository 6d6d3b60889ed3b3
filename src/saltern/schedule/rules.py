"""The ways in which a schedule says when it is due. Instants are seconds since the epoch."""

from datetime import UTC, datetime, tzinfo
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.schedule.moments import Moment

_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Every(Struct, frozen=True, tag=True):
    """Elapsed time, so a day is 86,400 seconds whatever daylight saving does."""

    seconds: float

    def after(self, instant: float, zone: tzinfo) -> float | None:
        return instant + self.seconds


class At(Struct, frozen=True, tag=True):
    moments: tuple[Moment, ...]

    def after(self, instant: float, zone: tzinfo) -> float | None:
        coming = (moment.after(instant, zone) for moment in self.moments)
        return min((at for at in coming if at is not None), default=None)


class Cron(Struct, frozen=True, tag=True):
    expression: str  # five fields, or six with the seconds first

    def after(self, instant: float, zone: tzinfo) -> float | None:
        from cronsim import CronSim

        # In an hour that daylight saving repeats, the first match can be in the past.
        matches = CronSim(self.expression, datetime.fromtimestamp(instant, zone))
        return next((at for at in map(datetime.timestamp, matches) if at > instant), None)


Rule = Every | At | Cron


def parse_cron(value: Any) -> Cron:
    from cronsim import CronSim, CronSimError

    fields = _CRON_NAMES.get(str(value).strip().lower(), str(value)).split()
    if len(fields) == 6:  # Salt has the seconds last
        fields.insert(0, fields.pop())
    expression = " ".join("*" if field == "?" else field for field in fields)
    try:
        CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        cause = str(error).lower()
        raise ArgumentError(f"{value!r:.100} is not a cron expression: {cause}") from None
    return Cron(expression)

"""What a timetable reports, and what it needs to have stored. New fields need defaults."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["run", "skipped", "missed"]


class Due(Struct, frozen=True, omit_defaults=True):
    """What becomes of a due time, or of `count` of them from `at` to `last`.

    The `reason` of a skip is the key that caused it: maxrunning, range, skip_during_range,
    skip_explicit, after or until. That of a run is "", run_on_start, run_explicit,
    run_after_skip_range or catch_up. That of a miss is downtime, or clock_step if the daemon was
    up and the clock jumped or the host stalled.
    """

    name: str
    at: float  # splay included
    outcome: Outcome
    reason: str = ""
    count: int = 1
    last: float | None = None
    uncounted: bool = False  # the gap held more than `count`


class Cursor(Struct, frozen=True, omit_defaults=True):
    """How far one schedule has got."""

    timing: str  # a digest of the keys that decide its due times
    since: float  # every due time up to here has its record
    due: float | None = None  # the next one
    delay: float = 0  # the splay that was drawn for it
    extras: tuple[tuple[float, str], ...] = ()  # runs outside its rule, each with its reason
    high_water: float | None = None  # `since`, before the clock was set far back


class Advance(Struct, frozen=True):
    """Store both in one transaction, and only then start the runs."""

    records: list[Due]
    cursors: dict[str, Cursor | None]  # those that changed; None for one to delete

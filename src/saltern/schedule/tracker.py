"""Following one schedule's due times, and deciding which of them run."""

import math
from datetime import datetime, timedelta, tzinfo
from hashlib import sha256
from random import Random

import msgspec
from msgspec.structs import replace

from saltern.schedule.moments import Moment
from saltern.schedule.records import Cursor, Due, Outcome
from saltern.schedule.rules import At, Every
from saltern.schedule.spec import Schedule

GRACE = 120  # a run may start this late, as after a quick restart
MAX_HOLD = 86_400  # a clock that goes back further than this was wrong, and is not waited for
MAX_COUNTED = 10_000


class Tracker:
    """A schedule and its cursor. `cursor` is replaced, never changed."""

    def __init__(
        self, schedule: Schedule, zone: tzinfo, random: Random, stored: Cursor | None, now: float
    ) -> None:
        self.schedule, self._zone, self._random = schedule, zone, random
        self._by_interval = isinstance(schedule.rule, Every)
        timing = _timing_digest(schedule)
        self.cursor = replace(stored, timing=timing) if stored else Cursor(timing, now)
        # A due time that passed under other keys, or another zone, still gets its record.
        self._leftover_due: float | None = None
        if not stored or stored.timing != timing or not self._fits_zone():
            if stored and stored.due is not None and stored.due + stored.delay <= now:
                self._leftover_due = stored.due + stored.delay
            self._arm(max(now, self.cursor.since))
        self._plan_explicit_runs(now)

    def start(self, now: float) -> None:
        """The daemon has started, or the schedule is new."""
        if self.schedule.enabled and self.schedule.run_on_start:
            self._set_extra("run_on_start", now + self._random.uniform(*self.schedule.splay))

    def move_to(self, zone: tzinfo, now: float) -> None:
        """Follow another time zone. All that was due by `now` has its record."""
        old, rule = self.cursor, self.schedule.rule
        ahead = _offset(zone, now) - _offset(self._zone, now)
        has_fired = isinstance(rule, At) and rule.after(old.since - 0.5, self._zone) == old.since
        self._zone = zone
        self._plan_explicit_runs(now)
        since = max(now, old.since)
        if self._by_interval or self._due_after(since) == old.due:
            return
        if old.due is not None and old.due <= now:  # it only waits for its splay
            return
        if old.due is not None and old.due - ahead <= now and not self._fits_zone():
            self._leftover_due = old.due - ahead  # the local time has jumped over it
        self._arm(since)
        if has_fired and self.cursor.due is not None and self.cursor.due <= old.since - ahead:
            self._arm(old.since - ahead)  # a `when` that comes again fires once

    def next_due(self) -> float | None:
        cursor = self.cursor
        regular = [] if cursor.due is None else [cursor.due + cursor.delay]
        return min([*regular, *(at for at, _ in cursor.extras)], default=None)

    def advance(self, now: float, running: int, gap_reason: str) -> list[Due]:
        """Account for everything that is due by `now`."""
        self._follow_clock(now)
        records = self._pass_regular(now, gap_reason) + self._pass_extras(now, gap_reason)
        for index, record in enumerate(records):
            if record.outcome == "run":
                running += 1
                if running > self.schedule.maxrunning:
                    records[index] = replace(record, outcome="skipped", reason="maxrunning")
        return records

    # Due times

    def _arm(self, since: float) -> None:
        due = self._due_after(since)
        delay = 0 if due is None else self._draw_delay(due)
        self.cursor = replace(self.cursor, since=since, due=due, delay=delay)

    def _due_after(self, since: float) -> float | None:
        """A dated `after` or `until` bounds the due times, where a daily one only skips some."""
        schedule, rule = self.schedule, self.schedule.rule
        if not schedule.enabled:
            return None
        if (opens := self._date_of(schedule.after)) is not None and since < opens:
            if isinstance(rule, Every):
                since += (opens - since) // rule.seconds * rule.seconds
            else:
                since = opens
        due, closes = rule.after(since, self._zone), self._date_of(schedule.until)
        return None if due is not None and closes is not None and due >= closes else due

    def _date_of(self, moment: Moment | None) -> float | None:
        return moment.seen_from(0, self._zone) if moment and not moment.recurs else None

    def _draw_delay(self, due: float) -> float:
        """For `when` and `cron`, splay never delays a run past the next due time."""
        least, most = self.schedule.splay
        if most and not self._by_interval:
            following = self.schedule.rule.after(due, self._zone) or math.inf
            most = min(most, max(following - due - 1, 0))
            least = least if least <= most else 0
        return self._random.uniform(least, most) if most else 0

    def _fits_zone(self) -> bool:
        """Whether the stored due time is one in this time zone."""
        due = self.cursor.due
        return due is None or self._by_interval or self._due_after(due - 0.5) == due

    def _follow_clock(self, now: float) -> None:
        """Handle a clock that was set back. `when` and `cron` wait, so that nothing runs twice."""
        cursor = self.cursor
        if cursor.high_water is not None and now >= cursor.high_water:
            self.cursor = replace(cursor, high_water=None)
            if cursor.due is not None and cursor.due <= cursor.high_water:
                self._arm(cursor.high_water)  # the clock is right again; skip recorded times
        elif now < cursor.since - MAX_HOLD:
            self.cursor = replace(cursor, high_water=cursor.since)
            self._arm(now)
        elif now < cursor.since and self._by_interval:
            self._arm(now)

    def _pass_regular(self, now: float, gap_reason: str) -> list[Due]:
        passed = (
            []
            if self._leftover_due is None
            else [self._skipped_or_missed(self._leftover_due, gap_reason)]
        )
        self._leftover_due, uncounted = None, False
        while (due := self.cursor.due) is not None and (at := due + self.cursor.delay) <= now:
            passed.append(self._skipped_or_missed(at, gap_reason, due))
            # As in Salt, an interval counts from the splayed time, so two runs are never close.
            self._arm(at if self._by_interval else due)
            if len(passed) == MAX_COUNTED and at < now - GRACE:
                self._arm(now - GRACE)
                uncounted = True
        if passed and passed[-1].reason == "skip_during_range":
            self._plan_run_after_skip(now)
        waiting = [index for index, each in enumerate(passed) if each.outcome == "missed"]
        run = self._late_run(passed[waiting[-1]], now) if waiting else None
        if run:
            del passed[waiting[-1]]
            self._set_extra("run_on_start", None)  # this run serves for both
            if self._by_interval and run.reason == "catch_up":
                self._arm(now)
        return _fold(passed, uncounted) + ([run] if run else [])

    def _skipped_or_missed(self, at: float, gap_reason: str, due: float | None = None) -> Due:
        """A time is skipped if a key forbids it, and otherwise missed until it is picked to run."""
        reason = self._skip_reason(at)
        unwanted = (each.seen_from(0, self._zone) for each in self.schedule.skip_explicit)
        if any(abs((due or at) - each) < 1 for each in unwanted):
            reason = "skip_explicit"
        return Due(self.schedule.name, at, "skipped" if reason else "missed", reason or gap_reason)

    def _late_run(self, candidate: Due, now: float) -> Due | None:
        if not self.schedule.enabled or candidate.reason == "restored":
            return None
        if now - candidate.at <= GRACE:
            return replace(candidate, outcome="run", reason="")
        if self.schedule.catch_up and not self._skip_reason(now):
            return replace(candidate, outcome="run", reason="catch_up")
        return None

    def _skip_reason(self, at: float) -> str:
        """The key that forbids a run at this time; "" if none does."""
        schedule, zone = self.schedule, self._zone
        if schedule.after and at <= schedule.after.seen_from(at, zone):
            return "after"
        if schedule.until and at >= schedule.until.seen_from(at, zone):
            return "until"
        if schedule.range:
            span = schedule.range.around(at, zone)
            if (span and at not in span) if schedule.range_inverted else not span:
                return "range"
        if schedule.skip_during_range and schedule.skip_during_range.around(at, zone):
            return "skip_during_range"
        return ""

    # Runs outside the rule

    def _set_extra(self, reason: str, at: float | None) -> None:
        others = tuple(extra for extra in self.cursor.extras if extra[1] != reason)
        self.cursor = replace(self.cursor, extras=others if at is None else (*others, (at, reason)))

    def _plan_explicit_runs(self, now: float) -> None:
        planned = self.cursor.extras
        extras = [extra for extra in planned if extra[1] != "run_explicit"]
        for at in sorted({each.seen_from(0, self._zone) for each in self.schedule.run_explicit}):
            if at > max(now, self.cursor.since) or (at, "run_explicit") in planned:
                extras.append((at, "run_explicit"))
        self.cursor = replace(self.cursor, extras=tuple(extras) if self.schedule.enabled else ())

    def _plan_run_after_skip(self, now: float) -> None:
        window = self.schedule.skip_during_range
        if window and self.schedule.run_after_skip_range:
            span = window.around(now, self._zone)
            self._set_extra("run_after_skip_range", span[1] + 1 if span else now)

    def _pass_extras(self, now: float, gap_reason: str) -> list[Due]:
        records = []
        for at, reason in sorted(extra for extra in self.cursor.extras if extra[0] <= now):
            is_new = reason == "run_on_start" and gap_reason == "restored"
            record = self._skipped_or_missed(at, "downtime" if is_new else gap_reason)
            if record.outcome == "missed" and self._late_run(record, now):
                record = replace(record, outcome="run", reason=reason)
                if self._by_interval and reason == "run_on_start":
                    self._arm(now)
            records.append(record)
        if records:
            extras = tuple(extra for extra in self.cursor.extras if extra[0] > now)
            self.cursor = replace(self.cursor, extras=extras)
        return records


def _offset(zone: tzinfo, instant: float) -> float:
    return (datetime.fromtimestamp(instant, zone).utcoffset() or timedelta()).total_seconds()


def _timing_digest(schedule: Schedule) -> str:
    keys = (schedule.rule, schedule.enabled, schedule.splay, schedule.after, schedule.until)
    return sha256(msgspec.json.encode(keys)).hexdigest()[:16]


def _fold(records: list[Due], uncounted: bool) -> list[Due]:
    """Make one record of all those with the same outcome and reason."""
    groups: dict[tuple[Outcome, str], list[Due]] = {}
    for record in records:
        groups.setdefault((record.outcome, record.reason), []).append(record)
    return [
        replace(group[0], count=len(group), last=group[-1].at, uncounted=uncounted)
        if len(group) > 1
        else group[0]
        for group in groups.values()
    ]

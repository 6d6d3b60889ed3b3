"""The scheduler's state machine. Its owner supplies the time, and acts on what it returns.

    timetable = Timetable(local_zone(), random.Random(), stored_cursors)
    timetable.load(schedules, time.time())      # again whenever they change
    while True:
        step = timetable.advance(time.time(), running)
        store(step.records, step.cursors)       # in one transaction
        start(record for record in step.records if record.outcome == "run")
        sleep_until(timetable.next_wake())

A run starts only once the cursor that has passed its due time is stored, so no due time fires
twice. If storing fails, keep the step and store it with the next one.
"""

from collections.abc import Iterable, Mapping
from datetime import tzinfo
from random import Random

from saltern.schedule.records import Advance, Cursor
from saltern.schedule.spec import Schedule
from saltern.schedule.tracker import Tracker

MAX_SLEEP = 30  # timers do not notice a clock step, and this is well within the grace for a run


class Timetable:
    def __init__(
        self,
        zone: tzinfo,
        random: Random,
        cursors: Mapping[str, Cursor] | None = None,
        is_restored: bool = False,
    ) -> None:
        """With `is_restored` the cursors may be behind, so no time that has passed is run late."""
        self._restored = set(cursors or ()) if is_restored else set()
        self._zone, self._random = zone, random
        self._stored = dict(cursors or {})
        self._trackers: dict[str, Tracker] = {}
        self._fresh: set[str] = set()  # loaded, and not yet advanced
        self._now = 0.0
        self._advanced = False

    @property
    def schedules(self) -> dict[str, Schedule]:
        return {name: tracker.schedule for name, tracker in self._trackers.items()}

    def load(self, schedules: Iterable[Schedule], now: float) -> None:
        """Make these the schedules. One whose timing is unchanged keeps its place."""
        trackers = {}
        for schedule in schedules:
            tracker = old = self._trackers.get(schedule.name)
            if not tracker or tracker.schedule != schedule:
                cursor = old.cursor if old else self._stored.get(schedule.name)
                tracker = Tracker(schedule, self._zone, self._random, cursor, now)
            if not old:
                tracker.start(now)
                self._fresh.add(schedule.name)
            trackers[schedule.name] = tracker
        self._trackers, self._now, self._advanced = trackers, now, False

    def move_to(self, zone: tzinfo) -> None:
        """The host's time zone has changed since the time last given."""
        self._zone, self._advanced = zone, False
        for tracker in self._trackers.values():
            tracker.move_to(zone, self._now)

    def advance(self, now: float, running: Mapping[str, int]) -> Advance:
        """Account for every due time up to `now`. `running` counts each schedule's live runs."""
        records = []
        for name, tracker in self._trackers.items():
            gap_reason = "downtime" if name in self._fresh else "clock_step"
            if name in self._restored:
                self._restored.remove(name)
                gap_reason = "restored"
            records += tracker.advance(now, running.get(name, 0), gap_reason)
        cursors = {name: tracker.cursor for name, tracker in self._trackers.items()}
        changed = {
            name: cursors.get(name)
            for name in self._stored | cursors
            if cursors.get(name) != self._stored.get(name)
        }
        self._stored, self._fresh, self._now, self._advanced = cursors, set(), now, True
        return Advance(records, changed)

    def next_due(self, name: str) -> float | None:
        """When a schedule next leaves a record, splay included; None if it never will."""
        return self._trackers[name].next_due()

    def next_wake(self) -> float:
        """When to call `advance` next. Wait for the difference from the time last given."""
        if not self._advanced:
            return self._now
        coming = (tracker.next_due() for tracker in self._trackers.values())
        return min([self._now + MAX_SLEEP, *(at for at in coming if at is not None)])

"""Knowing each minion's schedules, and noticing the runs that never report."""

import asyncio
import contextlib
import time

import msgspec

from saltern.daemon.running import Tasks
from saltern.errors import StoreError
from saltern.logs import Log, Throttled
from saltern.master.bus import Bus, sender_of
from saltern.master.fleet.directory import Directory
from saltern.messages.codec import pack, unpack
from saltern.messages.health import SCHEDULES, THE_MASTER, KnownSchedules
from saltern.messages.operator import BusEvent
from saltern.messages.schedule import Report
from saltern.schedule.problems import after_report, overdue_cause
from saltern.store.minions import MinionStore

log = Log(__name__)

_TIME_TO_LINK = 120  # after a start, minions need this long to deliver their queued reports
_MINIONS_FOR_A_CHECK = 500


class ScheduleMonitor:
    def __init__(self, facts: MinionStore, directory: Directory, bus: Bus) -> None:
        self._facts, self._directory, self._bus = facts, directory, bus
        self._throttled_log = Throttled(log)
        self._next_deadline: dict[str, float] = {}  # by minion, its first deadline not yet reported

    async def run(self) -> None:
        self._next_deadline.clear()
        for minion, stored in self._facts.facts(SCHEDULES).items():
            if minion != THE_MASTER:
                self._watch(minion, unpack(stored, KnownSchedules), time.time() + _TIME_TO_LINK)
        tasks = Tasks()
        tasks.every(1, self._check_deadlines)
        try:
            with self._bus.listening("salt/schedule/*/report", self._take_report):
                await asyncio.Event().wait()
        finally:
            await tasks.close()

    def _take_report(self, event: BusEvent) -> None:
        if not (minion := sender_of(event, "salt/schedule/{}/report")):
            return
        try:
            report = msgspec.convert(event.data["data"], Report)
        except msgspec.ValidationError as error:
            self._throttled_log.warning(minion, "Unreadable schedules from %s: %s", minion, error)
            return
        with contextlib.suppress(StoreError):  # logged by the store; the next report has it all
            if known := after_report(self._load(minion), report, time.time()):
                self._save(minion, known)

    def _check_deadlines(self) -> None:
        now = time.time()
        late = [minion for minion, deadline in self._next_deadline.items() if deadline < now]
        for minion in late[:_MINIONS_FOR_A_CHECK]:
            known, member = self._load(minion), self._directory.member(minion)
            if not known or not member:
                del self._next_deadline[minion]
                continue
            for name, deadline in known.deadlines().items():
                if deadline < now and name not in known.noticed:
                    known.noticed.append(name)
                    due = known.report.schedules[name].awaited
                    self._report_overdue(minion, name, due, overdue_cause(member.connected))
            self._save(minion, known)

    def _report_overdue(self, minion: str, name: str, due: float | None, cause: str) -> None:
        log.error("Schedule '%s' on %s is overdue. %s", name, minion, cause)
        data = {"id": minion, "schedule": name, "at": due, "cause": cause}
        # A master above checks the deadlines itself.
        self._bus.fire(f"salt/schedule/{minion}/overdue", data, upward=False)

    def _load(self, minion: str) -> KnownSchedules | None:
        stored = self._facts.fact(minion, SCHEDULES)
        return unpack(stored, KnownSchedules) if stored else None

    def _save(self, minion: str, known: KnownSchedules) -> None:
        self._facts.set_fact(minion, SCHEDULES, pack(known))
        self._watch(minion, known)

    def _watch(self, minion: str, known: KnownSchedules, not_before: float = 0) -> None:
        self._next_deadline.pop(minion, None)
        if coming := [at for name, at in known.deadlines().items() if name not in known.noticed]:
            self._next_deadline[minion] = max(min(coming), not_before)

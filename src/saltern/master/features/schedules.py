"""Knowing each minion's schedules, and noticing the runs that never report."""

import asyncio
import contextlib
import time

import msgspec

from saltern.daemon.running import Tasks
from saltern.errors import StoreError
from saltern.logs import Log, Throttled
from saltern.master.core import Core
from saltern.master.features.health import sender_of
from saltern.master.parts import Parts
from saltern.messages.codec import pack, unpack
from saltern.messages.health import SCHEDULES, THE_MASTER, KnownSchedules
from saltern.messages.operator import BusEvent
from saltern.messages.schedule import Report
from saltern.schedule.troubles import after_report, silence

log = Log(__name__)

_TIME_TO_LINK = 120  # after the master starts, the reports that waited for it are on their way
_MOST_FOR_A_SWEEP = 500


def install(parts: Parts) -> None:
    parts.core.company.while_leading(lambda: _keep_watch(parts))


async def _keep_watch(parts: Parts) -> None:
    core, lookout, duties = parts.core, Lookout(parts.core), Tasks()
    duties.every(1, lookout.sweep)
    if core.config.schedule or core.store.minions.fact(THE_MASTER, SCHEDULES):
        from saltern.master.features.master_schedules import OwnSchedules

        duties.start(OwnSchedules(parts).run())
    try:
        with core.bus.listening("salt/schedule/*/report", lookout.hear):
            await asyncio.Event().wait()
    finally:
        await duties.close()


class Lookout:
    def __init__(self, core: Core) -> None:
        self._core, self._facts = core, core.store.minions
        self._complaints = Throttled(log)
        self._look_at: dict[str, float] = {}  # by minion, its first deadline not yet announced
        for minion, stored in self._facts.facts(SCHEDULES).items():
            if minion != THE_MASTER:
                self._watch(minion, unpack(stored, KnownSchedules), time.time() + _TIME_TO_LINK)

    def hear(self, event: BusEvent) -> None:
        if not (minion := sender_of(event, "salt/schedule/{}/report")):
            return
        try:
            report = msgspec.convert(event.data["data"], Report)
        except msgspec.ValidationError as error:
            self._complaints.warning(minion, "Unreadable schedules from %s: %s", minion, error)
            return
        with contextlib.suppress(StoreError):  # logged by the store; the next report has it all
            if known := after_report(self._known(minion), report, time.time()):
                self._keep(minion, known)

    def sweep(self) -> None:
        now = time.time()
        for minion in [name for name, at in self._look_at.items() if at < now][:_MOST_FOR_A_SWEEP]:
            known, member = self._known(minion), self._core.directory.member(minion)
            if not known or not member:
                del self._look_at[minion]
                continue
            for name, deadline in known.deadlines().items():
                if deadline < now and name not in known.noticed:
                    known.noticed.append(name)
                    due = known.report.schedules[name].awaited
                    self._announce(minion, name, due, silence(member.connected))
            self._keep(minion, known)

    def _announce(self, minion: str, name: str, due: float | None, cause: str) -> None:
        log.error("Schedule '%s' on %s is overdue. %s", name, minion, cause)
        data = {"id": minion, "schedule": name, "at": due, "cause": cause}
        # A master above keeps its own lookout.
        self._core.bus.fire(f"salt/schedule/{minion}/overdue", data, upward=False)

    def _known(self, minion: str) -> KnownSchedules | None:
        stored = self._facts.fact(minion, SCHEDULES)
        return unpack(stored, KnownSchedules) if stored else None

    def _keep(self, minion: str, known: KnownSchedules) -> None:
        self._facts.set_fact(minion, SCHEDULES, pack(known))
        self._watch(minion, known)

    def _watch(self, minion: str, known: KnownSchedules, not_before: float = 0) -> None:
        self._look_at.pop(minion, None)
        if coming := [at for name, at in known.deadlines().items() if name not in known.noticed]:
            self._look_at[minion] = max(min(coming), not_before)

"""Running schedules in a minion or a master, and recording what became of every due time."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any, Protocol

import msgspec

from saltern.errors import StoreError
from saltern.link.waiting import wait_until_set
from saltern.logs import Log
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result
from saltern.messages.schedule import Account, Record, Report, Standing
from saltern.schedule.causes import cause_of
from saltern.schedule.history import History, Run, SchedulerState, record_of
from saltern.schedule.jobs import scheduled_job
from saltern.schedule.records import Cursor, Due
from saltern.schedule.spec import Schedule, parse_schedules
from saltern.schedule.timetable import Timetable
from saltern.schedule.zones import local_zone, zone_file_stamp
from saltern.store.database import Database
from saltern.store.epochs import RESTORED_NOTE

log = Log(__name__)

_STATE, _CURSORS = "schedule.accounts", "schedule.cursors"
_REPORT_DELAY = 0.5  # so that the start and the end of a quick run share one report
_RETRY_DELAY = 5.0


class Host(Protocol):
    """The daemon. Whatever it writes for these calls goes into `db`'s open transaction."""

    @property
    def db(self) -> Database: ...

    @property
    def epoch(self) -> str: ...

    def note(self, name: str) -> bytes | None: ...

    def set_note(self, name: str, value: bytes) -> None: ...

    def start(self, job: Job) -> None:
        """Run a job once the transaction is committed, and give its result to `finish`."""

    def announce(self, kind: str, data: dict[str, Any]) -> None: ...

    def report(self, report: Report) -> None: ...

    def conceal(self, text: str) -> str:
        """The text without the secrets that its schedules hold."""


class Scheduler:
    def __init__(self, host: Host) -> None:
        self._host, self._zone_stamp, self._zone = host, zone_file_stamp(), local_zone()
        self._committed = host.note(_STATE) or pack({})
        self._state: SchedulerState = unpack(self._committed, SchedulerState)
        self._cursors: dict[str, Cursor] = unpack(
            host.note(_CURSORS) or pack({}), dict[str, Cursor]
        )
        self._timetable = Timetable(
            self._zone, Random(), self._cursors, bool(host.note(RESTORED_NOTE))
        )
        self._unstored: list[tuple[Due, Schedule]] = []
        self._must_store = False
        self._woken, self._report_needed = asyncio.Event(), asyncio.Event()
        self.problems: dict[str, str] = {}
        self._logged: set[str] = set()

    @property
    def schedules(self) -> dict[str, Schedule]:
        return self._timetable.schedules

    @property
    def runs(self) -> Mapping[str, Run]:
        return self._state.runs

    def load(self, section: Mapping[str, Any], whens: Mapping[str, Any]) -> None:
        """Make these the schedules. The broken ones are reported, and the rest run."""
        schedules, problems = parse_schedules(section, whens)
        self.problems = {name: self._host.conceal(text) for name, text in problems.items()}
        for schedule in schedules:
            has_any = schedule.return_config or schedule.return_kwargs
            if has_any and self.schedules.get(schedule.name) != schedule:
                log.warning(
                    "Schedule '%s': return_config and return_kwargs have no effect", schedule.name
                )
        self._follow_zone()
        self._timetable.load(schedules, time.time())
        self._must_store = True
        self._woken.set()

    async def run(self) -> None:
        reporting = asyncio.ensure_future(self._send_reports())
        try:
            while True:
                self._woken.clear()
                try:
                    await self._step()
                    pause = self._timetable.next_wake() - time.time()
                except StoreError:  # logged by the database
                    pause = _RETRY_DELAY
                await wait_until_set(self._woken, min(pause, 30))
        finally:
            reporting.cancel()

    def run_now(self, schedule: Schedule) -> str | None:
        """Start a run outside the timetable, if `maxrunning` allows, and return its job id."""
        if self._running()[schedule.name] >= schedule.maxrunning:
            return None
        with self._storing():
            return self._start(schedule, time.time())

    def finish(self, result: Result) -> None:
        """Record how a run ended. Results of other jobs are passed over."""
        if not (run := self.runs.get(result.jid)):
            return
        cause = self._host.conceal(cause_of(result, quote=run.return_job))
        with self._storing():
            del self._state.runs[result.jid]
            outcome = Record(run.due, "ran" if result.ok else "failed", cause, result.jid)
            self._record(run.schedule, outcome)

    async def finish_and_commit(self, result: Result) -> None:
        """As `finish`, in a transaction of its own that is retried until it commits."""
        while True:
            try:
                self.finish(result)
                return await self._host.db.committed()
            except StoreError:
                await asyncio.sleep(_RETRY_DELAY)

    def report_again(self) -> None:
        self._report_needed.set()

    def account(self, name: str) -> Account:
        history = self._state.histories.get(name) or History()
        return Account(self._standings().get(name) or Standing(), history.records)

    def _follow_zone(self) -> None:
        if (stamp := zone_file_stamp()) != self._zone_stamp:
            self._zone_stamp, self._zone = stamp, local_zone()
            self._timetable.move_to(self._zone)
            time.tzset()  # for the times that jobs and the log print

    async def _step(self) -> None:
        self._follow_zone()
        step, schedules = self._timetable.advance(time.time(), self._running()), self.schedules
        self._unstored += [(due, schedules[due.name]) for due in step.records]
        self._cursors = {name: at for name, at in (self._cursors | step.cursors).items() if at}
        if not (self._unstored or step.cursors or self._must_store):
            return
        self._must_store = False
        try:
            with self._storing():
                self._host.set_note(_CURSORS, pack(self._cursors))
                if self._host.note(RESTORED_NOTE):
                    self._host.set_note(RESTORED_NOTE, b"")
                self._review_definitions()
                for due, schedule in self._unstored:
                    if due.outcome == "run":
                        self._start(schedule, due.at)
                    else:
                        self._record(due.name, record_of(due))
            await self._host.db.committed()
        except StoreError:
            self._must_store = True
            raise
        self._unstored = []

    def _running(self) -> Counter[str]:
        waiting = Counter(due.name for due, _ in self._unstored if due.outcome == "run")
        return self._state.running() + waiting

    def _review_definitions(self) -> None:
        """Forget the schedules that are gone, and announce each new problem once."""
        state, names = self._state, {*self.schedules, *self.problems}
        state.histories = {name: state.history(name) for name in names}
        for name, history in state.histories.items():
            if (problem := self.problems.get(name, "")) and problem != history.problem:
                self._host.announce("invalid", {"schedule": name, "cause": problem})
            history.problem = problem
        for problem in set(self.problems.values()) - self._logged:
            log.error("%s (it will not run)", problem)
        self._logged = set(self.problems.values())

    def _start(self, schedule: Schedule, due: float) -> str:
        job = scheduled_job(schedule)
        self._state.runs[job.jid] = Run(
            schedule.name, due, time.time(), schedule.time_limit, schedule.return_job
        )
        self._host.set_note(_STATE, pack(self._state))  # so the start waits for a commit
        self._host.start(job)
        return job.jid

    def _record(self, name: str, record: Record) -> None:
        self._state.history(name).add(record)
        if record.outcome != "ran":
            self._host.announce(record.outcome, {"schedule": name} | msgspec.to_builtins(record))
        self._host.db.after_commit(lambda: _log_record(name, record))

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        """Store what the block does to the state, and undo it if the transaction fails."""

        def undo(_: StoreError) -> None:
            self._state = unpack(self._committed, SchedulerState)

        def keep() -> None:
            self._committed = packed

        try:
            yield
            self._host.set_note(_STATE, packed := pack(self._state))
        except StoreError as error:
            undo(error)
            raise
        self._host.db.after_commit(keep, undo)
        self._report_needed.set()

    async def _send_reports(self) -> None:
        while True:
            await self._report_needed.wait()
            await asyncio.sleep(_REPORT_DELAY)
            try:
                with self._storing():
                    self._state.serial += 1
                    self._host.report(
                        Report(self._host.epoch, self._state.serial, time.time(), self._standings())
                    )
                self._report_needed.clear()
                await self._host.db.committed()
            except StoreError:
                self._report_needed.set()
                await asyncio.sleep(_RETRY_DELAY)

    def _standings(self) -> dict[str, Standing]:
        now, next_due = time.time(), self._timetable.next_due
        return {
            name: self._state.standing(schedule, next_due(name), now, self._zone)
            for name, schedule in self.schedules.items()
        } | {name: Standing(problem=problem) for name, problem in self.problems.items()}


def _log_record(name: str, record: Record) -> None:
    times = "a run" if record.count == 1 else f"{record.count} runs"
    match record.outcome:
        case "ran":
            log.info("Schedule '%s' ran as job %s", name, record.jid)
        case "failed":
            log.error("Schedule '%s' failed as job %s: %s", name, record.jid, record.cause)
        case "missed":
            log.warning("Schedule '%s' missed %s: %s", name, times, record.cause)
        case "skipped":
            log.info("Schedule '%s' skipped %s: %s", name, times, record.cause)

"""A scheduler's stored record of its runs, and the status of each schedule that it implies."""

from collections import Counter
from datetime import tzinfo

from msgspec import Struct
from msgspec.structs import replace

from saltern.messages.schedule import Record, Standing
from saltern.schedule.records import Due
from saltern.schedule.spec import Schedule

RECORDS_KEPT = 50
# A master waits one period for the report on a due time, within these bounds.
MIN_REPORT_WAIT, MAX_REPORT_WAIT = 10, 180

_REASONS = {
    "downtime": "The daemon was not running.",
    "restored": "The daemon was restored from a copy, so it may have run already.",
    "clock_step": "The clock jumped, or the host was suspended.",
    "maxrunning": "An earlier run was still going (maxrunning).",
    "range": "Its range excludes this time.",
    "skip_during_range": "Its skip_during_range covers this time.",
    "skip_explicit": "It was told to skip this time (skip_explicit).",
    "after": "Its 'after' had not come.",
    "until": "Its 'until' had passed.",
}


class Run(Struct, frozen=True, omit_defaults=True):
    schedule: str
    due: float
    started: float
    time_limit: float
    return_job: bool = True


class History(Struct, omit_defaults=True):
    records: list[Record] = []
    verdict: Record | None = None
    failures: int = 0
    last_success: float | None = None
    problem: str = ""  # the last one that was announced
    missed: Record | None = None

    def add(self, record: Record) -> None:
        if record.outcome != "skipped":
            self.verdict = record
        elif self.records and (same := self.records[-1]).cause == record.cause:
            del self.records[-1]  # merge repeated skips, so that they do not displace runs
            record = replace(same, count=same.count + record.count, last=record.last or record.at)
        if record.outcome == "ran":
            self.failures, self.last_success = 0, record.at
        elif record.outcome == "failed":
            self.failures += 1
        elif record.outcome == "missed":
            self.missed = record
        self.records = [*self.records, record][-RECORDS_KEPT:]


class SchedulerState(Struct, omit_defaults=True):
    """Stored, so new fields need defaults."""

    serial: int = 0  # of the last report
    runs: dict[str, Run] = {}  # those under way, by job id
    histories: dict[str, History] = {}

    def history(self, name: str) -> History:
        return self.histories.setdefault(name, History())

    def running(self) -> Counter[str]:
        return Counter(run.schedule for run in self.runs.values())

    def standing(
        self, schedule: Schedule, next_due: float | None, now: float, zone: tzinfo
    ) -> Standing:
        history = self.histories.get(schedule.name) or History()
        runs = [run for run in self.runs.values() if run.schedule == schedule.name]
        awaited = [(run.started + run.time_limit, run.due) for run in runs if run.time_limit]
        awaited += [] if next_due is None else [(next_due, next_due)]
        latest = history.records[-1] if history.records else None
        standing = Standing(
            schedule.function,
            schedule.enabled,
            next_due=next_due,
            running=len(runs),
            verdict=history.verdict,
            skipped=latest if latest and latest.outcome == "skipped" else None,
            failures=history.failures,
            last_success=history.last_success,
            missed=history.missed,
        )
        if awaited:
            expected, standing.awaited = min(awaited)
            standing.report_by = max(expected, now) + _report_wait(schedule, expected, zone)
        return standing


def record_of(due: Due) -> Record:
    """The record of due times that did not run."""
    assert due.outcome != "run"
    cause = _REASONS.get(due.reason, due.reason)
    return Record(due.at, due.outcome, cause, count=due.count, last=due.last)


def _report_wait(schedule: Schedule, due: float, zone: tzinfo) -> float:
    following = schedule.rule.after(due, zone)
    period = MAX_REPORT_WAIT if following is None else following - due
    return min(max(period, MIN_REPORT_WAIT), MAX_REPORT_WAIT)

"""Finding a node's failing and overdue schedules in its latest report."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from saltern.messages.health import KnownSchedules
from saltern.messages.schedule import Report

# A report that seems old was either held up or sent by a slow clock. The second is assumed, but
# only so far: a report that waited in an outbox must not excuse a day of silence.
_MAX_LAG = 3600


class Problem(Struct, frozen=True):
    schedule: str
    kind: Literal["failing", "overdue"]
    cause: str
    due: float | None = None
    jid: str = ""
    failures: int = 0


def after_report(known: KnownSchedules | None, report: Report, now: float) -> KnownSchedules | None:
    """What is known once a report has come; None if a later one overtook it on another path."""
    old = known.report if known and known.report.epoch == report.epoch else None
    if old and report.serial <= old.serial and report.sent <= old.sent:
        return None
    return KnownSchedules(report, min(now - report.sent, _MAX_LAG))


def find_problems(
    known: KnownSchedules, now: float, is_connected: bool | None
) -> Iterator[Problem]:
    for name, standing in known.report.schedules.items():
        verdict = standing.verdict
        if standing.problem:
            yield Problem(name, "failing", standing.problem)
        elif standing.enabled and verdict and verdict.outcome != "ran":
            cause = verdict.cause if verdict.outcome == "failed" else f"Missed. {verdict.cause}"
            yield Problem(name, "failing", cause, verdict.at, verdict.jid, standing.failures)
        if standing.report_by is not None and standing.report_by + known.lag < now:
            yield Problem(name, "overdue", overdue_cause(is_connected), standing.awaited)


def overdue_cause(is_connected: bool | None) -> str:
    if is_connected is None:
        return "No word of a due run."
    if is_connected:
        return "No word of a due run, though the minion is connected."
    return "No word of a due run, and the minion is not connected."

"""The schedules of the whole fleet, and the master's own."""

import time
from collections.abc import Iterator
from typing import Any

from saltern.client.master import MasterDownError
from saltern.master.runners._summaries import minions, summaries, utc
from saltern.messages.health import SCHEDULES, THE_MASTER, KnownSchedules
from saltern.messages.schedule import Record
from saltern.registry import Context, runner
from saltern.schedule.problems import find_problems


@runner("schedule.status", effect="reads", outputter="health")
def status(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """List the failing and the overdue schedules by cause. Exits with 1 if there are any.

    Example: salt-run schedule.status
    """
    now, total = time.time(), 0
    groups: dict[str, dict[str, list[dict[str, Any]]]] = {"failing": {}, "overdue": {}}
    for node, known, is_connected in _reports(ctx, tgt, tgt_type):
        total += len(known.report.schedules)
        for problem in find_problems(known, now, is_connected):
            entry = {"id": node, "schedule": problem.schedule, "due": utc(problem.due)}
            run = {"jid": problem.jid, "failures": problem.failures} if problem.jid else {}
            groups[problem.kind].setdefault(problem.cause, []).append(entry | run)
    counts = {kind: sum(map(len, causes.values())) for kind, causes in groups.items()}
    is_unmatched = tgt != "*" and not total and not minions(ctx, tgt, tgt_type)
    ctx.retcode = int(any(counts.values()) or is_unmatched)
    return {
        kind: [
            {"cause": cause, "schedules": entries}
            for cause, entries in sorted(causes.items(), key=lambda group: -len(group[1]))
        ]
        for kind, causes in groups.items()
    } | {"summary": {"schedules": total, **counts}}


@runner("schedule.list", effect="reads")
def list_(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """List each node's schedules as it last reported them, with their next due times.

    Example: salt-run schedule.list 'web*'
    """
    return {
        node: {
            name: {"problem": standing.problem}
            if standing.problem
            else {
                "function": standing.function,
                "enabled": standing.enabled,
                "running": standing.running,
                "next_due": utc(standing.next_due),
                "last": _shown(standing.verdict),
                "skipped_since": _shown(standing.skipped),
                "last_success": utc(standing.last_success),
                "last_missed": _shown(standing.missed),
            }
            for name, standing in known.report.schedules.items()
        }
        for node, known, _ in _reports(ctx, tgt, tgt_type)
        if known.report.schedules
    }


def _reports(
    ctx: Context, target: Any, target_type: str
) -> Iterator[tuple[str, KnownSchedules, bool | None]]:
    """Each node with its report, and whether it is connected if that is known."""
    reports = summaries(ctx, SCHEDULES, KnownSchedules)
    own = reports.pop(THE_MASTER, None)
    try:
        present: dict[str, bool | None] = {
            member.id: member.connected for member in minions(ctx, target, target_type)
        }
    except MasterDownError:
        if target != "*":
            raise
        present = dict.fromkeys(sorted(reports))
    if own and target == "*":
        yield ctx.config.id, own, None
    for minion, is_connected in present.items():
        if minion in reports:
            yield minion, reports[minion], is_connected


def _shown(record: Record | None) -> dict[str, Any] | None:
    if record is None:
        return None
    details = {"cause": record.cause, "jid": record.jid, "count": record.count > 1 and record.count}
    details["until"] = utc(record.last)
    return {"due": utc(record.at), "outcome": record.outcome} | {
        key: value for key, value in details.items() if value
    }

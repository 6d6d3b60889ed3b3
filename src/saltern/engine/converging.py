"""Carrying out a plan, or predicting it: the one place where a dry run differs."""

from typing import Any

from saltern.dialect.merging import merge
from saltern.errors import SalternError, StateError, describe_os_error
from saltern.logs import Log
from saltern.registry import Opaque, Outcome, Plan

log = Log(__name__)


def converge(plan: Plan | Opaque, dry_run: bool) -> Outcome:
    """A step that fails ends the plan; the outcome keeps what the steps before it changed."""
    if isinstance(plan, Opaque):
        return plan.run(dry_run)
    changes: dict[str, Any] = {}
    comments: list[str] = []
    result: bool | None = None if dry_run and plan.steps else True
    for step in plan.steps:
        try:
            report: Any = step.predict() if dry_run else step.apply()
        except Exception as error:  # noqa: BLE001 - whatever it is, the changes so far must be told
            report, result = failure(error), False
        changes = merge(changes, report.changes) if changes else dict(report.changes)
        comments.append(report.comment)
        if result is False:
            break
    comment = "\n".join(filter(None, comments)) or plan.comment
    return Outcome(result, comment, changes, list(plan.warnings))


def failure(error: BaseException) -> Outcome:
    """The outcome of a state that raised. Call it while handling the error."""
    if isinstance(error, StateError):
        return Outcome(False, str(error), error.changes)
    if isinstance(error, SalternError):
        return Outcome(False, str(error))
    if isinstance(error, OSError):
        return Outcome(False, describe_os_error(error))
    log.exception("A state raised an unexpected error")
    return Outcome(False, f"An exception occurred in this state: {type(error).__name__}: {error}")

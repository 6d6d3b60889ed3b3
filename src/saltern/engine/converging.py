"""Carrying out a plan, or predicting it: the one place where a dry run differs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from saltern.errors import ConflictError, SalternError, StateError, describe_os_error
from saltern.logs import Log
from saltern.ops import Call
from saltern.registry import Change, Context, Opaque, Outcome, Plan, Step
from saltern.registry.reports import work_out

if TYPE_CHECKING:
    from saltern.ops import Expectation

log = Log(__name__)

_MOST_PLANS = 10


def converge(ctx: Context, make_plan: Callable[[], Plan | Opaque], dry_run: bool) -> Outcome:
    """Plan a state and carry it out. The outcome keeps what was changed before any failure.

    If the host changes between the two, the state is planned again, this time under the locks, so
    that only a program other than Saltern can get in its way twice.
    """
    progress = _Progress()
    contested: list[str | Expectation] = []
    with ctx.contents.scope(), ExitStack() as locks:
        for rounds_left in reversed(range(_MOST_PLANS)):
            try:
                if contested:
                    locks.close()  # taking them all in order avoids a deadlock
                    locks.enter_context(ctx.applier.hold(*contested))
                plan = make_plan()
            except (SalternError, OSError) as error:
                if isinstance(error, ConflictError) and rounds_left:
                    continue
                return progress.ended_by(_failed(error))
            if isinstance(plan, Opaque):
                return plan.run(ctx, dry_run)
            conflicts = _carry_out(ctx, plan, progress, dry_run, may_plan_again=rounds_left > 0)
            for step in conflicts:
                contested += [*(step.op.paths() if step.op else ()), *filter(None, [step.expect])]
            is_partial = plan.partial and plan.steps and not dry_run and progress.result
            if not (conflicts or is_partial):
                return progress.outcome(plan)
    return progress.ended_by(Change("The state did not settle", result=False))


class _Progress:
    """The reports of a state's steps so far."""

    def __init__(self) -> None:
        self.result: bool | None = True
        self.failed_groups: set[str] = set()
        self._comments: dict[str, None] = {}
        self._changes: dict[str, Any] = {}
        self._extra: dict[str, Any] = {}

    def add(self, change: Change, dry_run: bool, group: str = "") -> None:
        if change.result is False:
            self.result = False
            self.failed_groups.add(group)
        elif dry_run and change.result is None and self.result:
            self.result = None
        if change.comment:
            self._comments[change.comment] = None
        _gather(self._changes, change.changes)
        self._extra |= change.extra

    def outcome(self, plan: Plan) -> Outcome:
        comment = "\n".join(self._comments) or plan.comment
        warnings = list(plan.warnings)
        return Outcome(
            self.result, comment, self._changes, warnings, self._extra, plan.needs_mod_watch
        )

    def ended_by(self, change: Change) -> Outcome:
        self.add(change, dry_run=False)
        return self.outcome(Plan())


def _carry_out(
    ctx: Context, plan: Plan, progress: _Progress, dry_run: bool, may_plan_again: bool
) -> list[Step]:
    """Return the steps that were left, with their groups, because the host has changed."""
    conflicts: dict[str, Step] = {}
    for step in plan.steps:
        if _is_stopped(step, progress.failed_groups) or _is_stopped(step, conflicts):
            continue
        try:
            change = _predict(ctx, step) if dry_run else _apply(ctx, step)
        except Exception as error:  # noqa: BLE001 - whatever it is, the changes so far must be told
            if isinstance(error, ConflictError) and may_plan_again:
                conflicts[step.group] = step
                continue
            change = _failed(error)
        progress.add(change, dry_run, step.group)
    return list(conflicts.values())


def _is_stopped(step: Step, groups: Collection[str]) -> bool:
    """A step that is in no group stops all others, and is stopped by any."""
    return bool(groups) and (not step.group or step.group in groups or "" in groups)


def _predict(ctx: Context, step: Step) -> Change:
    value = ctx.applier.apply(step.preview) if step.preview else None
    return work_out(ctx.read_only, step.predicted, value)


def _apply(ctx: Context, step: Step) -> Change:
    try:
        value = ctx.applier.apply(step.op, step.expect) if step.op else None
        if isinstance(step.op, Call) and isinstance(step.done, Change):
            _require_success(step.op, value)
    except ConflictError:
        raise
    except (SalternError, OSError) as error:
        cause = _failed(error)
        if isinstance(step.failed, str):
            words = ": ".join(filter(None, (step.failed, cause.comment)))
            return Change(words, cause.changes, result=False)
        told = work_out(ctx.read_only, step.failed, cause.comment)
        return Change(told.comment, cause.changes | told.changes, result=False, extra=told.extra)
    return work_out(ctx.read_only, step.done, value)


def _require_success(call: Call, value: Any) -> None:
    """Salt's modules, and so users', often report a failure instead of raising it."""
    if value is False:
        raise StateError(f"{call.function} returned False")
    if isinstance(value, dict) and value.get("result") is False:
        raise StateError(str(value.get("comment") or f"{call.function} failed"))


def _gather(changes: dict[str, Any], more: Mapping[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            if not isinstance(changes.get(key), dict):
                changes[key] = {}
            _gather(changes[key], value)
        elif isinstance(value, list) and isinstance(changes.get(key), list):
            changes[key] += value
        else:
            changes[key] = list(value) if isinstance(value, list) else value


def _failed(error: BaseException) -> Change:
    outcome = failure(error)
    return Change(outcome.comment, outcome.changes, result=False)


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

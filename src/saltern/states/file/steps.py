"""The pieces that file states build their plans from."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from saltern.errors import SalternError, StateError, describe_os_error
from saltern.registry import Change
from saltern.registry.legacy import Plan, Step


class Action(Struct, frozen=True):
    """A step whose reports, before and after, are known in advance."""

    predicted: Change
    done: Change
    work: Callable[[], object]

    def predict(self) -> Change:
        return self.predicted

    def apply(self) -> Change:
        self.work()
        return self.done


class Discovery(Struct, frozen=True):
    """A step that learns what it changed by doing it."""

    predicted: Change
    work: Callable[[], Change]

    def predict(self) -> Change:
        return self.predicted

    def apply(self) -> Change:
        return self.work()


def combine(reports: Iterable[Change], comment: str = "") -> Change:
    """Merge reports as the engine does, for a plan that is carried out inside a step."""
    comments: list[str] = []
    changes: dict[str, Any] = {}
    for report in reports:
        comments += [report.comment] if report.comment else []
        changes |= report.changes
    return Change("\n".join(comments) or comment, changes)


def apply_plan(plan: Plan) -> Change:
    return combine(apply_steps(plan.steps), plan.comment)


def apply_steps(steps: Iterable[Step]) -> list[Change]:
    """Apply steps in order. A failure still reports what the earlier ones changed."""
    done: list[Change] = []
    for step in steps:
        try:
            done.append(step.apply())
        except (SalternError, OSError) as error:
            partial: dict[str, Any] = getattr(error, "changes", {})
            raise StateError(explain(error), combine(done).changes | partial) from None
    return done


def explain(error: Exception) -> str:
    return describe_os_error(error) if isinstance(error, OSError) else str(error)

"""What a state function returns: a description of the work, never the work itself.

A state function reads the host and returns a `Plan`, which is plain data. Only the engine knows
whether this is a dry run. To fail, a state function raises a `SalternError`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from saltern import ops

if TYPE_CHECKING:
    from saltern.registry.context import Context


class Change(Struct, frozen=True, tag=True, omit_defaults=True):
    """A step's report, in Salt's terms."""

    comment: str = ""
    changes: dict[str, Any] = {}
    # False fails the state. In a dry run, True says that there turned out to be nothing to do.
    result: bool | None = None
    extra: dict[str, Any] = {}  # further keys for the state's result


class Report(Struct, frozen=True, tag=True):
    """A `Change` that can only be worked out later, by the `@reporter` function that this names."""

    function: str
    arguments: dict[str, Any]


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    op: "ops.Op | None" = None  # None: it only reports
    expect: "ops.Expectation | None" = None  # what planning saw; checked again under a lock
    predicted: Change | Report = Change()  # for a dry run; a Report gets the value of `preview`
    done: Change | Report = Change()  # for a real run; a Report gets the op's value
    # If the op fails: words to put before the cause, or a Report that gets the cause.
    failed: str | Report = ""
    # A harmless call that a dry run makes, where only the other side knows what would change.
    preview: "ops.Call | None" = None
    # A failure ends the plan, except that the steps of other groups still run.
    group: str = ""


class Plan(Struct, frozen=True, omit_defaults=True):
    """The steps that would bring the host into a state; none if it is there already.

    The engine merges the steps' changes in order, joining lists, and puts each distinct comment on
    a line. `comment` stands when no step gives one.
    """

    steps: Sequence[Step] = field(default_factory=list)
    comment: str = ""
    warnings: Sequence[str] = field(default_factory=list)
    # What else must be done shows only after these steps, so a real run then plans again.
    partial: bool = False
    # These steps do not do what a watched change calls for, so `mod_watch` must run after them.
    needs_mod_watch: bool = False


class Outcome(Struct):
    """How a state ended. `result` is None when a dry run found work to do."""

    result: bool | None
    comment: str = ""
    changes: dict[str, Any] = {}
    warnings: list[str] = []
    extra: dict[str, Any] = {}  # further keys for the state's result
    needs_mod_watch: bool = False  # as its plan said


class Opaque(Struct, frozen=True):
    """Work that cannot be planned. `run` gets the whole context, and whether this is a dry run."""

    run: Callable[["Context", bool], Outcome]


def blocked(predicted: Change, cause: str) -> Step:
    """A step for work that needs what the host lacks: a program, a user, a folder.

    It fails a real run. A dry run has not made what earlier states would, so it predicts as usual.
    """
    return Step(predicted=predicted, done=Change(cause, result=False))

"""What a state function returns: a description of the work, never the work itself.

A state function observes the host and returns a `Plan`. Only the engine knows whether this is a
dry run: it then asks each step to `predict`, and otherwise to `apply`. To fail, a state function
or a step raises a `SalternError`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from msgspec import Struct


class Change(Struct, frozen=True):
    """A step's report, in Salt's terms."""

    comment: str = ""
    changes: dict[str, Any] = {}


class Step(Protocol):
    def predict(self) -> Change:
        """Say what `apply` would do, without doing it."""

    def apply(self) -> Change:
        """Do it, and say what was done.

        Check here, not while planning, for what an earlier state may create (a parent folder,
        a user): a dry run has not created it.
        """


class Plan(Struct, frozen=True):
    """The steps that would bring the host into a state; none if it is there already.

    The engine merges the steps' changes in order and joins their comments by lines. `comment`
    stands when no step gives one.
    """

    steps: Sequence[Step] = ()
    comment: str = ""
    warnings: Sequence[str] = ()


class Outcome(Struct):
    """How a state ended. `result` is None when a dry run found work to do."""

    result: bool | None
    comment: str = ""
    changes: dict[str, Any] = {}
    warnings: list[str] = []
    extra: dict[str, Any] = {}  # further keys for the state's result


class Opaque(Struct, frozen=True):
    """Work that cannot be planned. `run` is told whether this is a dry run."""

    run: Callable[[bool], Outcome]

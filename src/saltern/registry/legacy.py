"""The closures that states which are not yet converted still return."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from saltern.registry.plan import Change, Outcome


class Step(Protocol):
    def predict(self) -> Change: ...

    def apply(self) -> Change: ...


class Plan(Struct, frozen=True):
    steps: Sequence[Step] = ()
    comment: str = ""
    warnings: Sequence[str] = ()


class Opaque(Struct, frozen=True):
    run: Callable[[bool], Outcome]

"""What a master stores, as facts, about the grains that may choose a minion's secrets."""

from typing import Any, Literal

from msgspec import Struct

APPROVED, UNAPPROVED = "approved_grains", "unapproved_grains"


class Claim(Struct, frozen=True, omit_defaults=True):
    """All that a minion says of itself when it asks for pillar."""

    grains: bytes
    saltenv: str | None = None
    pillarenv: str | None = None

    @property
    def environment(self) -> tuple[str | None, str | None]:
        return self.saltenv, self.pillarenv


class Grant(Struct, frozen=True):
    """A change of one grain that is approved in advance. "any" is for a value not yet known."""

    action: Literal["set", "delete", "append", "remove", "any"]
    path: list[str]
    value: Any = None


class Approved(Struct, omit_defaults=True):
    # One for each environment, since grains that add no secret in one may add some in another.
    # The first is that of the minion's ordinary pillar.
    claims: list[Claim] = []
    grants: list[Grant] = []  # until the minion reports them
    knows_usual_environment: bool = False
    # The grains that an operator stands behind, once the first claim has moved on from them.
    vouched: bytes = b""
    awaited: bytes = b""  # the grains that a rule last refused, as they are not vouched for

    @property
    def vouched_claim(self) -> Claim:
        return Claim(self.vouched or self.claims[0].grains)


class Unapproved(Struct, omit_defaults=True):
    """The last claim that was refused."""

    problem: str
    since: float
    changed: list[str] = []
    claim: Claim | None = None  # None above the minion's site, where it cannot be approved
    is_usual: bool = False
    is_approved: bool = False  # by an operator, since the minion last asked

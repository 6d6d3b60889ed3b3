"""Serving a job or a host from a revision: a fixed copy of a master's tree and pillar sources."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from saltern.messages.base import Request

RevisionId = Annotated[str, Meta(max_length=64)]

MAX_KEEP_SECONDS = 30 * 86_400
PIN = "pin"  # the stored fact that holds a host's Pin
# A job with a PinOrder. It travels through syndics like any other, but the host's own master
# carries it out, so it also reaches a host that is away.
PIN_FUNCTION = "rollout.pin"

Stage = Literal["before", "during", "after", "undoing"]


class KeepRevision(Request):
    """Pin what the sender is served now, and let it ask for that for a time. Answer: the id."""

    seconds: Annotated[float, Meta(gt=0, le=MAX_KEEP_SECONDS)]


class ReadPin(Request):
    """For a run that has no fresh pillar to tell it. Answer: the sender's Pin, or None."""


class Position(Struct, omit_defaults=True):
    """Where a host stands in a rollout."""

    rollout: str
    stage: Stage
    new: str = ""  # the revision that is being rolled out
    old: str = ""  # the one before it, if the master had a chance to keep that


class Pin(Position):
    previous: Position | None = None  # to go back to, if the rollout is refused

    @property
    def revision(self) -> str:
        """What the host is served. With none it gets the master's files as they are."""
        return self.new if self.stage in ("during", "after") else self.old

    @property
    def is_held(self) -> bool:
        """Whether only the rollout may run states on the host."""
        return self.stage in ("during", "undoing") or not self.revision


class PinOrder(Struct, omit_defaults=True):
    """Each target's result is its Pin afterwards, or None."""

    rollout: str
    action: Stage | Literal["begin", "cancel", "release"]
    # For "begin":
    replaces: list[str] = []  # rollouts that have ended, whose hosts may be taken over
    states: Any = None  # these three are as for `fleet.diff`
    pillar: Any = None
    saltenv: str = "base"
    needs: list[str] = []  # SLS names or globs, which the new revision must have

"""Peer publishing: jobs and runners that a minion asks its master for."""

from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from saltern.messages.base import Request
from saltern.messages.jobs import Result

MAX_PEER_TIMEOUT = 3600
Timeout = Annotated[float, Meta(gt=0, le=MAX_PEER_TIMEOUT)]

# No account's name can hold a colon, so no operator passes for a minion.
_PEER_USER = "minion:"

# In the metadata of a signing job: those of the requested names that are no other minion's.
FREE_NAMES = "free_names"


def peer_user(minion: str) -> str:
    """The user that a master records for a minion's job, from the key that the minion proved."""
    return _PEER_USER + minion


def asking_minion(user: str) -> str | None:
    """The minion that published a job with this user, if one did."""
    return user.removeprefix(_PEER_USER) if user.startswith(_PEER_USER) else None


class PeerPublish(Request):
    """Answer: PeerResults, once every target has answered or the time is up."""

    is_repeatable: ClassVar[bool] = False

    target: str | list[str]
    function: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    target_type: str = "glob"
    returners: list[str] = []
    timeout: Timeout = 5
    secrets: list[str] = []  # as for a Job


class PeerResults(Struct):
    results: list[Result]  # where each matched minion stood at the end


class PeerRun(Request):
    """Answer: the runner's value."""

    is_repeatable: ClassVar[bool] = False

    function: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    timeout: Timeout = 60
    secrets: list[str] = []  # as for a Job

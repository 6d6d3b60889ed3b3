"""Jobs, and the states that their targets pass through."""

import os
import time
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from saltern.errors import ArgumentError
from saltern.messages.base import Message
from saltern.messages.codec import unpack_value

Jid = Annotated[str, Meta(pattern=r"\A[0-9]{20}(_[0-9]{1,20})?\Z")]

# A minion's ledger gives one of these, once, and gives every path the same one.
LedgerState = Literal["succeeded", "failed", "killed", "interrupted", "expired"]
# These close one path only. "unmatched": a site found that a pillar target leaves this minion out.
PathState = Literal["unreachable", "lost", "unmatched"]
OpenState = Literal["queued", "sent", "running", "unknown"]
State = LedgerState | PathState | OpenState

LEDGER_STATES = frozenset({"succeeded", "failed", "killed", "interrupted", "expired"})
OPEN_STATES = frozenset({"queued", "sent", "running", "unknown"})
UNSUCCESSFUL_STATES = LEDGER_STATES - {"succeeded"} | {"unreachable", "lost"}

# The cause that a minion reports with "running" while the job is in its queue.
IN_MINIONS_QUEUE = "It waits in the minion's queue."

MOST_CHANGED_FILES = 20

_NO_ANSWER = {
    "killed": "Killed",
    "interrupted": "Interrupted",
    "expired": "Not run",
    "unreachable": "Not connected",
    "lost": "Lost",
    "queued": "Queued",
    "sent": "No response",
    "running": "Still running",
    "unknown": "No response",
}


def new_jid() -> str:
    """Salt's time stamp, and random digits because many schedules fire in one instant."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(seconds))
    return f"{stamp}{nanoseconds // 1000:06}_{int.from_bytes(os.urandom(8)) % 10**9:09}"


def only_match(jid: str, known: Iterable[str]) -> str:
    """The known id whose first 20 digits are `jid`; or else `jid` itself."""
    found = sorted(each for each in known if each[:20] == jid)
    if len(found) > 1 and jid not in found:
        raise ArgumentError(f"Several jobs have an id that starts so: {', '.join(found[:10])}")
    return found[0] if found else jid


class Job(Struct, omit_defaults=True):
    """What to run, and who asked."""

    function: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    jid: Annotated[str, Meta(pattern=r"\A[0-9_]{0,41}\Z")] = ""  # it names a file
    user: str = ""
    target: str | list[str] = ""
    target_type: str = "glob"
    time_limit: float | None = None
    returners: list[str] = []
    metadata: dict[str, Any] = {}
    schedule: str = ""  # the name of the schedule that fired it
    wants_progress: bool = False
    allow_stale_pillar: bool = False
    secrets: list[str] = []  # parts of the arguments that its sender knows to be secret

    @property
    def salt_arguments(self) -> list[Any]:
        """The arguments as Salt's events and job cache show them."""
        return [*self.args, {**self.kwargs, "__kwarg__": True}] if self.kwargs else self.args


class TreeUsed(Struct, omit_defaults=True):
    """The tree that a state run came from."""

    digest: str
    commit: str = ""
    is_highstate: bool = False  # a whole one, and no dry run
    # For a highstate that failed or changed something: what differs from the last good one.
    # "tree", "pillar", "other_files" or "drift"; empty if the host has had no good one.
    origin: str = ""
    files: list[str] = []

    def shown(self) -> dict[str, str | None]:
        return {"digest": self.digest, "commit": self.commit or None}


class Result(Message):
    """Where one target of one job stands."""

    jid: Jid
    state: State
    minion: str = ""  # believed only of a syndic, and only for a job that it was given
    value: bytes = b""  # packed, so that masters store and forward it unread
    retcode: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    outputter: str | None = None
    cause: str = ""
    started: float | None = None
    finished: float | None = None
    job: Job | None = None  # set if the minion started the job itself
    path: list[str] = []  # the syndics that it came through, the lowest first
    is_redacted: bool = False  # the real value differs, and went to the caller as a `Revealed`
    kept: bytes = b""  # only for the caller, whose `value` is the real one: the stored value
    tree: TreeUsed | None = None

    @property
    def ok(self) -> bool:
        return self.state == "succeeded"

    @property
    def returned(self) -> bool:
        """Whether the function ran to its end and gave a value."""
        return self.state in ("succeeded", "failed")

    def shown(self) -> Any:
        """The function's value, or a sentence on why there is none."""
        if self.returned:
            return unpack_value(self.value)
        return f"Minion did not return. [{_NO_ANSWER[self.state]}] {self.cause}".rstrip()

"""Requests on a master's Unix socket for runner jobs, and for what it remembers of minions."""

from typing import ClassVar, Literal

from msgspec import Struct

from saltern.messages.base import Request
from saltern.messages.jobs import Job, Result

# In a job's metadata, and with an underscore in an event's data: the job or reaction behind it.
CAUSED_BY = "caused_by"
REACTOR_USER = "Reactor"


class RunRunner(Request):
    """Run a runner or wheel function in a process of the master's.

    Answer: its `Returned`; without `wait`, None once the job is recorded.
    """

    is_repeatable: ClassVar[bool] = False

    job: Job
    wait: bool = True


class OpenRun(Request):
    """The caller has begun a runner job. Streams None once that is recorded.

    If the caller hangs up without a CloseRun, the job is recorded as interrupted.
    """

    job: Job


class CloseRun(Request):
    """Answer: None, once the result is recorded."""

    job: Job
    result: Result


class Forget(Request):
    """Drop what the master keeps of these minions. Answer: None."""

    minions: list[str]
    kinds: list[Literal["grains", "pillar", "mine"]]


class ManageReactor(Request):
    """Change the reactor, or with no field only look at it. Answer: ReactorState."""

    is_repeatable: ClassVar[bool] = False

    add: list[dict[str, str | list[str]]] = []
    delete: str = ""  # the glob of the entries to remove
    is_leader: bool | None = None


class ReactorState(Struct):
    entries: list[dict[str, str | list[str]]]
    is_leader: bool = True


WHEEL = ("key", "minions", "file_roots", "pillar_roots", "config.values")  # modules and functions


def is_wheel(function: str) -> bool:
    """Salt's wheel functions are runners here, and keep their own name in jobs and events."""
    return function in WHEEL or function.partition(".")[0] in WHEEL

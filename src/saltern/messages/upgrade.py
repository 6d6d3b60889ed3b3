"""What the job that upgrades a minion, that minion and its master say to each other.

The job runs the old release and talks to the new one, so these must stay readable by both.
"""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from saltern.messages.base import Request

# What `salt-minion --trial` prints once it has linked and run a job.
TRIAL_PASSED = "The trial passed"


class DescribeDaemon(Request):
    """Answer: a Daemon."""


class Daemon(Struct):
    pid: int
    program: str  # the real path of its salt-minion
    arguments: list[str]
    folder: str  # its working folder, to which the arguments may refer
    is_linked: bool  # also if it needs no master


class RestartInto(Request):
    """Become this program, with the same pid, once no job waits to start. Answer: None."""

    is_repeatable: ClassVar[bool] = False

    program: str
    within: float  # seconds; it refuses if jobs still wait then


class Restarting(Request):
    """Asks the master to hold new jobs until this minion is back. Answer: None."""

    seconds: Annotated[float, Meta(ge=0, le=600)]

"""Requests that a job puts to its own minion. The minion passes any other on to its master."""

from typing import Any, ClassVar

from msgspec import Struct

from saltern.messages.base import Request
from saltern.messages.jobs import Job, Result


class SendEvent(Request):
    """Put an event on the master's bus. Answer: True, once it is safe on this host's disk."""

    is_repeatable: ClassVar[bool] = False

    tag: str
    data: dict[str, Any]


class Progress(Request, tag="ReportProgress"):
    """One state of a run has ended. Sent only if `JobInfo.wants_progress`. Answer: None."""

    jid: str
    done: int
    total: int
    state_id: str
    changed: int
    failed: int


class ListRunning(Request):
    """Answer: a list with one mapping for each running job, as `saltutil.running` gives it."""


class FindResult(Request):
    """Answer: the job's Result in the ledger, or None."""

    jid: str


class SignalJob(Request):
    """Answer: the pid that was signalled, or None if the job is not running."""

    jid: str
    signal: int


class SetEnvironment(Request):
    """Change the environment of later jobs; None removes a variable. Answer: None."""

    values: dict[str, str | None]


class UseMaster(Request):
    """Send this connection's requests to the master that gave the job. Answer: None."""

    name: str


class Attach(Request):
    """Answer: Attached, once the minion is linked to a master."""


class Attached(Struct):
    id: str
    settings: dict[str, Any]
    has_custom_grains: bool = False
    secrets: list[str] = []  # of the pillars that the minion has fetched


class CachedPillar(Request):
    """Answer: the last good RenderedPillar, fetched now if there is none."""


class RefreshPillar(Request):
    """Fetch pillar and keep it for later jobs. Answer: None."""


class SetGrains(Request):
    """Keep these grains for later jobs, and tell the masters. Answer: None."""

    grains: bytes
    warnings: list[str] = []  # faults that leave the grains complete
    began: float = 0  # when collecting began, on the host's monotonic clock


class GrainsFailed(Request):
    """Collecting grains failed. Answer: None."""

    cause: str
    partial: bytes = b""  # for jobs to use, if there never were complete ones
    began: float = 0


class RecordCall(Request):
    """Have the master store what `salt-call` ran. Answer: None."""

    job: Job
    result: Result


class CallDevice(Request):
    """For a proxy, from `salt-call`. Answer: the Result, or None if the device is not its own."""

    is_repeatable: ClassVar[bool] = False

    device: str
    job: Job
    record: bool = True  # have the master store it

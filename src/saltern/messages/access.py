"""Logging in to a master, and asking it things with a token."""

from typing import Any, ClassVar

from msgspec import Raw, Struct

from saltern.messages.base import Request
from saltern.messages.jobs import Jid, Job

# The runners that only read jobs and the fleet, and whose answers are cut down to fit each login.
VIEWS = frozenset(
    """
    cache.grains fleet.status schedule.list schedule.status jobs.active jobs.exit_success
    jobs.last_run jobs.list_job jobs.list_jobs jobs.list_jobs_filter jobs.lookup_jid
    jobs.print_job jobs.trace jobs.history jobs.digest jobs.result jobs.plan
    """.split()  # noqa: SIM905
)


class LogIn(Request):
    """Answer: Login."""

    is_repeatable: ClassVar[bool] = False

    eauth: str
    username: str
    password: str
    address: str = ""  # where the attempt came from
    lifetime: float | None = None  # `token_expire` is the most


class LogInVerified(Request):
    """For a user whom salt-api has verified by OpenID Connect. Answer: Login."""

    is_repeatable: ClassVar[bool] = False

    username: str
    groups: list[str]
    address: str


class Login(Struct):
    user: str
    eauth: str
    start: float
    expire: float
    perms: list[Any]
    token: str = ""  # told once; the master keeps only its hash


class IssueTicket(Request):
    """Answer: a password that logs this user of the `ticket` back end in, once."""

    user: str


class OnBehalf(Request):
    """Answer, or stream, as `request` does, with the permissions of the token's holder."""

    is_repeatable: ClassVar[bool] = False

    token: str
    request: Raw


class WhoAmI(Request):
    """Inside OnBehalf. Answer: Login."""


class LogOut(Request):
    """Inside OnBehalf. Answer: None."""


class View(Request):
    """Inside OnBehalf: run one of VIEWS, which every login may. Answer: its `Returned`."""

    job: Job


class StopJob(Request):
    """Inside OnBehalf: signal a job where it is open. Streams the Published of the signal."""

    jid: Jid
    force: bool = False  # SIGKILL in place of SIGTERM


class FireHook(Request):
    """Inside OnBehalf: fire a web hook's event. Answer: True."""

    path: str
    data: dict[str, Any]

    @property
    def tag(self) -> str:
        return f"salt/netapi/hook/{self.path}".rstrip("/")


class ReadMetrics(Request):
    """Answer: Metrics."""


class Metrics(Struct):
    """Counters are this master's since its start. The rest describe the whole store."""

    minions: int
    connected: int
    pending_keys: int
    outcomes: dict[str, int]  # targets that have ended, by state
    schedules: dict[str, int]  # overdue, and failing
    stale_pillars: int
    pillar_errors: int
    pillar_renders: dict[float, int]  # by the least bound, in seconds, that they kept to
    pillar_seconds: float
    queues: dict[str, int]

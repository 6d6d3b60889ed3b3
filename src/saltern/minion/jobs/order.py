"""What an executor is given to run a job, and what it gives back."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from saltern.config import MinionConfig
from saltern.messages.jobs import Job, Result
from saltern.messages.link import RenderedPillar
from saltern.minion.node import GrainsFault, MinionNode
from saltern.secrecy.arguments import job_to_keep

C = TypeVar("C", bound=MinionConfig)

ENGINE = "engine"  # in place of a function, for the internal job that runs an engine

# These list and stop other jobs, so they must never wait behind them.
CONTROL_FUNCTIONS = frozenset(
    {"test.ping", "state.get_pauses", "state.pause", "state.resume", "state.soft_kill"}
    | {f"saltutil.{name}" for name in ("running", "is_running", "find_job", "signal_job")}
    | {f"saltutil.{verb}_{what}" for verb in ("term", "kill") for what in ("job", "all_jobs")}
)


class Inherited(Struct):
    """What a minion remembers between jobs, and passes on to each new one."""

    grains: bytes = b""  # packed; empty until they have been collected
    grains_fault: GrainsFault | None = None
    environment: dict[str, str | None] = {}  # None unsets a variable
    schedule_secrets: list[str] = []  # the secrets in the schedules from pillar


class Order(Struct):
    job: Job
    master: str  # the one that it asks for files and pillar
    grains: bytes | None  # None: collect them
    settings: dict[str, Any]
    environment: dict[str, str | None]
    is_internal: bool = False  # the minion runs it for itself, and does not record it
    secrets: list[str] = []  # of the pillars that the minion has had
    pillar: RenderedPillar | None = None  # the minion's cached one; None: ask for it
    start_by: float | None = None  # how long it may wait in a queue, on the monotonic clock
    grains_fault: GrainsFault | None = None

    def job_config(self, config: C) -> C:
        """The settings to run under. An internal job runs even if its module is disabled."""
        config, module = replace(config, **self.settings), self.job.function.partition(".")[0]
        if self.is_internal and module != "mine":  # disabling `mine` is a way to turn the mine off
            disabled, listed = config.disable_modules, config.whitelist_modules
            config.disable_modules = [n for n in disabled if n.partition(".")[0] != module]
            config.whitelist_modules = listed and [*listed, module]
        return config

    def configure(self, node: MinionNode) -> None:
        node.grains_fault = self.grains_fault
        node.allow_stale_pillar = self.job.allow_stale_pillar
        # The link and pillar wait for these two jobs, so using either there would deadlock.
        node.precedes_link = self.is_internal and self.grains is None
        if self.is_internal and self.job.function == "saltutil.sync_grains":
            node.uses_cached_pillar = False


class Outcome(Struct):
    result: Result
    revealed: bytes = b""  # the value with its secrets, if the result has them hidden


Running = AbstractAsyncContextManager[Outcome]


class Executor(Protocol):
    """Runs jobs. It keeps a result safe until the `async with` block that got it has ended."""

    def run(self, order: Order) -> Running: ...

    def run_inline(self, job: Job, grains: bytes) -> Result | None: ...

    def adopt(self, job: Job) -> Running: ...

    def describe(self) -> list[dict[str, Any]]: ...

    def signal(self, jid: str, number: int) -> int | None: ...


def describe_job(config: MinionConfig, job: Job, pid: int | None) -> dict[str, Any]:
    """A running job, as `saltutil.running` gives it."""
    return {
        "jid": job.jid,
        "pid": pid,
        "fun": job.function,
        "arg": job_to_keep(config, job).salt_arguments,
        "tgt": job.target,
        "tgt_type": job.target_type,
        "ret": ",".join(job.returners),
        "user": job.user,
    } | ({"schedule": job.schedule} if job.schedule else {})

"""The tasks that the master gives its worker processes, and their replies."""

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.daemon.engines.settings import Engine
from saltern.messages.approval import Claim
from saltern.messages.jobs import Job, Result
from saltern.messages.link import FetchPillar, RenderedPillar
from saltern.registry.running import Returned


def can_reuse(config: MasterConfig) -> bool:
    """The inputs of an external source are unknown."""
    return config.render_reuse and not (config.ext_pillar or config.master_tops)


class Baseline(Struct):
    """What a minion's claim is compared with."""

    claim: Claim
    secrets_digest: bytes = b""  # of what that claim last gave, if it is known


class PillarTask(Struct, tag=True):
    minion: str
    labels: dict[str, str]
    request: FetchPillar
    baseline: Baseline | None = None
    revision: str = ""
    asked_at: float = float("inf")  # by `time.monotonic`, which all processes of a host share


class PillarReply(Struct):
    pillar: RenderedPillar | None = None
    redacted: bytes = b""  # set if the pillar holds secrets
    for_targeting: bytes = b""  # with only decrypted values masked, if it holds other secrets
    problems: list[str] = []  # for the minion
    detail: str = ""  # for the master's log
    sources: dict[str, bool] = {}  # whether each top file and folder was there
    unapproved: list[str] = []  # the changes that would add a secret
    has_new_claim: bool = False  # it differs from the baseline, and adds no secret
    secrets_digest: bytes = b""
    ran_user_code: bool = False  # such a worker must not render another minion's pillar


class ReuseTask(Struct, tag=True):
    tasks: list[PillarTask]


class ReuseReply(Struct):
    replies: list[PillarReply | None]  # in the same order; None for one that needs a render
    ran_user_code: bool = False


class RunnerTask(Struct, tag=True):
    job: Job


class RunnerReply(Struct):
    shown: Returned  # for the caller
    result: Result  # for the store, with secrets hidden


class ReactionTask(Struct, tag=True):
    """Render these reactor SLS files for an event. The reply is a ReactionPlan."""

    id: str
    paths: list[str]
    tag: str
    data: bytes


class Action(Struct):
    """One declaration of a reactor SLS. A job without a target is a runner."""

    name: str  # its file and ID
    job: Job
    delimiter: str = ":"


class ReactionPlan(Struct):
    actions: list[Action] = []
    problems: list[str] = []


class EngineTask(Struct, tag=True):
    """Run an engine. The reply says why it ended."""

    engine: Engine


class EventsTask(Struct, tag=True):
    """Pass these events to `event_return`. The reply is a list of what went wrong."""

    events: list[bytes]

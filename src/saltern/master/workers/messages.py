"""What the master asks of its workers besides pillar, and what they answer."""

from msgspec import Struct

from saltern.messages.jobs import Job, Result
from saltern.registry.running import Returned


class RunnerOrder(Struct, tag=True):
    job: Job


class RunnerReport(Struct):
    shown: Returned
    result: Result


class ReactionOrder(Struct, tag=True):
    id: str
    paths: list[str]
    tag: str
    data: bytes


class Action(Struct):
    """One declaration of a reactor SLS. A job without a target is a runner's."""

    name: str  # its file and ID
    job: Job
    delimiter: str = ":"


class ReactionPlan(Struct):
    actions: list[Action] = []
    problems: list[str] = []


class EventsOrder(Struct, tag=True):
    """Answer: a list of what went wrong."""

    events: list[bytes]

"""Requests on a master's Unix socket."""

from typing import Any

from msgspec import Struct

from saltern.messages.base import Message, Request
from saltern.messages.jobs import Jid, Job, Result
from saltern.messages.link import Assign, Delivered, Inquire, Progress, Review


class Resolve(Request):
    """Answer: Resolved."""

    target: str | list[str]
    target_type: str = "glob"
    delimiter: str = ":"


class Resolved(Struct, omit_defaults=True):
    matched: list[str]
    connected: list[str]  # of those
    undecided: list[str] = []  # only their own site holds the pillar that would tell
    unjudged: list[str] = []  # as in Published
    unknown: list[str] = []  # named in a list, but no minion has this id


class Publish(Request):
    """Streams one Published and then, if `watch` is set, Updates until the caller hangs up."""

    job: Job
    delimiter: str = ":"
    start_within: float = 60  # a minion that gets it later than this does not run it
    queue: bool = False  # hold it that long for minions that are away
    watch: bool = True
    only: list[str] | None = None  # limit it to these of the matched minions
    withheld: list[str] = []  # shown to the caller as away: recorded as unreachable, even if back
    jid: Jid | None = None  # a new id of the caller's own, so that a repeat starts nothing


class CheckPublish(Publish):
    """Streams one Published with no id if this job may be published, and starts nothing."""


class Published(Message):
    jid: str
    minions: list[str]
    unjudged: list[str] = []  # left out, for lack of the grains or pillar that the target tests
    unreachable: list[str] = []


class Updates(Message):
    results: list[Result] = []
    progress: list[Progress] = []


class Subscribe(Request):
    """Streams None once it is listening, and then a BusEvent for each tag that fits the glob."""

    pattern: str = "*"


class BusEvent(Struct):
    tag: str
    data: dict[Any, Any]


class FireEvent(Request):
    """Answer: True."""

    tag: str
    data: dict[str, Any]


class ReloadKeys(Request):
    """The key store has changed. Answer: None, once revoked nodes are cut off."""


class CheckHealth(Request):
    """Answer: True, if the store can be read."""


class ListPresence(Request):
    """Answer: a list of Member, for every minion and syndic that this master knows."""

    with_grains: bool = False
    only: list[str] | None = None  # these minions suffice; an older master lists all


class FollowUplink(Request):
    """For a syndic: streams lists of what to send to one parent, starting with the roster."""

    address: str
    store: str
    review: Review | None = None


class FromParent(Request):
    """For a syndic: what the parent of the followed uplink has sent. Answer: None."""

    message: Assign | Inquire | Delivered


class BeginSession(Request):
    """For a syndic that is about to link to this parent. Answer: a Greeting."""

    address: str


class DescribeSite(Request):
    """For a syndic. Answer: the epoch of this master's store."""

"""What nodes and masters say to each other on the link."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from saltern.messages.base import Answer, Call, Message, Request
from saltern.messages.events import Event
from saltern.messages.hierarchy import Roster
from saltern.messages.jobs import Jid, Job, Result
from saltern.messages.pins import Pin, RevisionId

Role = Literal["minion", "call", "syndic"]
Token = Annotated[str, Meta(max_length=64)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
MAX_GRAINS_BYTES = 4 * 2**20
Grains = Annotated[bytes, Meta(max_length=MAX_GRAINS_BYTES)]  # a packed mapping
MAX_SETTINGS_BYTES = 2**16
Settings = Annotated[bytes, Meta(max_length=MAX_SETTINGS_BYTES)]  # a packed mapping
SETTINGS = "settings"  # the stored fact that holds them


class NotUnderstood(Message):
    """Either end's answer to a message that it cannot read. The session goes on."""

    problem: str
    version: str  # of the end that could not read it


class Greeting(Struct):
    """What a node's ledger or store adds to a Hello."""

    epoch: str
    serials: dict[str, int] = {}


class Review(Struct):
    """What a Welcome tells a node's ledger or store."""

    epoch: str  # of this session
    store: str
    serial: int
    epochs: list[str]  # of the earlier sessions that the master remembers
    is_rewound: bool = False  # in the last one, this process once got further than it now knows


# --- From a node to its master ---


class Hello(Message):
    """The first message of a session."""

    role: Role
    instance: Token  # random for each process and master
    clock: float  # the node's monotonic clock, on which its deadlines are set
    protocol: int
    version: Token
    epoch: Token = ""  # of this session; in release 0.1.0, of its ledger or store
    grains: Grains = b""
    starting: bool = False  # this process has not been linked to this master before
    process: Token = ""  # the same in all sessions of a process; "" if it does not read a Review
    serials: dict[str, Count] = {}  # by store: the serial of its last Welcome
    retry_within: float = 10.0  # seconds until it tries again, if it is refused
    has_ledger: bool = True  # False for stock Salt, behind the gateway
    settings: Settings = b""  # a minion's, without their secrets


class Heartbeat(Message):
    clock: float
    round_trip: float | None = None  # as the last heartbeat measured it
    heard: Count = 0  # how many messages it has received in this session


class Standby(Message):
    """The first message of a spare connection for an open session. See `link.line`."""

    epoch: Token


class Switch(Message):
    """A node's last message on the connection that it leaves."""


class GrainsChanged(Message):
    grains: Grains


class Deliver(Message):
    """Sent again until `Delivered` names its number. Number 0 asks for no receipt."""

    item: Result | Event
    number: int = 0
    heard: Count = 0  # as in a Heartbeat


class Progress(Message):
    """A state of a watched run has ended."""

    jid: Jid
    done: int
    total: int
    state_id: str
    changed: int
    failed: int
    minion: str = ""


class Revealed(Message):
    """A value with its secrets intact, for the operator who is waiting. Nobody stores it."""

    jid: Jid
    value: bytes
    minion: str = ""


class FetchPillar(Request):
    """Answer: a RenderedPillar for the minion that asks. It can name no other."""

    grains: Grains
    saltenv: str | None = None
    pillarenv: str | None = None
    override: dict[str, Any] | None = None
    is_usual: bool = True  # the minion's ordinary pillar, which both ends may keep
    wants_data: bool = True  # if not, the answer has only `tops`, and nothing needs approval
    revision: RevisionId = ""  # in place of what this minion is usually served


class RenderedPillar(Struct, omit_defaults=True):
    data: bytes
    secrets: list[str] = []
    labels: dict[str, str] = {}
    tops: dict[str, list[str]] = {}
    # The secrets that were not decrypted, some of which `secrets` repeats for minions of 0.1.0.
    # None, from a master of 0.1.0, leaves it to the minion to find them.
    plain_secrets: list[str] | None = None
    pin: Pin | None = None


Upward = (
    Hello
    | Heartbeat
    | Standby
    | Switch
    | GrainsChanged
    | Deliver
    | Progress
    | Revealed
    | Roster
    | Call
    | NotUnderstood
)

# --- From a master to a node ---


# The settings that a master's tree is written for. Its minions use these instead of their own.
TREE_SETTINGS = (
    "default_top",
    "env_order",
    "failhard",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "secret_keys",
    "secret_keys_except",
    "secret_stores",
    "state_auto_order",
    "state_events",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
)


class Welcome(Message):
    store: str  # the epoch of the master's store: results go back to the store that asked
    heartbeat_interval: float
    protocol: int
    version: str
    settings: dict[str, Any] = {}  # those of TREE_SETTINGS that its config sets
    has_custom_grains: bool = False
    serial: Count = 0  # counts this node's sessions with the store
    sessions: dict[str, int] = {}  # its last ones: by epoch, the most that it said it had heard
    renew_after: Count = 0  # the most messages, either way, on a minion's connection; 0: any number


class Refused(Message):
    """The session is over, or never began."""

    reason: str


class HeartbeatEcho(Message):
    clock: float
    heartbeat_interval: float


class Probe(Message):
    """Asks for a heartbeat now."""


class StandingBy(Message):
    """The master holds the node's spare connection."""


class Switched(Message):
    is_done: bool  # False if the spare has gone, and so the old connection stays


class Recheck(Struct):
    """The target tests pillar, which stays at each site, so the site must apply it again."""

    nodegroups: dict[str, str | list[str]]
    delimiter: str


class Assign(Message):
    """Run this job, or see that these minions do. Harmless to repeat."""

    job: Job
    epoch: str  # of the session in which it was first sent; see `store.epochs`
    start_by: float  # on the node's own clock
    minions: list[str] = []  # for a syndic
    queue: bool = False  # for a syndic: hold it for minions that are away
    recheck: Recheck | None = None
    path: list[str] = []  # the stores that it has been through
    published: float | None = None  # on the node's own clock, if it may come by another path too


class Inquire(Message):
    """What became of this job? If it never started, see that it never will."""

    jid: Jid
    epoch: str
    minions: list[str] = []
    age: float = 0  # seconds since its start deadline; a node may have forgotten an old job


class Delivered(Message):
    numbers: list[int]


Downward = (
    Welcome
    | Refused
    | HeartbeatEcho
    | Probe
    | StandingBy
    | Switched
    | Assign
    | Inquire
    | Delivered
    | Answer
    | NotUnderstood
)

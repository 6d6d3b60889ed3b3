"""A rollout as it is stored, and the requests that start and steer one."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from saltern.messages.base import Request

State = Literal["running", "paused", "done", "halted", "aborted", "undone", "refused"]
Step = Literal[
    "pin",  # every host
    "enter",  # these six make up a wave
    "apply",
    "check",
    "soak",
    "recheck",
    "settle",
    "hold",  # these three undo
    "undo",
    "restore",
    "release",
    "cancel",  # takes back a "pin" that failed on some host
]
HostState = Literal["waiting", "applying", "applied", "healthy", "failed", "undone", "undo_failed"]


class Settings(Struct, omit_defaults=True):
    mods: list[str] = []  # with none, a highstate
    check: list[str] = []
    soak: float = 0
    undo: bool = False
    budget: int = 0  # how many hosts may fail without a halt
    timeout: float = 60  # how long a host may be silent
    states: Any = None  # a proposal, as for `fleet.diff`
    pillar: Any = None
    saltenv: str = ""


class Host(Struct, omit_defaults=True):
    state: HostState = "waiting"
    cause: str = ""
    jid: str = ""  # of the last job that it failed, or else of the last that it passed
    to_undo: list[str] = []  # the jobs that may have changed it, oldest first


class Rollout(Struct, omit_defaults=True):
    id: str
    user: str
    target: str
    created: float
    settings: Settings
    waves: list[list[str]]
    hosts: dict[str, Host]
    replaces: list[str] = []  # the rollouts that had ended, whose hosts it takes over
    state: State = "running"
    cause: str = ""
    wave: int = 0
    step: Step | None = "pin"  # None once nothing is left to do
    jid: str = ""  # the step's job, once it is sent
    sent_to: list[str] = []
    soak_until: float = 0
    is_undoing: bool = False  # an undo is due, or under way
    to_release: list[str] = []
    problems: dict[str, str] = {}  # by host: why its pin could not be restored or released
    updated: float = 0


class StartRollout(Request):
    """Answer: its id."""

    is_repeatable: ClassVar[bool] = False

    user: str
    target: str
    settings: Settings
    waves: list[list[str]]


class SteerRollout(Request):
    """Answer: None, once it is stored."""

    is_repeatable: ClassVar[bool] = False

    id: str
    action: Literal["pause", "resume", "abort", "undo", "release"]
    user: str
    undo: bool | None = None  # for "abort"; None leaves it to the rollout's own setting
    hosts: list[str] | None = None  # for "release"; None is all of them

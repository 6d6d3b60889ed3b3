"""What the parts of a comparison pass to each other."""

from typing import Any, Literal

from msgspec import Struct

from saltern.migration.findings import Finding

Low = dict[str, Any]


class Request(Struct, frozen=True, kw_only=True):
    """What the operator asked for."""

    config_dir: str
    salt: str | None = None
    hosts: list[str] = []  # globs; none means all
    grains: dict[str, dict[str, Any]] = {}  # by minion, in place of the cached ones
    minion_config: str | None = None
    answers: dict[str, Any] = {}
    run_commands: bool = False
    show_values: bool = False
    jobs: int = 1
    timeout: float = 600


class Survey(Struct):
    version: str
    grains: dict[str, dict[Any, Any]]  # by minion; empty if the master has none
    folders: dict[str, list[str]]  # where Salt loads "modules" and "states" from


class Call(Struct):
    """A call by a template or by the site's Python, whose answer on the minion is not known."""

    name: str
    arguments: Any
    how: Literal["given", "mine", "held", "failed", "ran", "read"]
    answer: Any


class Rendered(Struct):
    state: int  # its position in the low state
    name: str
    source: str  # "" for inline contents
    text: bytes | None  # None if it does not render


class Compiled(Struct):
    """One host, as Salt sees it. What follows a failure is None."""

    pillar: dict[Any, Any] | None = None
    low: list[Low] | None = None
    files: list[Rendered] = []
    errors: list[str] = []
    calls: list[Call] = []
    own: dict[str, list[str]] = {}  # the functions of the tree's "modules" and "states"


class Verdict(Struct):
    host: str
    blockers: list[Finding] = []
    not_judged: str = ""  # why the comparison could not be finished
    caveats: list[str] = []
    states: int = 0
    files: int = 0

    @property
    def status(self) -> str:
        return "blocked" if self.blockers else "unknown" if self.not_judged else "ready"


class Outcome(Struct):
    salt_version: str
    verdicts: list[Verdict]
    caveats: list[str]  # those that hold for the whole site

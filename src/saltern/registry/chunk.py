"""One compiled state, and what a state function may know of the run around it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct


class Reference(NamedTuple):
    """The target of a requisite."""

    module: str  # or "id" for any module, or "sls"
    target: str  # an ID, a name or an SLS; may be a glob


class Controls(Struct, frozen=True):
    """The arguments that any state takes, and that the engine acts on."""

    onlyif: Sequence[Any] = ()
    unless: Sequence[Any] = ()
    creates: Any = None
    check_cmd: Sequence[Any] = ()
    cmd_opts_exclude: Sequence[str] = ()
    runas: str | None = None
    umask: Any = None
    provider: Any = None
    retry: Any = False
    saltenv: str | None = None
    failhard: bool | None = None  # None leaves it to the config
    onfail_stop: bool = True
    parallel: bool = False
    no_log: bool = False
    fire_event: bool | str = False
    reload_grains: bool = False
    reload_pillar: bool = False
    reload_modules: bool = False
    force_reload_modules: bool = False


class Chunk(Struct, eq=False):
    """One call of a state function. Salt's name for it is "low chunk"."""

    id: str
    name: Any
    module: str
    function: str
    # All other keywords, as written. `requisites` and `controls` are parsed from these, but they
    # stay here too, because a function may name one (`runas`, `check_cmd`) as a parameter.
    arguments: dict[str, Any] = {}
    requisites: dict[str, list[Reference]] = {}  # by keyword: "require", "watch_in" and so on
    controls: Controls = Controls()
    sls: str | None = None
    saltenv: str | None = None  # of the SLS
    included_from: Sequence[str] = ()  # nearest first
    order: float | str | None = None  # a number once the run is sorted
    name_order: int = 0  # its position in `names`, from 1
    has_prereq: bool = False
    is_prereq_target: bool = False
    orchestration_jid: str | None = None
    # Only in a call of `mod_watch`: the states that this one depends on, by requisite.
    triggers: Mapping[str, Sequence["Chunk"]] | None = None

    @property
    def full_name(self) -> str:
        """The state function, such as "file.managed"."""
        return f"{self.module}.{self.function}"

    @property
    def tag(self) -> str:
        """The key of its result."""
        return f"{self.module}_|-{self.id}_|-{self.name}_|-{self.function}"

    def as_low(self) -> dict[str, Any]:
        """Salt's flat form, for output and for users' code."""
        low = {"state": self.module, "name": self.name}
        if self.sls is not None:
            low["__sls__"] = self.sls
        if self.saltenv is not None:
            low["__env__"] = self.saltenv
        if self.included_from:
            low["__sls_included_from__"] = self.included_from
        low["__id__"] = self.id
        low |= self.arguments
        low["fun"] = self.function
        if self.has_prereq:
            low["__prerequiring__"] = True
        if self.is_prereq_target:
            low["__prereq__"] = True
        if self.order is not None:
            low["order"] = self.order
        if self.orchestration_jid:
            low["__orchestration_jid__"] = self.orchestration_jid
        if self.triggers is not None:
            low["__reqs__"] = {
                kind: [chunk.as_low() for chunk in chunks] for kind, chunks in self.triggers.items()
            }
        return low


class StateRun:
    """All states of a run, and the results so far."""

    def __init__(self, chunks: Sequence[Chunk], results: Mapping[str, Any]) -> None:
        self.chunks, self.results = chunks, results

    @cached_property
    def lowstate(self) -> list[dict[str, Any]]:
        """Users' `__lowstate__`."""
        return [chunk.as_low() for chunk in self.chunks]


class StateInfo(Struct, frozen=True, dict=True):
    """The state that is being planned or applied."""

    chunk: Chunk
    run: StateRun
    # The states that it depends on by any requisite but `onfail`, with globs, `sls:` and the
    # `_in` forms resolved.
    required: Sequence[Chunk] = ()

    @cached_property
    def low(self) -> dict[str, Any]:
        """Users' `__low__`."""
        return self.chunk.as_low()

"""The first argument of every function: one node's data and services, for one job."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from msgspec import Struct, structs

from saltern.config import Config, MasterConfig
from saltern.errors import UnknownFunctionError, did_you_mean
from saltern.registry.chunk import StateInfo
from saltern.registry.functions import (
    Effect,
    Function,
    Kind,
    built_in_modules,
    built_in_names,
    find_built_in,
)
from saltern.registry.lookup import is_enabled, look_up
from saltern.registry.published import extension_hint
from saltern.registry.reading import ReadContext, ReadOnly
from saltern.registry.services import Extensions, Files, Node

if TYPE_CHECKING:
    from saltern.host.reading import Host
    from saltern.messages.jobs import TreeUsed
    from saltern.ops import Contents
    from saltern.ops.applying import Applier
    from saltern.secrecy.known import Secrets

T = TypeVar("T")


class JobInfo(Struct, frozen=True):
    jid: str = ""
    function: str = ""
    user: str = ""
    wants_progress: bool = False  # an operator is watching; see `messages.Progress`
    metadata: dict[str, Any] = {}


class Context:
    """Nothing here is computed, fetched or imported before a function asks for it.

    `grains`, `pillar` and `files` may be assigned, as a state run does with fresh pillar.
    """

    def __init__(self, config: Config, node: Node, job: JobInfo | None = None) -> None:
        self.config = config
        self.node = node
        self.job = job or JobInfo()
        self.saltenv = config.saltenv or "base"  # where a bare salt:// URL points
        self.state: StateInfo | None = None
        self.retcode = 0  # the job's exit status; functions that report failure as data set it
        self.outputter: str | None = None  # for a function whose layout depends on what it finds
        self.tree_used: TreeUsed | None = None  # set by a state run
        self.is_history = False  # set by a function that gives stored results with masks in them
        self._shared: dict[Callable[..., Any], Any] = {}

    @cached_property
    def grains(self) -> dict[str, Any]:
        return self.node.grains(self)

    @cached_property
    def pillar(self) -> dict[str, Any]:
        return self.node.pillar(self)

    @cached_property
    def files(self) -> Files:
        return self.node.files()

    @cached_property
    def extensions(self) -> Extensions:
        return self.node.extensions(self)

    @cached_property
    def host(self) -> "Host":
        from saltern.host.reading import HOST

        return HOST

    @cached_property
    def contents(self) -> "Contents":
        from saltern.ops import Contents

        return Contents()

    @cached_property
    def applier(self) -> "Applier":
        from saltern.ops.applying import Applier
        from saltern.ops.journal import Limits

        config = self.config
        limits = Limits(size=config.journal_max_size, age=config.journal_max_age)
        return Applier(config.cachedir, self.job.jid, limits, self.contents, self.call_internal)

    @property
    def secrets(self) -> "Secrets":
        return self.node.secrets

    @property
    def read_only(self) -> ReadContext:
        return cast(ReadContext, ReadOnly(self))

    @property
    def for_templates(self) -> "Context":
        return self

    @cached_property
    def opts(self) -> dict[str, Any]:
        """Salt's `opts`, for templates and users' Python. Saltern's own code reads `config`."""
        settings = structs.asdict(self.config)
        facts = {
            "config_dir": os.path.dirname(self.config.conf_file),
            "__role": "master" if isinstance(self.config, MasterConfig) else "minion",
            "__cli": os.path.basename(sys.argv[0]),
        }
        raw: dict[str, Any] = settings.pop("raw")
        return raw | settings | facts

    def shared(self, make: Callable[["Context"], T]) -> T:
        """Return `make(self)`, made once for this job: a renderer, a package list."""
        if make not in self._shared:
            self._shared[make] = make(self)
        value: T = self._shared[make]
        return value

    def peek(self, make: Callable[["Context"], T]) -> T | None:
        """What `shared` has made, if anything has asked for it."""
        return self._shared.get(make)

    def forget(self, make: Callable[["Context"], Any]) -> None:
        """Have `shared` make this anew."""
        self._shared.pop(make, None)

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Forget afterwards what is first shared inside, and what users' modules have noted."""
        before = set(self._shared)
        try:
            yield
        finally:
            for make in self._shared.keys() - before:
                self.forget(make)
            self.extensions.reload()

    def forget_module(self, module: str) -> None:
        """Forget all that a built-in execution module has shared, because its provider changed."""
        package = f"saltern.modules.{module}."
        for make in [each for each in self._shared if f"{each.__module__}.".startswith(package)]:
            self.forget(make)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Run an execution function, where the platform or a user's module may supply it."""
        return self.function(name).call(self, args, kwargs)

    def call_internal(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """As `call`, for a name that Saltern chose. `whitelist_modules` limits only users' own."""
        function = look_up(self, name, "modules", internal=True) or self.function(name)
        return function.call(self, args, kwargs)

    def effect_of(self, name: str) -> Effect:
        """A user's function that stands in for a built-in one is held to that one's effect."""
        built_in = find_built_in("modules", name)
        return built_in.effect if built_in else "writes"

    def find(self, name: str, kind: Kind = "modules", internal: bool = False) -> Function | None:
        """Look a function up, users' own first; None if it is not available.

        With `internal`, find what `call_internal` would call.
        """
        try:
            return look_up(self, name, kind, internal)
        except UnknownFunctionError:
            return None

    def function(self, name: str, kind: Kind = "modules") -> Function:
        """As `find`, but say why a function is not available."""
        if found := look_up(self, name, kind):
            return found
        module, _, rest = name.partition(".")
        if siblings := self.function_names(kind, module):
            hint = did_you_mean(name, siblings)
        elif published := extension_hint(name):
            hint = published
        else:
            hint = did_you_mean(module, built_in_modules(kind)).replace("'?", f".{rest}'?")
            hint = hint if hint and find_built_in(kind, hint.split("'")[1]) else ""
        raise UnknownFunctionError(f"'{name}' is not available.{hint}")

    def function_names(self, kind: Kind = "modules", module: str | None = None) -> list[str]:
        own = (n for n in self.extensions.names(kind) if not module or n.startswith(f"{module}."))
        names = {*built_in_names(kind, module), *own}
        return sorted(name for name in names if is_enabled(self, name, kind))

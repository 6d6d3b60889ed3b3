"""The users' modules of one context, and the globals that they are given."""

from collections.abc import Callable
from functools import partial
from typing import Any

from saltern import logs
from saltern.compat import served
from saltern.compat.callables import as_callable
from saltern.compat.dunders import Functions, Live, MasterOpts, Opts
from saltern.compat.faults import MARKER
from saltern.compat.importing import Importer
from saltern.compat.library import Library
from saltern.compat.runtime import Runtime
from saltern.config import MasterConfig
from saltern.errors import UnknownFunctionError
from saltern.registry import Context
from saltern.registry.functions import Kind


class Loader:
    def __init__(
        self, ctx: Context, sources: Callable[[str], dict[str, str]], context: dict[Any, Any]
    ) -> None:
        self.ctx = ctx
        self._runtime = Runtime(ctx, Importer(sources, self.dunders), context)
        self._libraries: dict[str, Library] = {}
        grains, pillar = Live(lambda: ctx.grains), Live(lambda: ctx.pillar)
        self._dunders: dict[str, Any] = {
            MARKER: self._runtime,
            "__context__": context,
            "__grains__": grains,
            "__pillar__": pillar,
            "__opts__": Opts(lambda: ctx.opts, grains=grains, pillar=pillar),
            "__salt__": self._functions("modules"),
            "__states__": self._functions("states"),
            "__runner__": self._functions("runners"),
            "__runners__": self._functions("runners"),
            "__proxy__": self._functions("proxy"),
            "__ret__": self._functions("returners"),
            "__utils__": Functions(self._utility, lambda: self.library("utils").functions()),
            "__low__": Live(lambda: ctx.state.low if ctx.state else {}),
            "__running__": Live(lambda: ctx.state.run.results if ctx.state else {}),
        }
        self._runtime.importer.share(self._dunders)

    def library(self, kind: str) -> Library:
        if kind not in self._libraries:
            self._libraries[kind] = Library(self._runtime, kind)
        return self._libraries[kind]

    def dunders(self, kind: str) -> dict[str, Any]:
        """The globals for code that is about to run, which may log and import `salt.*`."""
        logs.activate()
        served.install()
        own: dict[str, Any] = {"__builtins__": self._runtime.importer.builtins_for(kind)}
        if kind == "runners":
            own["__salt__"] = self._dunders["__runner__"]
        if kind == "runners" or (kind == "sdb" and self._is_sdb_runner()):
            own["__opts__"] = MasterOpts(self._dunders["__opts__"])
        return self._dunders | self._runtime.state_dunders() | own

    def _is_sdb_runner(self) -> bool:
        return isinstance(self.ctx.config, MasterConfig) and self.ctx.job.function[:4] == "sdb."

    def _functions(self, kind: Kind) -> Functions:
        return Functions(
            lambda name: as_callable(self._runtime, self.ctx.function(name, kind), kind),
            partial(self.ctx.function_names, kind),
        )

    def _utility(self, name: str) -> Callable[..., Any]:
        if function := self.library("utils").find(name):
            return function.unguarded
        if utility := served.utility(name):
            return utility
        raise UnknownFunctionError(f"'{name}' is neither in _utils nor served by Saltern")

"""What users' code finds around it while it runs for one context."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

from saltern import logs
from saltern.compat import served
from saltern.compat.dunders import Functions, Live, Opts, plain, unwrap
from saltern.compat.faults import MARKER, as_salt_errors, locate
from saltern.compat.functions import UserFunction
from saltern.compat.importing import Importer
from saltern.compat.library import Library
from saltern.errors import (
    ArgumentError,
    CommandError,
    PillarError,
    SalternError,
    UnknownFunctionError,
)
from saltern.registry import Context
from saltern.registry.functions import Function, Kind

log = logs.Log(__name__)


class Runtime:
    def __init__(
        self, ctx: Context, sources: Callable[[str], dict[str, str]], context: dict[Any, Any]
    ) -> None:
        self.ctx, self.context = ctx, context
        self.importer = Importer(sources, self.dunders)
        self._libraries: dict[str, Library] = {}
        grains, pillar = Live(lambda: ctx.grains), Live(lambda: ctx.pillar)
        self._dunders: dict[str, Any] = {
            MARKER: self,
            "__context__": context,
            "__grains__": grains,
            "__pillar__": pillar,
            "__opts__": Opts(lambda: ctx.opts, grains=grains, pillar=pillar),
            "__salt__": self._functions("modules"),
            "__states__": self._functions("states"),
            "__runner__": self._functions("runners"),
            "__proxy__": self._functions("proxy"),
            "__ret__": self._functions("returners"),
            "__utils__": Functions(self._utility, lambda: self.library("utils").functions()),
            "__low__": Live(lambda: ctx.state.low if ctx.state else {}),
            "__running__": Live(lambda: ctx.state.results if ctx.state else {}),
        }
        self.importer.share(self._dunders)

    def library(self, kind: str) -> Library:
        if kind not in self._libraries:
            self._libraries[kind] = Library(self, kind)
        return self._libraries[kind]

    def dunders(self, kind: str) -> dict[str, Any]:
        """The globals for code that is about to run, which may log and import `salt.*`."""
        logs.activate()
        served.install()
        own = {"__builtins__": self.importer.builtins_for(kind)}
        if kind == "runners":
            own["__salt__"] = self._dunders["__runner__"]
        return self._dunders | self._run_dunders() | own

    @contextmanager
    def running(self, file: str) -> Iterator[None]:
        """The boundary around users' code: whatever it raises leaves as a UserCodeError."""
        try:
            with self.importer.active():
                yield
        except PillarError:
            raise
        except (Exception, SystemExit) as error:
            log.emit(logs.LEVELS["debug"], "%s raised an error", file, exc_info=True)
            raise locate(error, file, self.ctx.config.extension_modules) from error

    @contextmanager
    def in_state(self, test: bool) -> Iterator[None]:
        opts = self.ctx.opts
        previous, opts["test"] = opts["test"], test
        self._refresh_states()
        try:
            yield
        finally:
            opts["test"] = previous

    def adapt(self, function: Function, kind: Kind = "modules") -> Callable[..., Any]:
        """A function as users' code calls it."""
        if isinstance(function, UserFunction):
            self._refresh_states()
            return function.unguarded

        def call(*args: Any, **kwargs: Any) -> Any:
            # Users pass their own keywords on, with the job's and the state's bookkeeping.
            given = {key: unwrap(each) for key, each in kwargs.items() if not key.startswith("__")}
            if kind == "states":
                return self._run_state(function, args, given)
            with as_salt_errors():
                return function.call(self.ctx, [unwrap(each) for each in args], given)

        call.__name__, call.__doc__ = function.name.partition(".")[2], function.doc
        call.__module__ = self.importer.root
        return call

    def _run_dunders(self) -> dict[str, Any]:
        """The dunders that are plain values, and so must be set anew for each state."""
        ctx = self.ctx
        return {
            "__env__": ctx.saltenv,
            "__lowstate__": ctx.state.chunks if ctx.state else [],
            "__user__": ctx.config.user or "root",
            "__instance_id__": str(id(ctx)),
            "__jid__": ctx.job.jid,
        }

    def _refresh_states(self) -> None:
        values = self._run_dunders()
        for module in self.importer.modules("states"):
            vars(module).update(values)

    def _functions(self, kind: Kind) -> Functions:
        return Functions(
            lambda name: self.adapt(self.ctx.function(name, kind), kind),
            partial(self.ctx.function_names, kind),
        )

    def _utility(self, name: str) -> Callable[..., Any]:
        if function := self.library("utils").find(name):
            return function.unguarded
        if utility := served.utility(name):
            return utility
        raise UnknownFunctionError(f"'{name}' is neither in _utils nor served by Saltern")

    def _run_state(
        self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        """Run a built-in state for a user's, and give its result as Salt's function would."""
        from saltern.engine.arguments import describe_lacking, describe_stray, sort_arguments
        from saltern.engine.converging import converge, failure

        arguments = sort_arguments(plain(kwargs), function)
        try:
            if arguments.lacking:
                raise ArgumentError(describe_lacking(arguments.lacking, function))
            plan = function.call(self.ctx, plain(args), arguments.own)
            outcome = converge(plan, bool(self.ctx.opts["test"]))
        except (SalternError, OSError) as error:
            outcome = failure(error)
        warnings = [*outcome.warnings, *(describe_stray(key, function) for key in arguments.stray)]
        return {
            "name": args[0] if args else kwargs.get("name"),
            "result": outcome.result,
            "comment": outcome.comment,
            "changes": outcome.changes,
            **outcome.extra,
            **({"warnings": warnings} if warnings else {}),
        }


def calling_runtime() -> Runtime:
    """The runtime of the users' code that is up the stack.

    The `salt.*` modules are shared by every minion in a process, so they cannot hold one.
    """
    frame: FrameType | None = sys._getframe()
    while frame:
        if isinstance(runtime := frame.f_globals.get(MARKER), Runtime):
            return runtime
        frame = frame.f_back
    raise CommandError("This part of salt.* works only within a module that Saltern loaded")

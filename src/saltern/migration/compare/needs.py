"""What a host uses under Salt that Saltern lacks.

It reads Salt's low state, so that a host which Saltern cannot compile still gets a full list.
"""

from collections.abc import Iterator
from functools import cached_property

from saltern.compat import UserCode
from saltern.engine.arguments import sort_arguments
from saltern.engine.auditing import functions_called_by
from saltern.errors import SalternError
from saltern.migration.compare.masking import without_pillar
from saltern.migration.compare.records import Compiled, Low
from saltern.migration.compare.salt_library import SaltLibrary
from saltern.migration.findings import Finding, declines_to_load, lacks_named_in, missing_function
from saltern.migration.imports import unserved_names
from saltern.migration.platforms import missing_providers
from saltern.registry import Context
from saltern.registry.functions import Function, Kind
from saltern.registry.published import extension_with


class Needs:
    def __init__(self, ctx: Context, library: SaltLibrary, salt: Compiled) -> None:
        self._host, self._library, self._salt = ctx, library, salt
        self.caveats: list[str] = []

    @cached_property
    def _ctx(self) -> Context:
        """The host with no stand-ins for the functions that it lacks."""
        host = self._host
        ctx = Context(host.config, host.node)
        ctx.extensions = UserCode(host)
        return ctx

    def unmet(self) -> Iterator[Finding]:
        salt, low = self._salt, self._salt.low or []
        yield from missing_providers(self._ctx, {state["state"] for state in low})
        for kind in ("modules", "states"):
            yield from self._own_modules(kind)
        yield from self._imports({state.get("__env__", "base") for state in low})
        called = [call.name for call in salt.calls]
        for state in low:
            yield from self._state(state)
            called += functions_called_by(state)
        for name in dict.fromkeys(called):
            if not self._find("modules", name):
                yield from self._missing("modules", name)

    def _find(self, kind: Kind, name: str) -> Function | None:
        try:
            return self._ctx.find(name, kind)
        except ImportError:  # a library or a part of Saltern that it needs is not installed
            return None

    def _state(self, state: Low) -> Iterator[Finding]:
        name = f"{state['state']}.{state['fun']}"
        if not (function := self._find("states", name)):
            yield from self._missing("states", name)
            return
        watcher = f"{state['state']}.mod_watch"
        is_watching = "watch" in state or "listen" in state
        if (
            is_watching
            and self._library.has("states", watcher)
            and not self._find("states", watcher)
        ):
            yield Finding("state", watcher, "Its watch would have no effect.")
        arguments = sort_arguments(state, function)
        read = [k for k in arguments.unknown if state.get(k) and self._library.reads(name, k)]
        for key in (*arguments.unsupported, *read):
            yield Finding("argument", f"{key} of {name}")

    def _missing(self, kind: Kind, name: str) -> Iterator[Finding]:
        if name in self._salt.own.get(kind, ()):
            return  # its module is reported
        why = self._why_missing(kind, name)
        if imports := _unserved_imports(why):
            yield from (Finding("import", each, f"{name} needs it.") for each in imports)
        elif declines_to_load(why):
            module = name.partition(".")[0]
            self.caveats.append(
                f"The module {module} is installed, but does not load on this master."
            )
        elif self._library.has(kind, name):
            yield missing_function("state" if kind == "states" else "function", name)
        elif package := extension_with(name):
            self.caveats.append(
                f"It uses {package}, which this master's Salt lacks too. If the minion has that "
                "extension, install it beside Saltern."
            )
        else:
            self.caveats.append(f"It uses {name}, which this master's Salt lacks too.")

    def _why_missing(self, kind: Kind, name: str) -> str:
        try:
            self._ctx.function(name, kind)
        except (SalternError, ImportError) as error:
            return str(error)
        return ""

    def _own_modules(self, kind: Kind) -> Iterator[Finding]:
        for name in self._salt.own.get(kind, ()):
            why, module = self._why_missing(kind, name), f"_{kind}/{name.partition('.')[0]}"
            if imports := _unserved_imports(why):
                yield from (Finding("import", each, f"{module} needs it.") for each in imports)
            elif why:
                cause = why.partition("not available: ")[2].partition("\n")[0]
                yield Finding("import", module, without_pillar(cause, self._salt.pillar))

    def _imports(self, environments: set[str]) -> Iterator[Finding]:
        """Loading has shown what stops `_modules` and `_states`, but grains came from the cache."""
        for saltenv in sorted(environments):
            for each in unserved_names(self._ctx, saltenv):
                if each.stops_loading and each.path.startswith("_grains/"):
                    yield Finding("import", each.name, f"{each.path} needs it.")
                elif not (each.stops_loading and each.path.startswith(("_modules/", "_states/"))):
                    self.caveats.append(
                        f"{each.path}, line {each.line}, uses {each.name}, which Saltern does not "
                        "provide. Code that reaches it will fail."
                    )


def _unserved_imports(error: str) -> list[str]:
    return [each.subject for each in lacks_named_in(error) if each.kind == "import"]

"""Putting stand-ins that report to a trace in place of a context's data and services."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import is_
from typing import Any, Protocol, cast

from saltern.errors import UnknownFunctionError
from saltern.registry import Context
from saltern.registry.functions import Function, Kind, find_built_in
from saltern.registry.services import Extensions, Files
from saltern.render.inputs import Watcher, recorders
from saltern.render.inputs.mapping import ALL_KEYS, WatchedDict
from saltern.render.reuse.observing import MAPPINGS, Key

# The `data` functions of these modules use the id only through recorded inputs. Any other might
# read `ctx.config.id`, and then no other minion may have the result.
_KNOWN_MODULES = ("config", "defaults", "grains", "hashutil", "log", "match", "pillar", "slsutil")


class Listener(Watcher, Protocol):
    ctx: Context

    def rule_out(self) -> None: ...

    def add(self, key: Key, value: Any) -> None: ...

    def call_function(
        self, function: Function, reads: bool, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any: ...


class _Mapping:
    """`original` is the context's own dict. A render has `watched`, with the same values."""

    def __init__(self, original: dict[Any, Any], listener: Callable[[Any], None]) -> None:
        self.original, self.listener = original, listener
        self.watched = original if isinstance(original, WatchedDict) else WatchedDict(original)
        self._keys, self._values = [*dict.keys(original)], [*dict.values(original)]

    def carry_over(self, source: dict[Any, Any], copy: dict[Any, Any]) -> bool:
        """If `source` has changed at its top level, do the same to `copy` and say so."""
        keys, values = [*dict.keys(source)], [*dict.values(source)]
        if keys == self._keys and all(map(is_, values, self._values)):
            return False
        self._keys, self._values = keys, values
        dict.clear(copy)
        dict.update(copy, zip(keys, values, strict=True))
        return True


class Watch:
    def __init__(self, trace: Listener) -> None:
        self._trace, self._ctx = trace, trace.ctx
        ctx = trace.ctx
        self._mappings = {
            kind: _Mapping(getattr(ctx, kind), partial(self._note, kind)) for kind in MAPPINGS
        }
        self._originals: dict[str, Any] = {k: m.original for k, m in self._mappings.items()}
        self._originals |= {"extensions": ctx.extensions, "files": vars(ctx).get("files")}
        self._stand_ins: dict[str, Any] = {k: m.watched for k, m in self._mappings.items()}
        self._stand_ins["extensions"] = _Extensions(ctx.extensions, trace)
        self._stand_ins["files"] = watched_files(trace, "files", self._files)
        self.is_on = False

    def start(self) -> None:
        own = vars(self._ctx)
        if self._originals["files"] is None:  # a call may have opened the tree meanwhile
            self._originals["files"] = own.get("files")
        for name, original in self._originals.items():
            if own.get(name) is original:
                own[name] = self._stand_ins[name]
            else:  # a call has replaced it
                self._trace.rule_out()
        for mapping in self._mappings.values():
            if mapping.carry_over(mapping.original, mapping.watched):
                self._trace.rule_out()
            mapping.watched._listeners.insert(0, mapping.listener)  # others pop theirs
        self._ctx.shared(recorders).append(self._trace)
        self.is_on = True

    def write_back(self) -> None:
        """What a template has set at the top level must reach the templates after it."""
        for mapping in self._mappings.values():
            if mapping.carry_over(mapping.watched, mapping.original):
                self._trace.rule_out()

    def stop(self) -> None:
        own = vars(self._ctx)
        for name, stand_in in self._stand_ins.items():
            if own.get(name) is stand_in:
                own[name] = self._originals[name]
        if "files" in own and own["files"] is None:
            del own["files"]
        for mapping in self._mappings.values():
            mapping.watched._listeners.remove(mapping.listener)
        self._ctx.shared(recorders).remove(self._trace)
        self.is_on = False

    def look(self, kind: str, *asked: Any) -> Any:
        data = self._mappings[kind].watched
        return dict.get(data, asked[0], ...) if asked else list(dict.keys(data))

    def original(self, value: Any) -> Any:
        return next((m.original for m in self._mappings.values() if m.watched is value), value)

    def _note(self, kind: str, name: Any) -> None:
        self._trace.note((kind,) if name is ALL_KEYS else (kind, name))

    def _files(self) -> Files:
        if self._originals["files"] is None:
            self._originals["files"] = self._ctx.node.files()
        return cast(Files, self._originals["files"])


def watched_files(trace: Listener, kind: str, open_tree: Callable[[], Files]) -> Files:
    return cast(Files, _Files(trace, kind, open_tree))


class _Files:
    """It records the very answers that it gives, since a file can change at any moment."""

    def __init__(self, trace: Listener, kind: str, open_tree: Callable[[], Files]) -> None:
        self._trace, self._kind, self._open = trace, kind, open_tree

    def __getattr__(self, name: str) -> Any:
        if name in ("environments", "find", "read", "digest", "walk", "local_path"):
            return partial(self._ask, name)
        if name != "prefetch":
            self._trace.rule_out()
        return self._open() if name == "unrecorded" else getattr(self._open(), name)

    def _ask(self, method: str, *args: Any) -> Any:
        try:
            answer = getattr(self._open(), method)(*args)
        except BaseException:
            self._trace.rule_out()
            raise
        self._trace.add((self._kind, method, *args), answer)
        if method == "local_path":  # whoever asked can read it
            self._ask("read", *args)
        return answer


class _Extensions:
    """Users' code is asked for a function first, so this can wrap a built-in one too."""

    def __init__(self, extensions: Extensions, trace: Listener) -> None:
        self._extensions, self._trace = extensions, trace

    def __getattr__(self, name: str) -> Any:
        self._trace.rule_out()
        return getattr(self._extensions, name)

    def names(self, kind: Kind) -> list[str]:
        self._trace.note(("extensions", "names", kind))
        return self._extensions.names(kind)

    def sources(self, kind: str) -> dict[str, str]:
        self._trace.note(("extensions", "sources", kind))
        return self._extensions.sources(kind)

    def find(self, kind: Kind, name: str) -> Function | None:
        self._trace.note(("function", kind, name))
        try:
            own = self._extensions.find(kind, name)
        except UnknownFunctionError:  # a module that declined to load leaves the built-in one
            if not find_built_in(kind, name):
                raise
            own = None
        if not (function := own or find_built_in(kind, name)):
            return None
        if function.effect == "data" and not own:
            if name.partition(".")[0] not in _KNOWN_MODULES:
                self._trace.note(("id",))
            return None
        reads = function.effect == "reads" and kind == "modules" and not own
        return cast(Function, _Function(function, reads, self._trace))


class _Function:
    def __init__(self, function: Function, reads: bool, trace: Listener) -> None:
        self._function, self._reads, self._trace = function, reads, trace

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def call(self, ctx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self._trace.call_function(self._function, self._reads, args, kwargs)

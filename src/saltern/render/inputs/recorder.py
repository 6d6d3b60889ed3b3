"""Watching a context, to record what the renders in it use."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, cast

from saltern.messages.codec import pack, unpack
from saltern.registry import Context
from saltern.registry.functions import BuiltIn, Function, Kind, find_built_in
from saltern.registry.services import Extensions, FileInfo, Files, Listing
from saltern.render.inputs import Call, recorders
from saltern.render.inputs.mapping import ALL_KEYS, watch
from saltern.render.inputs.record import MAPPINGS, Inputs, Key, fingerprint, observe

T = TypeVar("T")

# These only render or read the tree, and are recorded as they do, unless `path` leads elsewhere.
_IN_THE_TREE = ("slsutil.renderer", "cp.get_file_str")
_ONLY_RENDER = ("jinja.load_map", "jinja.import_yaml", "jinja.import_json")


class CallWatcher:
    """Sees each call that is not `data`. A subclass may refuse it, or answer it."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        ctx.extensions = cast(Extensions, _WatchedFunctions(ctx.extensions, self))
        ctx.shared(recorders).append(self)

    def call(self, call: Call, run: Callable[[], T]) -> T:
        return run()

    def note(self, key: Key) -> None:
        """An input is about to be used."""

    def match(self, target: str, matcher: str | None, run: Callable[[], bool]) -> bool:
        return run()


class Recorder(CallWatcher):
    """Records for a state tree. It takes over `ctx`'s grains, pillar, opts and files."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._open: list[Inputs] = []
        ctx.files = _RecordedFiles(ctx.files, self.note)
        for kind in MAPPINGS:
            setattr(ctx, kind, watch(getattr(ctx, kind), partial(self._note_key, kind)))

    @contextmanager
    def recording(self) -> Iterator[Inputs]:
        """Collect what is used inside. An outer recording gets all that an inner one does."""
        self._open.append(Inputs())
        try:
            self.note(("config",))
            for kind in MAPPINGS:
                if not dict.__len__(getattr(self.ctx, kind)):  # `json` asks an empty dict nothing
                    self.note((kind,))
            yield self._open[-1]
        finally:
            self._open.pop()

    def note(self, key: Key) -> None:
        if self._open and key not in self._open[-1].digests:
            self._add(key, observe(self.ctx, key))

    def call(self, call: Call, run: Callable[[], T]) -> T:
        arguments = [list(call.args), dict(call.kwargs)]
        if call.kind != "reads" or unpack(packed := pack(arguments)) != arguments:
            self._rule_out_reuse(call)
            return run()
        key = ("call", call.name, packed)
        try:
            result = run()
        except Exception:
            self._rule_out_reuse(call)
            raise
        digest = fingerprint(result)
        if any(inputs.digests.get(key, digest) != digest for inputs in self._open):
            self._rule_out_reuse(call)  # it has given two answers
        self._add(key, digest)
        return result

    def _note_key(self, kind: str, name: Any) -> None:
        self.note((kind,) if name is ALL_KEYS else (kind, name))

    def _add(self, key: Key, digest: bytes) -> None:
        for inputs in self._open:
            inputs.digests.setdefault(key, digest)

    def _rule_out_reuse(self, call: Call) -> None:
        for inputs in self._open:
            if call.name not in inputs.unrepeatable:
                inputs.unrepeatable.append(call.name)


class _RecordedFiles:
    def __init__(self, files: Files, note: Callable[[Key], None]) -> None:
        self.unrecorded, self._note = files, note

    def environments(self) -> list[str]:
        self._note(("environments",))
        return self.unrecorded.environments()

    def find(self, path: str, saltenv: str) -> FileInfo | None:
        self._note(("find", path, saltenv))
        return self.unrecorded.find(path, saltenv)

    def read(self, path: str, saltenv: str) -> bytes:
        self._note(("content", path, saltenv))
        return self.unrecorded.read(path, saltenv)

    def digest(self, path: str, saltenv: str) -> str:
        self._note(("content", path, saltenv))
        return self.unrecorded.digest(path, saltenv)

    def local_path(self, path: str, saltenv: str) -> str:
        self._note(("content", path, saltenv))
        return self.unrecorded.local_path(path, saltenv)

    def walk(self, folder: str, saltenv: str) -> Listing:
        self._note(("walk", folder, saltenv))
        return self.unrecorded.walk(folder, saltenv)

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        self.unrecorded.prefetch(paths, saltenv)


class _WatchedFunctions:
    """Users' code is asked for a function first, so this can wrap a built-in one too."""

    def __init__(self, extensions: Extensions, watcher: CallWatcher) -> None:
        self._extensions, self._watcher = extensions, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._extensions, name)

    def find(self, kind: Kind, name: str) -> Function | None:
        own = self._extensions.find(kind, name)
        if kind != "modules":
            return own
        function = own or find_built_in(kind, name)
        if function is None or (function.effect == "data" and not own):
            return None
        return cast(Function, _WatchedFunction(function, self._watcher))


class _WatchedFunction:
    def __init__(self, function: Function, watcher: CallWatcher) -> None:
        self._function, self._watcher = function, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def call(self, ctx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        function = self._function
        run = partial(function.call, ctx, args, kwargs)
        if isinstance(function, BuiltIn) and _stays_in_the_tree(function.name, args, kwargs):
            return run()
        if function.effect == "reads":
            return self._watcher.call(Call("reads", function.name, args, kwargs), run)
        return self._watcher.call(Call("writes", function.name, args, kwargs), run)


def _stays_in_the_tree(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if name not in _IN_THE_TREE:
        return name in _ONLY_RENDER
    paths = filter(None, [*args[:1], kwargs.get("path")])
    return all(isinstance(path, str) and path.startswith("salt://") for path in paths)

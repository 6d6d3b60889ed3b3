"""Copying users' Python from the state tree to `extension_modules`, where it is loaded from."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.errors import ArgumentError, IncompleteGrainsError, PillarError
from saltern.logs import Log
from saltern.registry import Context

log = Log(__name__)

MINION_KINDS = (
    *("beacons", "engines", "grains", "modules", "proxy", "renderers", "returners", "sdb"),
    *("states", "utils"),
)
MASTER_KINDS = ("pillar", "tops")  # a masterless minion is its own master
# Salt has these too. They are copied on request, so that scripts get their answer, but never run.
UNUSED_KINDS = (
    *("clouds", "executors", "log_handlers", "matchers", "output"),
    *("resources", "serializers", "thorium"),
)
_ENVIRONMENTS_FILE = "grains_saltenvs"


class Selection(Struct, frozen=True):
    """Names to keep and to leave out: by kind, or as comma-separated text for every kind."""

    whitelist: Any = None
    blacklist: Any = None

    def admits(self, kind: str, name: str) -> bool:
        wanted, refused = _names_for(kind, self.whitelist), _names_for(kind, self.blacklist)
        return (wanted is None or name in wanted) and name not in (refused or ())


class Synced(Struct, frozen=True):
    """Files by their names in a result, such as "modules.inventory"."""

    copied: list[str] = []
    removed: list[str] = []


def sync_kinds(
    ctx: Context, kinds: Iterable[str] | None = None, saltenvs: Sequence[str] | None = None
) -> dict[str, list[str]]:
    """Bring users' Python up to date, and name what was copied or removed, by kind.

    The defaults are every kind that this node runs, and the environments of its top file.
    """
    synced = _sync(ctx, list(kinds or _own_kinds(ctx)), saltenvs, _selection(ctx))
    return {kind: each.copied + each.removed for kind, each in synced.items()}


def copy_kinds(
    ctx: Context, kinds: Iterable[str], saltenv: Any, whitelist: Any, blacklist: Any
) -> dict[str, list[str]]:
    """Sync with a user's arguments, and name what was copied, under Salt's names for the kinds."""
    synced = _sync(ctx, list(kinds), _split(saltenv), _selection(ctx, whitelist, blacklist))
    return {"proxymodules" if k == "proxy" else k: each.copied for k, each in synced.items()}


def _sync(
    ctx: Context, kinds: list[str], saltenvs: Sequence[str] | None, selection: Selection
) -> dict[str, Synced]:
    saltenvs = saltenvs or _top_environments(ctx)
    for saltenv in saltenvs:
        ctx.files.prefetch([f"_{kind}" for kind in kinds], saltenv)
    synced = {kind: Synced() for kind in kinds}
    for kind in kinds:
        wanted = _wanted(ctx, kind, saltenvs, selection)
        folder = os.path.join(ctx.config.extension_modules, kind)
        if not wanted and not os.path.isdir(folder):
            continue
        if kind == "grains":
            _remember_environments(ctx, saltenvs)
        if any(_differences(ctx, kind, wanted)):
            with _locked(ctx.config.extension_modules):
                synced[kind] = _apply(ctx, kind, wanted)
        # Even with no difference: another job may have copied them since this one last looked.
        ctx.extensions.reload()
    return synced


def _wanted(ctx: Context, kind: str, saltenvs: Sequence[str], keep: Selection) -> dict[str, str]:
    """The environment that supplies each path below `_KIND`. A later one wins."""
    return {
        path: saltenv
        for saltenv in saltenvs
        for found in ctx.files.walk(f"_{kind}", saltenv).files
        if (path := found.partition("/")[2]).endswith((".py", ".so"))
        and keep.admits(kind, _module_name(path))
    }


def _differences(ctx: Context, kind: str, wanted: dict[str, str]) -> tuple[list[str], list[str]]:
    """The paths to copy, and those to remove."""
    folder = os.path.join(ctx.config.extension_modules, kind)
    stale = [
        path
        for path, saltenv in wanted.items()
        if _digest(f"{folder}/{path}") != ctx.files.digest(f"_{kind}/{path}", saltenv)
    ]
    present = files_below(folder) if ctx.config.clean_dynamic_modules else []
    return stale, [path for path in present if path not in wanted]


def _apply(ctx: Context, kind: str, wanted: dict[str, str]) -> Synced:
    from saltern.host.files import replace_file

    folder = os.path.join(ctx.config.extension_modules, kind)
    stale, surplus = _differences(ctx, kind, wanted)  # again, under the lock
    for path in stale:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(f"{folder}/{path}"), exist_ok=True)
        replace_file(
            f"{folder}/{path}", ctx.files.read(f"_{kind}/{path}", wanted[path]), mode=0o600
        )
    for path in surplus:
        os.unlink(f"{folder}/{path}")
    for parent, _, _ in os.walk(folder, topdown=False):
        if not os.listdir(parent):
            os.rmdir(parent)
    if stale and kind in (*UNUSED_KINDS, "wrapper"):
        log.warning("Saltern copied _%s, but does not run that kind of module", kind)
    copied, removed = ([f"{kind}.{_module_name(p)}" for p in paths] for paths in (stale, surplus))
    return Synced(copied, removed)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Lock the folder against other processes and threads. A crash releases the lock."""
    import fcntl

    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, ".lock"), "ab", opener=_open_private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _digest(path: str) -> str | None:
    from saltern.host.files import file_digest

    try:
        return file_digest(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def files_below(folder: str) -> list[str]:
    walk = os.walk(folder)
    return sorted(os.path.relpath(f"{top}/{n}", folder) for top, _, names in walk for n in names)


def _module_name(path: str) -> str:
    return os.path.splitext(path)[0].replace("/", ".")


def _top_environments(ctx: Context) -> list[str]:
    if chosen := ctx.opts["saltenv"]:
        return [chosen]
    if isinstance(ctx.config, MasterConfig) or ctx.files.environments() == ["base"]:
        return ["base"]
    from saltern.engine.session import Options, Session
    from saltern.engine.top import top_matches

    try:
        return list(top_matches(Session(ctx, Options()))) or ["base"]
    except PillarError as error:
        # Syncing is how grains are mended, so it must not need them.
        if isinstance(error, IncompleteGrainsError) and (last := _last_environments(ctx)):
            return last
        if os.path.isdir(os.path.join(ctx.config.extension_modules, "grains")):
            raise
        return ["base"]  # pillar may be failing because it needs the first custom grains


def _last_environments(ctx: Context) -> list[str]:
    """Those that `_grains` was last copied from."""
    try:
        with open(os.path.join(ctx.config.cachedir, _ENVIRONMENTS_FILE)) as file:
            return [name for name in file.read().splitlines() if name in ctx.files.environments()]
    except (OSError, UnicodeError):
        return []


def _remember_environments(ctx: Context, saltenvs: Sequence[str]) -> None:
    from saltern.host.files import replace_file

    if list(saltenvs) != _last_environments(ctx):
        with suppress(OSError):
            path = os.path.join(ctx.config.cachedir, _ENVIRONMENTS_FILE)
            replace_file(path, "\n".join(saltenvs).encode())


def _own_kinds(ctx: Context) -> tuple[str, ...]:
    if isinstance(ctx.config, MasterConfig):
        return (*MINION_KINDS, *MASTER_KINDS, "queues", "runners")
    return (*MINION_KINDS, *MASTER_KINDS) if is_own_master(ctx) else MINION_KINDS


def is_own_master(ctx: Context) -> bool:
    return getattr(ctx.config, "file_client", "local") == "local"


def _selection(ctx: Context, whitelist: Any = None, blacklist: Any = None) -> Selection:
    config = ctx.config
    return Selection(whitelist or config.extmod_whitelist, blacklist or config.extmod_blacklist)


def _names_for(kind: str, names: Any) -> list[str] | None:
    return _split(names.get(kind) if isinstance(names, dict) else names)


def _split(names: Any) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, dict):
        raise ArgumentError(f"Expected a name or a list of names, not {names!r:.100}")
    each = names if isinstance(names, list | tuple) else str(names).split(",")
    return [str(name).strip() for name in each]

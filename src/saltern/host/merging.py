"""Moving the contents of a finished, private folder into one that may hold other things."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.files import set_access
from saltern.host.folders import is_within, move_over, staging_area
from saltern.host.paths import ancestors, is_below


class Merge(Struct, frozen=True, kw_only=True):
    """What a merge does, by paths that are relative to both folders."""

    removed: list[str]
    moved: list[str]
    modes: dict[str, int]  # for folders that are there already


def plan_merge(
    source: str,
    target: str,
    *,
    removed: Collection[str] = (),
    with_modes: Collection[str] = (),
    keep_existing: bool = False,
) -> Merge:
    """Check that `source` fits into `target`, which this leaves as it is.

    Of the folders that both have, those in `with_modes` are to get their mode from `source`.
    """
    merge = Merge(removed=sorted(removed), moved=[], modes={})

    def visit(folder: str) -> None:
        for name in sorted(os.listdir(os.path.join(source, folder))):
            path = os.path.join(folder, name)
            new, old = os.path.join(source, path), os.path.join(target, path)
            if path in removed or not os.path.lexists(old):
                merge.moved.append(path)
            elif _is_folder(new) and os.path.isdir(old):
                if not is_within(old, target):
                    raise CommandError(f"{old} is a symbolic link that leads out of {target}")
                if path in with_modes and not keep_existing and _is_folder(old):
                    merge.modes[path] = _mode_of(new)
                os.chmod(new, 0o700)  # it is only emptied
                with _opened(old, stat.S_IXUSR):
                    visit(path)
            elif _is_folder(new) or _is_folder(old):
                raise CommandError(f"{old} is not of the type that the archive has for it")
            elif not keep_existing:
                merge.moved.append(path)

    visit("")
    return merge


def apply_merge(merge: Merge, source: str, target: str) -> None:
    """What is to be removed is only set aside until the end, and comes back after a failure."""

    def inside(path: str) -> str:
        # Checked at each use: an earlier move may have redirected a link on the way.
        full = os.path.join(target, path)
        if not is_within(os.path.dirname(full), target):
            raise CommandError(f"{full} lies behind a symbolic link that leads out of {target}")
        return full

    with ExitStack() as closing:  # in reverse, so a folder is closed after those inside it
        for folder in _folders_on_the_way(merge):
            if _is_folder(full := inside(folder)):
                closing.enter_context(_opened(full, stat.S_IRWXU, merge.modes.get(folder)))
        aside = closing.enter_context(staging_area(target))
        on_failure = closing.enter_context(ExitStack())
        for number, path in enumerate(merge.removed):
            _move(full := inside(path), kept := os.path.join(aside, str(number)))
            on_failure.callback(_move, kept, full)
        for path in merge.moved:
            _move(os.path.join(source, path), inside(path))
        on_failure.pop_all()


def names_needed_by(path: str) -> set[str]:
    """Each folder, link and file that finding `path` uses, with the links above it resolved."""
    needed: set[str] = set()
    ahead = [os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path]
    while ahead:
        path = ahead.pop()
        for step in (*ancestors(path), path):
            folder, name = os.path.split(step)
            entry = os.path.join(os.path.realpath(folder), name)
            if name not in ("", ".", "..") and entry not in needed:
                needed.add(entry)
                if os.path.islink(entry):
                    ahead.append(os.path.join(os.path.dirname(entry), os.readlink(entry)))
    return needed


def sparing(folder: str, doomed: Collection[str], needed: Collection[str]) -> list[str]:
    """What may go of these paths in `folder`, if the `names_needed_by` a file are to stay."""
    removable = []
    for path in doomed:
        if (entry := entry_of(folder, path)) not in needed:
            removable.append(path)
        elif _is_folder(entry):
            inner = [os.path.join(path, name) for name in sorted(os.listdir(entry))]
            removable += sparing(folder, inner, needed)
    return removable


def entry_of(folder: str, path: str) -> str:
    """A path in `folder`, as `names_needed_by` spells it."""
    parent, name = os.path.split(os.path.join(folder, path))
    return os.path.join(os.path.realpath(parent), name)


def is_needed_by(path: str, folder: str) -> bool:
    """Whether emptying `folder` would take `path` away."""
    folder = os.path.realpath(folder)
    return any(name != folder and is_below(name, folder) for name in names_needed_by(path))


def _folders_on_the_way(merge: Merge) -> list[str]:
    parents = {os.path.dirname(path) for path in (*merge.removed, *merge.moved)}
    folders = (parents | merge.modes.keys()) - {""}
    return sorted(folders.union(*map(ancestors, folders)))


@contextmanager
def _opened(folder: str, needed: int, final: int | None = None) -> Iterator[None]:
    """Let its owner work in a read-only folder. Others get no more than either mode gives them."""
    before = _mode_of(folder)
    after = before if final is None else final
    is_owner = os.geteuid() != 0 and os.stat(folder).st_uid == os.geteuid()
    meanwhile = before & (after | ~0o777) | (needed if is_owner else 0)
    if meanwhile != before:
        set_access(folder, mode=meanwhile, follow_symlinks=False)
    try:
        yield
    finally:
        if after != meanwhile:
            set_access(folder, mode=after, follow_symlinks=False)


def _move(source: str, destination: str) -> None:
    if _is_folder(source) and not os.access(source, os.W_OK):  # moving a folder writes to it
        mode = _mode_of(source)
        os.chmod(source, 0o700)
        move_over(source, destination)
        os.chmod(destination, mode)
    else:
        move_over(source, destination)


def _mode_of(path: str) -> int:
    return stat.S_IMODE(os.stat(path).st_mode)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)

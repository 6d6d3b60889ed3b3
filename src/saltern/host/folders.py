"""Copying and moving whole paths, so that what they replace survives a failure."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from saltern.errors import CommandError
from saltern.host.attributes import read_attributes, write_attributes
from saltern.host.files import kept_mode, remove_path, replace_file, set_access
from saltern.host.found import describe
from saltern.host.pinned import read_found

_MOST_LINKS = 40  # Linux follows no more in one path


@contextmanager
def staging_area(folder: str) -> Iterator[str]:
    """Lend a private folder inside `folder`, from which a rename moves things into place."""
    path = os.path.join(folder, f".saltern-{os.urandom(8).hex()}")
    os.mkdir(path, 0o700)
    try:
        yield path
    finally:
        _remove_own_tree(path)


def _remove_own_tree(path: str) -> None:
    try:
        remove_path(path)
    except PermissionError:  # an ordinary user cannot empty a read-only folder
        for parent, folders, _ in os.walk(path):
            for name in folders:
                set_access(os.path.join(parent, name), mode=0o700, follow_symlinks=False)
        remove_path(path)


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it, once every link is resolved."""
    folder = os.path.realpath(folder)
    return os.path.commonpath([folder, os.path.realpath(path)]) == folder


def passes_through(path: str, entry: str) -> bool:
    """Whether finding `path` uses the name `entry`, so that replacing `entry` would lose it.

    It may be the same name spelled another way, a folder above it, or a link on the way.
    """
    entry = resolve_folder(entry)
    reached, links = "/", 0
    ahead = os.path.join(os.getcwd() if not os.path.isabs(path) else "/", path).split("/")
    while ahead and links <= _MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        if os.path.islink(step):
            if step == entry:
                return True
            target, links = os.readlink(step), links + 1
            ahead[:0] = target.split("/")
            step = "/" if os.path.isabs(target) else reached
        reached = step
    return reached == entry or reached.startswith(f"{entry}/")


def resolve_folder(path: str) -> str:
    """The path with the links above it resolved, but not one at its end."""
    folder, name = os.path.split(path.rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def check_replaceable(destination: str, source: str) -> None:
    """Refuse to put `source` in a place without which it would not exist."""
    if resolve_folder(source) == resolve_folder(destination):
        raise CommandError(f"Cannot replace {destination} with {source}: they are the same")
    if os.path.lexists(destination) and passes_through(os.path.dirname(source), destination):
        raise CommandError(f"Cannot replace {destination} with {source}, which is inside it")
    if os.path.lexists(destination) and passes_through(source, destination):
        raise CommandError(f"Cannot replace {destination} with {source}, which is a link to it")


def move_over(source: str, destination: str, may_copy: bool = True) -> None:
    """Move a file, link or folder onto `destination`, whatever is there."""
    check_replaceable(destination, source)
    try:
        _rename_over(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV or not may_copy:
            raise
        copy_over(source, destination, keep_owners=True)
        remove_path(source)


def _rename_over(source: str, destination: str) -> None:
    if not os.path.lexists(destination) or not (_is_folder(source) or _is_folder(destination)):
        if os.path.lexists(destination) and os.path.samestat(*map(os.lstat, (source, destination))):
            os.unlink(source)  # renaming one name of a file onto another does nothing
        else:
            os.replace(source, destination)
        return
    with staging_area(os.path.dirname(destination)) as staging:
        aside = os.path.join(staging, "old")
        os.rename(destination, aside)
        try:
            os.rename(source, destination)
        except OSError:
            os.rename(aside, destination)
            raise


def copy_over(
    source: str,
    destination: str,
    *,
    mode: int | None = None,
    uid: int | None = None,
    gid: int | None = None,
    keep_owners: bool = False,
) -> None:
    """Copy a file, link or folder onto `destination`, which appears only when it is complete.

    `mode` is for the top alone. Links are copied as links.
    """
    if _is_folder(source) and is_within(os.path.dirname(destination), source):
        raise CommandError(f"Cannot copy {source} into itself")
    check_replaceable(destination, source)
    with staging_area(os.path.dirname(destination)) as staging:
        draft = os.path.join(staging, "new")
        _copy(source, draft, None if keep_owners else (uid, gid))
        set_access(draft, mode=mode, follow_symlinks=False)
        _rename_over(draft, destination)


def _copy(source: str, draft: str, owner: tuple[int | None, int | None] | None) -> None:
    found = os.lstat(source)
    if stat.S_ISLNK(found.st_mode):
        os.symlink(os.readlink(source), draft)
    elif stat.S_ISDIR(found.st_mode):
        os.mkdir(draft)
        for name in os.listdir(source):
            _copy(os.path.join(source, name), os.path.join(draft, name), owner)
    elif stat.S_ISREG(found.st_mode):
        replace_file(draft, read_found(describe(source, found)))
    else:
        os.mknod(draft, found.st_mode, found.st_rdev)
    uid, gid = owner or (found.st_uid, found.st_gid)
    mode = kept_mode(found, uid, gid)
    if stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode):
        mode = write_attributes(draft, read_attributes(source), mode)
    set_access(draft, mode=mode, uid=uid, gid=gid, follow_symlinks=False)
    os.utime(draft, ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)

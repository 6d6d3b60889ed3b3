"""Execution functions that create, move and remove paths."""

import os
import time
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.host.accounts import find_gid, find_uid
from saltern.host.files import (
    make_folders,
    set_access,
)
from saltern.host.folders import check_replaceable, copy_over, is_within
from saltern.host.labels import labelling
from saltern.ops import Access, Link, Move, Remove, Touch, WriteFile
from saltern.registry import Context, execution
from saltern.registry.types import (
    AbsolutePath,
    Account,
    Mode,
    RemovablePath,
    absolute,
    show_mode,
)


@execution("file.write", effect="writes")
def write(ctx: Context, path: str, *lines: Any, args: Any = None) -> str:
    """Replace a file's content with these lines. Give lines that hold `=` as `args`.

    Example: salt '*' file.write /etc/motd 'Managed by Saltern'
    """
    path = os.path.expanduser(path)
    wanted = lines if args is None else as_list(args)
    data = "".join(f"{line}\n" for line in wanted).encode(errors="surrogateescape")
    real = os.path.realpath(path)
    if real.startswith(("/proc/", "/sys/")) or (os.path.exists(real) and not os.path.isfile(real)):
        with open(path, "wb") as file:  # a kernel setting or a device cannot be replaced
            file.write(data)
    else:
        ctx.applier.apply(WriteFile(real, ctx.contents.add(data)))
    return f'Wrote {len(wanted)} lines to "{path}"'


@execution("file.touch", effect="writes")
def touch(ctx: Context, name: str, atime: float | None = None, mtime: float | None = None) -> bool:
    """Create an empty file, or set a file's times: to now, unless they are given.

    Example: salt '*' file.touch /var/log/app.log
    """
    ctx.applier.apply(Touch(os.path.realpath(os.path.expanduser(name)), atime, mtime))
    return True


@execution("file.mkdir", effect="writes")
def mkdir(
    ctx: Context, dir_path: str, user: Account = None, group: Account = None, mode: Mode = None
) -> bool:
    """Create a folder and its missing parents.

    Example: salt '*' file.mkdir /srv/app/logs user=app mode=750
    """
    access = Access(user=user, group=group, mode=mode)
    dir_path = os.path.expanduser(dir_path)
    with labelling([dir_path]):
        make_folders(dir_path, **access.resolve())
    return True


@execution("file.makedirs", effect="writes")
def makedirs(
    ctx: Context, path: AbsolutePath, user: Account = None, group: Account = None, mode: Mode = None
) -> str | None:
    """Create the folders above `path`. End it with a slash to create it too.

    Example: salt '*' file.makedirs /srv/app/logs/
    """
    folder = os.path.normpath(os.path.dirname(path))
    if os.path.isdir(folder):
        return f"Directory '{folder}' already exists"
    mkdir(ctx, folder, user, group, mode)
    return None


@execution("file.makedirs_perms", effect="writes")
def makedirs_perms(
    ctx: Context, name: str, user: Account = None, group: Account = None, mode: Mode = 0o755
) -> None:
    """Create a folder and its missing parents, all with this owner and mode.

    Example: salt '*' file.makedirs_perms /srv/app/logs user=app
    """
    mkdir(ctx, name, user, group, mode)


@execution("file.remove", effect="writes")
def remove(ctx: Context, path: RemovablePath, force: bool = False) -> bool:
    """Remove a file, a link, or a folder with all that it holds; False if nothing was there.

    Example: salt '*' file.remove /tmp/build
    """
    if existed := os.path.lexists(path):
        ctx.applier.apply(Remove(path, recursive=True))
    return existed


@execution("file.rmdir", effect="writes")
def rmdir(
    ctx: Context,
    path: AbsolutePath,
    recurse: bool = False,
    verbose: bool = False,
    older_than: int = 0,
) -> bool | dict[str, Any]:
    """Remove a folder if it is empty, and say whether it was.

    `recurse` first removes the empty folders below it. `older_than` spares those that have changed
    within so many days. `verbose` lists what was and was not removed.

    Example: salt '*' file.rmdir /srv/old recurse=True
    """
    empty, occupied = empty_folders(path, recurse, older_than)
    for folder in empty:
        os.rmdir(folder)
    result = not occupied and (recurse or bool(empty))
    errors = [[folder, "Directory not empty"] for folder in occupied]
    return {"deleted": empty, "errors": errors, "result": result} if verbose else result


def empty_folders(top: str, recurse: bool, older_than: int) -> tuple[list[str], list[str]]:
    """Of the folders that are old enough: those that can go, in order, and those that cannot."""
    if os.path.islink(top.rstrip("/")) or not os.path.isdir(top):
        raise ArgumentError(f"{top} is not a directory")
    limit = time.time() - older_than * 86400
    empty: dict[str, None] = {}
    occupied = []
    for folder in [each for each, _, _ in os.walk(top, topdown=False)] if recurse else [top]:
        if older_than and os.path.getmtime(folder) >= limit:
            continue
        entries = [os.path.join(folder, entry) for entry in os.listdir(folder)]
        if not all(entry in empty for entry in entries):
            occupied.append(folder)
        elif not (older_than and entries):  # removing those will make it young again
            empty[folder] = None
    return list(empty), occupied


@execution("file.rename", effect="writes")
def rename(ctx: Context, src: AbsolutePath, dst: str) -> bool:
    """Rename a file or a folder within one file system.

    Example: salt '*' file.rename /etc/app.conf /etc/app.conf.old
    """
    dst = os.path.expanduser(dst)
    if os.path.islink(src):
        check_replaceable(dst, src)
    os.rename(src, dst)
    return True


@execution("file.move", effect="writes")
def move(ctx: Context, src: AbsolutePath, dst: str, disallow_copy_and_unlink: bool = False) -> Any:
    """Move a file or a folder to `dst`, or into it if it is a folder, across file systems too.

    Example: salt '*' file.move /tmp/report.csv /srv/reports
    """
    if disallow_copy_and_unlink:
        return rename(ctx, src, dst)
    dst = absolute(dst)
    source = src.rstrip("/")
    target = os.path.join(dst, os.path.basename(source)) if os.path.isdir(dst) else dst
    if os.path.lexists(target) and (target != dst or os.path.isdir(source)):
        raise CommandError(f"Unable to move '{src}' to '{dst}': {target} already exists")
    ctx.applier.apply(Move(target, source=source))
    return {"result": True, "comment": f"'{src}' moved to '{dst}'"}


@execution("file.copy", effect="writes")
def copy(
    ctx: Context, src: AbsolutePath, dst: str, recurse: bool = False, remove_existing: bool = False
) -> bool:
    """Copy a file with its owner and mode or, with `recurse`, a folder's content into `dst`.

    `remove_existing` drops what `dst` held before.

    Example: salt '*' file.copy /etc/app /srv/backup/app recurse=True
    """
    dst = os.path.expanduser(dst)
    if not os.path.exists(src):
        raise CommandError(f"No such file or directory '{src}'")
    src, dst = os.path.realpath(src), os.path.realpath(dst)
    if not os.path.isdir(src) and not os.path.isdir(dst):
        found = ctx.host.inspect(src)
        access = Access.of(found) if os.geteuid() == 0 else Access(mode=found.mode)
        content = ctx.contents.add_file(ctx.host.digest(src), lambda: src)
        ctx.applier.apply(WriteFile(dst, content, access, attributes=ctx.host.acl(src) or None))
    elif not recurse or not os.path.isdir(src):
        raise ArgumentError("To copy to or from a directory, give two directories and recurse=True")
    elif is_within(dst, src):
        raise CommandError(f"Cannot copy {src} into itself")
    else:
        mkdir(ctx, os.path.dirname(dst))
        _copy_folder(src, dst, merge=not remove_existing)
    return True


def _copy_folder(source: str, target: str, merge: bool) -> None:
    if merge and all(os.path.isdir(each) and not os.path.islink(each) for each in (source, target)):
        for name in os.listdir(source):
            _copy_folder(os.path.join(source, name), os.path.join(target, name), merge)
    elif merge and os.path.isdir(target) and not os.path.islink(target):
        raise CommandError(f"Cannot overwrite the directory {target} with {source}")
    else:
        with labelling([target]):
            copy_over(source, target, keep_owners=os.geteuid() == 0)


@execution("file.symlink", effect="writes")
def symlink(
    ctx: Context,
    src: str,
    path: AbsolutePath,
    force: bool = False,
    atomic: bool = False,
    follow_symlinks: bool = True,
) -> bool:
    """Make `path` a symbolic link to `src`. `force` or `atomic` replaces what is there.

    Example: salt '*' file.symlink releases/42 /srv/app/current force=True
    """
    is_link = os.path.islink(path)
    if is_link and os.path.normpath(os.readlink(path)) == os.path.normpath(src):
        return True
    if os.path.lexists(path) and not (force or atomic):
        problem = "Found existing symlink" if is_link else "Existing path is not a symlink"
        raise CommandError(f"{problem}: {path}")
    if os.path.isdir(path) and not is_link:
        raise CommandError(f"{path} is a directory")
    ctx.applier.apply(Link(path, src))
    return True


@execution("file.link", effect="writes")
def link(ctx: Context, src: AbsolutePath, path: str) -> bool:
    """Make `path` a hard link to `src`.

    Example: salt '*' file.link /srv/data/a /srv/data/b
    """
    os.link(src, os.path.expanduser(path))
    return True


@execution("file.set_mode", effect="writes")
def set_mode(ctx: Context, path: str, mode: Mode) -> str:
    """Set a path's mode, and return it.

    Example: salt '*' file.set_mode /etc/shadow 0640
    """
    path = os.path.expanduser(path)
    set_access(path, mode=mode)
    return show_mode(os.stat(path).st_mode)


@execution("file.chown", effect="writes")
def chown(ctx: Context, path: str, user: Account, group: Account) -> str | None:
    """Set a path's owner and group. As in Salt, the answer is None or the text of a problem.

    Example: salt '*' file.chown /srv/app app app
    """
    return _chown(path, user, group, follow_symlinks=os.path.exists(os.path.expanduser(path)))


@execution("file.lchown", effect="writes")
def lchown(ctx: Context, path: str, user: Account, group: Account) -> str | None:
    """As `file.chown`, but for a link itself rather than its target.

    Example: salt '*' file.lchown /srv/app/current app app
    """
    return _chown(path, user, group, follow_symlinks=False)


@execution("file.chgrp", effect="writes")
def chgrp(ctx: Context, path: str, group: Account) -> str | None:
    """Set a path's group.

    Example: salt '*' file.chgrp /srv/app www-data
    """
    return chown(ctx, path, None, group)


def _chown(path: str, user: Account, group: Account, follow_symlinks: bool) -> str | None:
    path = os.path.expanduser(path)
    problem = "User does not exist\n" if user is not None and find_uid(user) is None else ""
    problem += "Group does not exist\n" if group is not None and find_gid(group) is None else ""
    problem += "" if os.path.lexists(path) else "File not found"
    if not problem:
        owner = Access(user=user, group=group).resolve()
        set_access(path, **owner, follow_symlinks=follow_symlinks)
    return problem or None

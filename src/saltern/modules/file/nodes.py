"""Execution functions for named pipes and devices."""

import os
import stat
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.files import look_at, make_folders
from saltern.host.found import Kind
from saltern.ops import Access, MakeNode
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath, Account, Mode

_NODE_TYPES: dict[str, tuple[Kind, str]] = {
    "c": ("character", "Character device"),
    "b": ("block", "Block device"),
    "p": ("pipe", "Fifo pipe"),
}


def node_type(ntype: str) -> tuple[Kind, str]:
    """The kind that one of mknod's letters stands for, and Salt's name for it."""
    if ntype not in _NODE_TYPES:
        raise ArgumentError(f"Node type unavailable: '{ntype}'. Give 'c', 'b' or 'p'")
    return _NODE_TYPES[ntype]


@execution("file.is_chrdev", effect="reads")
def is_chrdev(ctx: Context, name: str) -> bool:
    """Tell whether a path leads to a character device.

    Example: salt '*' file.is_chrdev /dev/null
    """
    return _type_of(name) == stat.S_IFCHR


@execution("file.is_blkdev", effect="reads")
def is_blkdev(ctx: Context, name: str) -> bool:
    """Tell whether a path leads to a block device.

    Example: salt '*' file.is_blkdev /dev/sda
    """
    return _type_of(name) == stat.S_IFBLK


@execution("file.is_fifo", effect="reads")
def is_fifo(ctx: Context, name: str) -> bool:
    """Tell whether a path leads to a named pipe.

    Example: salt '*' file.is_fifo /run/app.fifo
    """
    return _type_of(name) == stat.S_IFIFO


@execution("file.get_devmm", effect="reads")
def get_devmm(ctx: Context, name: str) -> list[int]:
    """Give a device's major and minor numbers; zeros for anything else.

    Example: salt '*' file.get_devmm /dev/null
    """
    if _type_of(name) not in (stat.S_IFCHR, stat.S_IFBLK):
        return [0, 0]
    device = os.stat(os.path.expanduser(name)).st_rdev
    return [os.major(device), os.minor(device)]


@execution("file.mknod", effect="writes")
def mknod(
    ctx: Context,
    name: AbsolutePath,
    ntype: str,
    major: int = 0,
    minor: int = 0,
    user: Account = None,
    group: Account = None,
    mode: Mode = 0o600,
) -> dict[str, Any]:
    """Create a named pipe (`p`), or a character (`c`) or block (`b`) device, and its folders.

    Whatever is at that path already is left as it is.

    Example: salt '*' file.mknod /srv/jail/dev/null c 1 3 mode=666
    """
    kind, title = node_type(ntype)
    if os.path.lexists(name):
        comment = f"File {name} exists and cannot be overwritten"
        return {"name": name, "changes": {}, "comment": comment, "result": False}
    if not ctx.opts["test"]:
        make_folders(os.path.dirname(name), **Access(user=user, group=group).resolve())
        access = Access(user=user, group=group, mode=mode)
        ctx.applier.apply(MakeNode(name, kind, (major, minor), access))
    changes, result = {"new": f"{title} {name} created."}, None if ctx.opts["test"] else True
    return {"name": name, "changes": changes, "comment": "", "result": result}


@execution("file.mknod_chrdev", effect="writes")
def mknod_chrdev(
    ctx: Context,
    name: AbsolutePath,
    major: int,
    minor: int,
    user: Account = None,
    group: Account = None,
    mode: Mode = 0o660,
) -> dict[str, Any]:
    """Create a character device.

    Example: salt '*' file.mknod_chrdev /srv/jail/dev/null 1 3
    """
    return mknod(ctx, name, "c", major, minor, user, group, mode)


@execution("file.mknod_blkdev", effect="writes")
def mknod_blkdev(
    ctx: Context,
    name: AbsolutePath,
    major: int,
    minor: int,
    user: Account = None,
    group: Account = None,
    mode: Mode = 0o660,
) -> dict[str, Any]:
    """Create a block device.

    Example: salt '*' file.mknod_blkdev /dev/loop8 7 8
    """
    return mknod(ctx, name, "b", major, minor, user, group, mode)


@execution("file.mknod_fifo", effect="writes")
def mknod_fifo(
    ctx: Context,
    name: AbsolutePath,
    user: Account = None,
    group: Account = None,
    mode: Mode = 0o660,
) -> dict[str, Any]:
    """Create a named pipe.

    Example: salt '*' file.mknod_fifo /run/app.fifo
    """
    return mknod(ctx, name, "p", 0, 0, user, group, mode)


def _type_of(name: str) -> int | None:
    found = look_at(os.path.expanduser(name))
    return found and stat.S_IFMT(found.st_mode)

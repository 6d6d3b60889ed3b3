"""Execution functions for what the file system knows: flags, free space and open files."""

import os
from contextlib import suppress
from glob import iglob
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import which
from saltern.host.tools import run_tool
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath

SETTABLE_FLAGS = frozenset("aAcCdDeijmPsStTux")
_SIGNS = {"add": "+", "remove": "-"}
_STATVFS = "bavail bfree blocks bsize favail ffree files flag frsize namemax"


@execution("file.lsattr", effect="reads")
def lsattr(ctx: Context, path: str) -> dict[str, list[str]] | None:
    """Give the flags of a file, or of each file in a folder; None if there is no `lsattr`.

    Example: salt '*' file.lsattr /etc/resolv.conf
    """
    if not which("lsattr"):
        return None
    if not os.path.exists(path):
        raise ArgumentError(f"File or directory does not exist: {path}")
    # It complains of each link and device, which have no flags.
    lines = run_tool("lsattr", "--", path, check=False).stdout.splitlines()
    entries = (line.partition(" ") for line in lines)
    return {name: [f for f in flags if f in SETTABLE_FLAGS] for flags, _, name in entries}


@execution("file.chattr", effect="writes")
def chattr(
    ctx: Context,
    *files: Any,
    operator: str | None = None,
    attributes: str | None = None,
    flags: str | None = None,
    version: str | None = None,
) -> bool:
    """`add` or `remove` flags of files. `flags` are the options of `chattr`, such as R.

    Example: salt '*' file.chattr /etc/resolv.conf operator=add attributes=i
    """
    if operator not in _SIGNS:
        raise ArgumentError("Need an operator: 'add' or 'remove' to modify attributes.")
    if not attributes or set(attributes) - SETTABLE_FLAGS:
        raise ArgumentError(f"Need attributes from among {''.join(sorted(SETTABLE_FLAGS))}")
    if not files:
        raise ArgumentError("Name the files to change")
    options = [*([f"-{flags}"] if flags else []), *(["-v", version] if version else [])]
    paths = [os.path.abspath(str(file)) for file in files]  # or "+i" would be no name
    run_tool("chattr", *options, _SIGNS[operator] + attributes, *paths)
    return True


@execution("file.statvfs", effect="reads")
def statvfs(ctx: Context, path: AbsolutePath) -> dict[str, int]:
    """Give the sizes and counts of the file system that holds a path.

    Example: salt '*' file.statvfs /var
    """
    found = os.statvfs(path)
    return {f"f_{name}": getattr(found, f"f_{name}") for name in _STATVFS.split()}


@execution("file.open_files", effect="reads")
def open_files(ctx: Context, by_pid: bool = False) -> dict[Any, list[Any]]:
    """Give the processes that have each file open or run it; with `by_pid`, the reverse.

    Example: salt '*' file.open_files by_pid=True
    """
    if not os.path.isdir("/proc/self/fd"):
        raise CommandError("file.open_files needs Linux's /proc")
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdecimal())
    held = {pid: _files_of(pid) for pid in pids}
    if by_pid:
        return held
    holders: dict[str, list[int]] = {}
    for pid, paths in held.items():
        for path in paths:
            holders.setdefault(path, []).append(pid)
    return holders


def _files_of(pid: int) -> list[str]:
    targets = set()
    for link in (f"/proc/{pid}/exe", *iglob(f"/proc/{pid}/fd/*")):
        with suppress(OSError):  # it has ended, or is another user's
            targets.add(os.readlink(link))
    return sorted(path for path in targets if path.startswith("/") and os.path.exists(path))

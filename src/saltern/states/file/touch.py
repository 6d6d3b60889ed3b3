"""States that make a file with no content: file.touch and file.mknod."""

import os
import stat
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.files import look_at
from saltern.modules.file.changing import touch as touch_path
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.registry.types import absolute, parse_mode
from saltern.states.file.access import Ownership, Parents
from saltern.states.file.steps import Action

_NODE_TYPES = {
    "c": (stat.S_IFCHR, "Character device"),
    "b": (stat.S_IFBLK, "Block device"),
    "p": (stat.S_IFIFO, "Fifo pipe"),
}


@state("file.touch")
def touch(
    ctx: Context,
    name: str,
    atime: float | None = None,
    mtime: float | None = None,
    makedirs: bool = False,
) -> Plan:
    """Create an empty file, or update the times of an existing one, to now unless they are given.

    Example:
        /var/log/app.log: file.touch
    """
    name = absolute(name)
    found = look_at(name)
    if found is None:
        predicted = Change(f"File {name} is set to be created", {"new": name})
        done = Change(f"Created empty file {name}", {"new": name})
    elif (atime, mtime) == (found.st_atime, found.st_mtime):
        return Plan(comment=f"File {name} exists and has the correct times")
    else:
        kind = "directory" if stat.S_ISDIR(found.st_mode) else "file"
        predicted = Change(f"Times set to be updated on file {name}", {"touched": name})
        done = Change(f"Updated times on {kind} {name}", {"touched": name})

    def work() -> None:
        Parents(makedirs).ensure(name, f"Directory not present to touch file {name}")
        touch_path(ctx, name, atime, mtime)

    return Plan([Action(predicted, done, work)])


@state("file.mknod")
def mknod(
    ctx: Context,
    name: str,
    ntype: str,
    major: int = 0,
    minor: int = 0,
    *,
    ownership: Ownership,
    mode: Any = "0600",
) -> Plan:
    """Keep a named pipe (`ntype: p`), or a character (`c`) or block (`b`) device, present.

    Example:
        /run/app.fifo:
          file.mknod:
            - ntype: p
    """
    name, access = absolute(name), ownership.access(parse_mode(mode))
    if ntype not in _NODE_TYPES:
        raise ArgumentError(f"Node type unavailable: '{ntype}'. Give 'c', 'b' or 'p'")
    file_type, kind = _NODE_TYPES[ntype]
    device = 0 if ntype == "p" else os.makedev(major, minor)

    def create() -> None:
        access.resolve()  # an unknown account must not leave a node behind
        os.mknod(name, file_type | 0o600, device)
        access.impose(name, os.lstat(name))

    found = look_at(name)
    if found is None:
        done = Change(changes={"new": f"{kind} {name} created."})
        return Plan([Action(Change(f"{kind} {name} is set to be created"), done, create)])
    if stat.S_IFMT(found.st_mode) != file_type:
        raise StateError(f"File {name} exists and is not a {kind.lower()}. Refusing to continue")
    if found.st_rdev != device:
        numbers = f"{os.major(found.st_rdev)}/{os.minor(found.st_rdev)}"
        raise StateError(f"{kind} {name} exists and has a different major/minor {numbers}")
    report = Change(changes=access.drift(found))
    steps = [Action(report, report, lambda: access.impose(name, found))] if report.changes else []
    return Plan(steps, "" if steps else f"{kind} {name} is in the correct state")

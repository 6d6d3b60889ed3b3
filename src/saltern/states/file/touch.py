"""States that make a file with no content: file.touch and file.mknod."""

from saltern.errors import StateError
from saltern.modules.file.nodes import node_type
from saltern.ops import MakeNode, Parents, SetAccess, Touch
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Mode
from saltern.states.file.access import Ownership


@state("file.touch")
def touch(
    ctx: ReadContext,
    name: AbsolutePath,
    atime: float | None = None,
    mtime: float | None = None,
    makedirs: bool = False,
) -> Plan:
    """Create an empty file, or update the times of an existing one, to now unless they are given.

    Example:
        /var/log/app.log: file.touch
    """
    found = ctx.host.inspect(name, follow_symlinks=True)
    if not found.exists:
        predicted = Change(f"File {name} is set to be created", {"new": name})
        done = Change(f"Created empty file {name}", {"new": name})
    elif (atime, mtime) == (found.atime, found.mtime):
        return Plan(comment=f"File {name} exists and has the correct times")
    else:
        kind = "directory" if found.kind == "folder" else "file"
        predicted = Change(f"Times set to be updated on file {name}", {"touched": name})
        done = Change(f"Updated times on {kind} {name}", {"touched": name})
    parents = Parents(create=makedirs, error=f"Directory not present to touch file {name}")
    op = Touch(found.path, atime, mtime, parents)
    return Plan([Step(op=op, expect=found, predicted=predicted, done=done)])


@state("file.mknod")
def mknod(
    ctx: ReadContext,
    name: AbsolutePath,
    ntype: str,
    major: int = 0,
    minor: int = 0,
    *,
    ownership: Ownership,
    mode: Mode = 0o600,
) -> Plan:
    """Keep a named pipe (`ntype: p`), or a character (`c`) or block (`b`) device, present.

    Example:
        /run/app.fifo:
          file.mknod:
            - ntype: p
    """
    kind, title = node_type(ntype)
    access, device = ownership.access(mode), (0, 0) if kind == "pipe" else (major, minor)
    found = ctx.host.inspect(name, follow_symlinks=True)
    if not found.exists:
        step = Step(
            op=MakeNode(found.path, kind, device, access),
            expect=found,
            predicted=Change(f"{title} {name} is set to be created"),
            done=Change(changes={"new": f"{title} {name} created."}),
        )
        return Plan([step])
    if found.kind != kind:
        raise StateError(f"File {name} exists and is not a {title.lower()}. Refusing to continue")
    if found.device != device:
        numbers = "/".join(map(str, found.device))
        raise StateError(f"{title} {name} exists and has a different major/minor {numbers}")
    if not (report := Change(changes=access.drift(found))).changes:
        return Plan(comment=f"{title} {name} is in the correct state")
    op = SetAccess(found.path, access)
    return Plan([Step(op=op, expect=found, predicted=report, done=report)])

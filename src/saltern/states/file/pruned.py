"""file.pruned."""

from saltern.errors import StateError
from saltern.modules.file.changing import empty_folders
from saltern.ops import Remove
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath


@state("file.pruned")
def pruned(
    ctx: ReadContext,
    name: AbsolutePath,
    recurse: bool = False,
    ignore_errors: bool = False,
    older_than: int = 0,
) -> Plan:
    """Remove a folder that is empty or, with `recurse`, holds only empty folders.

    One that holds a file fails the state, and nothing is removed. With `ignore_errors` it stays,
    and the empty ones below it go. `older_than` spares what has changed within so many days.

    Example:
        /var/spool/uploads:
          file.pruned:
            - ignore_errors: True
            - older_than: 7
    """
    recurse = recurse or ignore_errors
    if not ctx.host.is_folder(name):
        return Plan(comment=f"Directory {name} is not present")
    empty, occupied = empty_folders(name, recurse, older_than)
    if occupied and not ignore_errors:
        raise StateError(f"Failed to remove directory {name}: {occupied[0]} is not empty")
    if not empty:
        return Plan(comment=f"Nothing to remove from directory {name}")
    steps = [Step(op=Remove(folder), expect=ctx.host.inspect(folder)) for folder in empty]
    changes = {"deleted": sorted(empty) if recurse else name}
    what = f"empty directories under {name}" if recurse else f"directory {name}"
    predicted, done = Change(f"Would remove {what}", changes), Change(f"Removed {what}", changes)
    return Plan([*steps, Step(predicted=predicted, done=done)])

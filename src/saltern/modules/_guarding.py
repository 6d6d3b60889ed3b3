"""Marking a change that could cut the minion off from its master."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from saltern.host.undo import Undo, save_files
from saltern.registry import Context


def guarded(
    ctx: Context, subject: str, capture: Callable[[], Undo]
) -> AbstractContextManager[None]:
    """Enter this for the change. `subject` names, for users, the whole of what `capture` saves."""
    guard = ctx.node.guard_link(ctx)
    return guard.changing(subject, capture) if guard else nullcontext()


def guarded_files(ctx: Context, paths: Iterable[str]) -> AbstractContextManager[None]:
    """For files that take effect at the next boot."""
    paths = list(paths)
    return guarded(ctx, ", ".join(paths), lambda: Undo(files=save_files(paths)))

"""Telling a master's snapshot which SLS or state is reading it."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, cast

from saltern.dialect.values import as_list
from saltern.engine.graph import Node
from saltern.registry import Context

if TYPE_CHECKING:
    from saltern.tree.mirror import Mirror


def note_user(ctx: Context, user: Hashable) -> None:
    """Count the files that are read from now on towards this SLS or state."""
    if mirror := mirror_of(ctx):
        mirror.uses.user = user


def note_sources(ctx: Context, node: Node) -> None:
    """A parallel state reads in a process of its own, so only what it names is known."""
    if mirror := mirror_of(ctx):
        mirror.uses.user = node.tag
        for source in as_list(node.chunk.arguments.get("source")):
            if isinstance(source, str) and source.startswith("salt://"):
                mirror.uses.note(node.chunk.saltenv or ctx.saltenv, source.removeprefix("salt://"))


def mirror_of(ctx: Context) -> "Mirror | None":
    """Not by `isinstance`, so that a run without a master need not import it."""
    files = vars(ctx).get("files")
    return cast("Mirror", files) if hasattr(type(files), "mark_good") else None

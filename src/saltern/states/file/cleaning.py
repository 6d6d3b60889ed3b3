"""Deciding what `clean: True` removes."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from saltern.host import paths
from saltern.ops import Found, Remove
from saltern.registry import Change, ReadContext, Step
from saltern.registry.chunk import Chunk
from saltern.states.file.layout import paths_of
from saltern.tree.patterns import matches_any


def find_strays(
    ctx: ReadContext, root: str, wanted: set[str], exclude_pat: Sequence[str]
) -> list[Found]:
    """Everything below `root` that is not wanted, required by this state, or excluded.

    A folder stays if anything in it stays, and an excluded one keeps all that it holds. Folders
    come before their content.
    """
    present = list(ctx.host.walk(root))
    excluded: set[str] = set()
    for found in present:
        relative = paths.relpath(found.path, root)
        names = [relative, f"{relative}/"] if found.kind == "folder" else [relative]
        is_inside = paths.dirname(found.path) in excluded
        if is_inside or any(matches_any(name, list(exclude_pat)) for name in names):
            excluded.add(found.path)
    kept: set[str] = set()
    for path in wanted | excluded | set(_required_paths(ctx, root)):
        while path not in kept:
            kept.add(path)
            path = paths.dirname(path)
    return [found for found in present if found.path not in kept]


def outermost(strays: list[Found]) -> list[Found]:
    all_of_them = {found.path for found in strays}
    return [found for found in strays if paths.dirname(found.path) not in all_of_them]


def plan_removal(
    ctx: ReadContext, found: Found, backup: Any, predicted: Change, done: Change
) -> list[Step]:
    """Remove a path with all that it holds, but only once any backups are made."""
    from saltern.modules.file.backups import plan_backups

    op = Remove(found.path, recursive=True)
    steps = [
        *plan_backups(ctx, backup, found),
        Step(op=op, expect=found, predicted=predicted, done=done),
    ]
    return [replace(step, group=found.path) for step in steps]


def _required_paths(ctx: ReadContext, root: str) -> Iterator[str]:
    """What the states that this one depends on put below `root`, by whatever name they use."""
    host, real_root = ctx.host, ctx.host.real_path(root)
    for chunk in ctx.state.required if ctx.state else ():
        if not paths.isabs(name := host.expand_user(_place_of(chunk))):
            continue
        folder, last = paths.split(paths.normpath(name))
        for real in {paths.join(host.real_path(folder), last), host.real_path(name)}:
            if not paths.is_below(real, real_root):
                continue
            yield (path := paths.normpath(paths.join(root, paths.relpath(real, real_root))))
            if chunk.full_name == "file.recurse":
                yield from paths_of(ctx, path, chunk)
            elif not host.is_link(real):
                yield from (inner.path for inner in host.walk(path))


def _place_of(chunk: Chunk) -> str:
    return str(chunk.arguments.get("target", "") if chunk.module == "git" else chunk.name)

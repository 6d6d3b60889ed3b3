"""Walking a folder, and deciding what `clean: True` removes."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.dialect.values import as_list
from saltern.registry import Context
from saltern.tree.patterns import matches_any


def walk(root: str, max_depth: int | None = None) -> Iterator[tuple[str, bool]]:
    """Yield each path below `root`, and whether it leads to a folder. Links are not entered."""
    if max_depth is not None and max_depth < 1:
        return
    for parent, folders, files in os.walk(root):
        folders.sort()
        yield from ((os.path.join(parent, name), False) for name in sorted(files))
        yield from ((os.path.join(parent, name), True) for name in folders)
        depth = 1 if parent == root else os.path.relpath(parent, root).count("/") + 2
        if depth == max_depth:
            folders.clear()


def find_strays(ctx: Context, root: str, wanted: set[str], exclude_pat: Any) -> list[str]:
    """Everything below `root` that is not wanted, required by this state, or excluded.

    A folder stays if anything in it stays. Folders come before what they hold.
    """
    present = [path for path, _ in walk(root)]
    excluded = {path for path in present if matches_any(os.path.relpath(path, root), exclude_pat)}
    kept: set[str] = set()
    for path in wanted | excluded | _required_paths(ctx, root):
        while path not in kept:
            kept.add(path)
            path = os.path.dirname(path)
    return [path for path in present if path not in kept]


def outermost(paths: list[str]) -> list[str]:
    all_of_them = set(paths)
    return [path for path in paths if os.path.dirname(path) not in all_of_them]


def _required_paths(ctx: Context, root: str) -> set[str]:
    paths = set()
    for low in _required_file_states(ctx):
        path = os.path.abspath(os.path.expanduser(str(low["name"])))
        paths.add(path)
        if os.path.commonpath([root, path]) != root:
            continue
        if low["fun"] == "recurse":
            from saltern.states.file.layout import paths_of

            paths |= paths_of(ctx, path, low)
        else:
            paths |= {inner for inner, _ in walk(path)}
    return paths


def _required_file_states(ctx: Context) -> list[Mapping[str, Any]]:
    if ctx.state is None:
        return []
    own = ctx.state.low
    return [
        low
        for low in ctx.state.run.lowstate
        if low["state"] == "file"
        and (_names(own.get("require"), low) or _names(low.get("require_in"), own))
    ]


def _names(requisites: Any, low: Mapping[str, Any]) -> bool:
    """Whether a list of requisites points at this file state, by its ID or its name."""
    for requisite in as_list(requisites):
        if isinstance(requisite, dict):
            requisite = requisite.get("file", requisite.get("id"))
        if requisite in (low["name"], low["__id__"]):
            return True
    return False

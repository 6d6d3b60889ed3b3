"""Walking a folder, and deciding what `clean: True` removes."""

import os
from collections.abc import Iterator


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

"""Working with paths as text. Nothing here looks at the host, so states may use it."""

from posixpath import basename, commonpath, dirname, isabs, join, normpath, relpath, split, splitext

__all__ = [
    "ancestors",
    "basename",
    "commonpath",
    "dirname",
    "is_below",
    "isabs",
    "join",
    "normpath",
    "relpath",
    "split",
    "splitext",
]


def ancestors(path: str) -> list[str]:
    """The folders above a path, outermost first, without the root."""
    return [path[:index] for index, char in enumerate(path) if char == "/" and index]


def is_below(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies inside it. Both must be in normal form."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")

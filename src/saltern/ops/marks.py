"""Short descriptions of paths, which tell later whether anyone has edited them.

Unlike a `Found`, a mark names no inode, so a file that was put back has its old mark again.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from saltern.host.files import file_digest
from saltern.host.found import Found, inspect
from saltern.host.reading import HOST
from saltern.ops import Remove, SetAccess, Touch

if TYPE_CHECKING:
    from saltern.ops import Op

_MOST_HASHED = 64 * 2**20  # bytes for one operation; further files are known by size and time
_BY_TIME = "at "


class Mark(NamedTuple):
    access: str = ""  # its kind, owner and mode; empty if nothing is there
    content: str = ""  # empty if it does not matter


Marks = dict[str, Mark]
# Paths, each with whether its content counts, and so all that is below it.
Scope = dict[str, bool]


def scope_of(ops: Iterable["Op"]) -> Scope:
    """What these operations would overwrite. Removing an empty folder overwrites nothing."""
    scope: Scope = {}
    for op in ops:
        if not isinstance(op, Remove) or op.recursive:
            for path in op.paths():
                scope[path] = scope.get(path, False) or not isinstance(op, SetAccess | Touch)
    return {path: deep for path, deep in scope.items() if not _is_inside(path, scope)}


def covers(scope: Mapping[str, bool], path: str) -> bool:
    return path in scope or _is_inside(path, scope)


def covers_content(scope: Mapping[str, bool], path: str) -> bool:
    return scope.get(path, False) or _is_inside(path, scope)


def take_marks(scope: Scope) -> Marks:
    marks, room = {}, _MOST_HASHED
    for found, deep in _existing(scope):
        is_hashed = found.size <= room
        room -= found.size if deep and is_hashed else 0
        marks[found.path] = Mark(_access(found), _content(found, is_hashed) if deep else "")
    return marks


def linked_folders(scope: Scope) -> dict[str, str]:
    """Where the folder of each path really is, if a link leads there."""
    real = {folder: os.path.realpath(folder) for folder in map(os.path.dirname, scope)}
    return {folder: place for folder, place in real.items() if place != folder}


def redirected(scope: Scope, linked: Mapping[str, str]) -> list[str]:
    """The paths that lead elsewhere than when `linked_folders` gave `linked`."""
    now, folders = linked_folders(scope), {path: os.path.dirname(path) for path in scope}
    return [path for path, folder in folders.items() if now.get(folder) != linked.get(folder)]


def differences(scope: Scope, marks: Marks) -> Iterator[tuple[str, bool]]:
    """Each path that no longer has its mark, and whether more than its owner and mode differ."""
    present = {found.path: (found, deep) for found, deep in _existing(scope)}
    yield from ((path, True) for path in marks if path not in present and covers(scope, path))
    for path, (found, deep) in present.items():
        if (mark := marks.get(path)) is None:
            yield path, True
            continue
        is_hashed = not mark.content.startswith(_BY_TIME)
        if deep and mark.content and mark.content != _content(found, is_hashed):
            yield path, True
        elif mark.access != _access(found):
            yield path, not mark.access.startswith(found.kind)


def _existing(scope: Scope) -> Iterator[tuple[Found, bool]]:
    for path, deep in scope.items():
        if (top := inspect(path)).exists:
            yield top, deep
        if deep and top.kind == "folder":
            yield from ((found, True) for found in HOST.walk(top))


def _access(found: Found) -> str:
    return f"{found.kind} {found.uid}:{found.gid} {found.mode:o}"


def _content(found: Found, is_hashed: bool) -> str:
    if found.kind != "file" or not found.size:  # a read would move the time that a touch has set
        return f"{found.kind} {found.target}"
    return file_digest(found.path) if is_hashed else f"{_BY_TIME}{found.mtime} {found.size}"


def _is_inside(path: str, scope: Mapping[str, bool]) -> bool:
    while path := path.rpartition("/")[0]:
        if scope.get(path):
            return True
    return False

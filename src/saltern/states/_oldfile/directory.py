"""file.directory."""

import os
from typing import Any

from msgspec import Struct

from saltern.host.files import look_at
from saltern.registry import ArgumentGroup
from saltern.states._oldfile.access import Access

_RECURSE_WORDS = ("user", "group", "mode", "ignore_files", "ignore_dirs", "silent")


class Obstacle(ArgumentGroup, frozen=True, kw_only=True):
    """What to do with a file or a link that is where the folder should be."""

    force: bool = False
    backupname: str | None = None
    allow_symlink: bool = True


class Drift(Struct, frozen=True):
    path: str
    found: os.stat_result
    access: Access
    changes: dict[str, Any]


def find_drift(path: str, access: Access, follow_symlinks: bool = False) -> list[Drift]:
    found = look_at(path, follow_symlinks)
    if found and (changes := access.drift(found)):
        return [Drift(path, found, access, changes)]
    return []

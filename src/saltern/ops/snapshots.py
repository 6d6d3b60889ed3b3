"""Describing what is at a path as the operations that would put it back."""

import os

from saltern.host.attributes import read_attributes
from saltern.host.files import digest_of
from saltern.host.found import Found, inspect
from saltern.host.reading import HOST
from saltern.ops.access import Access
from saltern.ops.base import Operation
from saltern.ops.contents import Digest
from saltern.ops.link import Link
from saltern.ops.make_folder import MakeFolder
from saltern.ops.make_node import MakeNode
from saltern.ops.remove import Remove
from saltern.ops.set_access import SetAccess
from saltern.ops.write_file import WriteFile

_COST_OF_A_PATH = 4096  # so that the limit in bytes also bounds a tree of empty files


class TooLargeError(Exception):
    """What is there is more than may be saved."""


class Snapshots:
    def __init__(self, limit: int) -> None:
        self._room = limit
        self.contents: dict[Digest, bytes] = {}

    def take(self, path: str) -> list[Operation]:
        top = inspect(path)
        if not top.exists:
            return [Remove(path, recursive=True), *map(Remove, _missing_parents(path))]
        everything = [self._count(top)]
        if top.kind == "folder":
            everything += map(self._count, HOST.walk(path))
        # A file or a link is switched in one step. Anything else needs its place cleared first.
        clearing = [] if top.kind in ("file", "link") else [Remove(path, recursive=True)]
        # Folders get their modes last, since a mode may forbid filling them.
        folders = [each for each in reversed(everything) if each.kind == "folder"]
        closing = [SetAccess(each.path, Access.of(each)) for each in folders]
        return [*clearing, *map(self._recreate, everything), *closing]

    def _count(self, found: Found) -> Found:
        self._room -= _COST_OF_A_PATH + (found.size if found.kind == "file" else 0)
        if self._room < 0:
            raise TooLargeError
        return found

    def _recreate(self, found: Found) -> Operation:
        path, access = found.path, Access.of(found)
        if found.kind == "link":
            return Link(path, found.target, owner=access.with_mode(None))
        if found.kind == "folder":
            return MakeFolder(path, access.with_mode(0o700), attributes=read_attributes(path))
        if found.kind != "file":
            return MakeNode(path, found.kind, found.device, access)
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(found.size)
        digest = digest_of([data])
        self.contents[digest] = data
        return WriteFile(path, digest, access, attributes=read_attributes(path))


def _missing_parents(path: str) -> list[str]:
    missing = []
    while not os.path.lexists(path := os.path.dirname(path)):
        missing.append(path)
    return missing

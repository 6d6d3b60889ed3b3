"""The state trees of a preview: one that remembers its answers, and edits laid over another."""

import hashlib
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.registry.services import FileInfo, Files, Listing
from saltern.tree.urls import missing, normalize

MAX_EDITS_BYTES = 4 * 2**20

_SYNCED = ("beacons", "grains", "modules", "proxy", "renderers", "returners", "states", "utils")


class Remembered:
    """A tree that is asked the same for every host."""

    def __init__(self, files: Files) -> None:
        self._environments, self._find = cache(files.environments), cache(files.find)
        self._read, self._digest = cache(files.read), cache(files.digest)
        self._walk = cache(files.walk)

    def environments(self) -> list[str]:
        return list(self._environments())  # a template may change what it is given

    def find(self, path: str, saltenv: str) -> FileInfo | None:
        return self._find(path, saltenv)

    def read(self, path: str, saltenv: str) -> bytes:
        return self._read(path, saltenv)

    def digest(self, path: str, saltenv: str) -> str:
        return self._digest(path, saltenv)

    def walk(self, folder: str, saltenv: str) -> Listing:
        return self._walk(folder, saltenv)

    def local_path(self, path: str, saltenv: str) -> str:
        """Only `tplpath` asks. As on a minion, it changes with the content alone."""
        return f"/files/{self.digest(path, saltenv)}"

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        """The files are here."""


def synced_files(files: Files) -> dict[str, str]:
    """The digest of each file of users' Python that a highstate copies to the host."""
    return {
        path if saltenv == "base" else f"{path} ({saltenv})": files.digest(path, saltenv)
        for saltenv in files.environments()
        for kind in _SYNCED
        for path in files.walk(f"_{kind}", saltenv).files
        if "__pycache__" not in path
    }


class Edits(Struct, frozen=True):
    """What turns one environment of today's tree into the proposed one. Minions are sent this."""

    saltenv: str
    files: dict[str, tuple[int, bytes]] = {}  # with their modes
    folders: list[str] = []
    removed: set[str] = set()  # files and folders
    links: dict[str, str] = {}  # all that the proposed tree has


def edits_between(old: Files, new: Files, saltenv: str) -> Edits:
    before, after = old.walk("", saltenv), new.walk("", saltenv)
    changed = {
        path: info
        for path in after.files
        if (info := new.find(path, saltenv))
        and (
            info != old.find(path, saltenv)
            or new.digest(path, saltenv) != old.digest(path, saltenv)
        )
    }
    if (size := sum(info.size for info in changed.values())) > MAX_EDITS_BYTES:
        raise ArgumentError(
            f"The changed files take {size} bytes, and live=True can send {MAX_EDITS_BYTES}"
        )
    gone = {*before.files, *before.folders} - {*after.files, *after.folders}
    return Edits(
        saltenv,
        {path: (info.mode, new.read(path, saltenv)) for path, info in changed.items()},
        sorted({*after.folders} - {*before.folders}),
        {path for path in gone if ".git" not in path.split("/")},
        after.links,
    )


class Edited:
    """A tree with edits over it. `folder` takes the edited files that are asked for by path."""

    def __init__(self, files: Files, edits: Edits, folder: str) -> None:
        self._files, self._edits, self._folder = files, edits, folder

    def environments(self) -> list[str]:
        return self._files.environments()

    def find(self, path: str, saltenv: str) -> FileInfo | None:
        if self._is_removed(path, saltenv):
            return None
        edited = self._edited(path, saltenv)
        return FileInfo(len(edited[1]), edited[0]) if edited else self._files.find(path, saltenv)

    def read(self, path: str, saltenv: str) -> bytes:
        if self._is_removed(path, saltenv):
            raise missing(path, saltenv)
        edited = self._edited(path, saltenv)
        return edited[1] if edited else self._files.read(path, saltenv)

    def digest(self, path: str, saltenv: str) -> str:
        if self._edited(path, saltenv) or self._is_removed(path, saltenv):
            return hashlib.sha256(self.read(path, saltenv)).hexdigest()
        return self._files.digest(path, saltenv)

    def local_path(self, path: str, saltenv: str) -> str:
        if not self._edited(path, saltenv) and not self._is_removed(path, saltenv):
            return self._files.local_path(path, saltenv)
        with open(copy := f"{self._folder}/{self.digest(path, saltenv)}", "wb") as file:
            file.write(self.read(path, saltenv))
        return copy

    def walk(self, folder: str, saltenv: str) -> Listing:
        listing, edits = self._files.walk(folder, saltenv), self._edits
        if saltenv != edits.saltenv or (top := normalize(folder)) is None:
            return listing

        def below(*paths: str) -> list[str]:
            return sorted(p for p in {*paths} - edits.removed if not top or p.startswith(f"{top}/"))

        return Listing(
            below(*{*listing.files} - {*edits.folders}, *edits.files),
            below(*{*listing.folders} - {*edits.files}, *edits.folders),
            {path: edits.links[path] for path in below(*edits.links)},
        )

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        self._files.prefetch(paths, saltenv)

    def _edited(self, path: str, saltenv: str) -> tuple[int, bytes] | None:
        is_edited = saltenv == self._edits.saltenv
        return self._edits.files.get(normalize(path) or "") if is_edited else None

    def _is_removed(self, path: str, saltenv: str) -> bool:
        return saltenv == self._edits.saltenv and normalize(path) in self._edits.removed

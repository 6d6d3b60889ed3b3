"""A file tree that is read straight from folders on this host."""

import hashlib
import os
from collections.abc import Iterable

from saltern.config import Config
from saltern.errors import TreeError
from saltern.registry.services import FileInfo, Listing


class Roots:
    def __init__(self, roots: dict[str, list[str]], config: Config) -> None:
        self._roots = roots

    def environments(self) -> list[str]:
        return list(self._roots)

    def _locate(self, path: str, saltenv: str) -> str | None:
        paths = (os.path.join(root, path) for root in self._roots.get(saltenv, ()))
        return next(filter(os.path.isfile, paths), None)

    def find(self, path: str, saltenv: str) -> FileInfo | None:
        found = self._locate(path, saltenv)
        return FileInfo(os.stat(found).st_size, os.stat(found).st_mode & 0o7777) if found else None

    def local_path(self, path: str, saltenv: str) -> str:
        if found := self._locate(path, saltenv):
            return found
        raise TreeError(f"salt://{path} does not exist in the environment '{saltenv}'")

    def read(self, path: str, saltenv: str) -> bytes:
        with open(self.local_path(path, saltenv), "rb") as file:
            return file.read()

    def digest(self, path: str, saltenv: str) -> str:
        return hashlib.sha256(self.read(path, saltenv)).hexdigest()

    def walk(self, folder: str, saltenv: str) -> Listing:
        files, folders = set(), set()
        for root in self._roots.get(saltenv, ()):
            for parent, dirs, names in os.walk(os.path.join(root, folder)):
                files |= {os.path.relpath(os.path.join(parent, n), root) for n in names}
                folders |= {os.path.relpath(os.path.join(parent, n), root) for n in dirs}
        return Listing(sorted(files), sorted(folders), {})

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        pass

"""What the kinds of local tree have in common, and several of them stacked as one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct

from saltern.errors import TreeError
from saltern.host.files import file_digest
from saltern.registry.services import FileInfo, Listing
from saltern.tree.urls import missing, unreadable


class Found(Struct, frozen=True, gc=False):
    """A file as it was when it was looked at."""

    size: int
    mode: int
    version: Hashable  # names the content, from the time `settles` on
    settles: float = 0
    digest: str = ""  # if it is known without reading the file


class Scan(Struct):
    """Everything below a folder, by path from the root of the environment."""

    files: dict[str, Found] = {}
    folders: set[str] = set()
    links: dict[str, str] = {}
    problems: dict[str, str] = {}  # folders that could not be listed

    def add_missing(self, other: "Scan") -> None:
        """Add what `other` has and this has not."""
        own = self.files.keys() | self.folders
        self.links = {p: to for p, to in other.links.items() if p not in own} | self.links
        self.files = other.files | self.files
        self.folders |= other.folders
        self.problems = other.problems | self.problems


class Backend(ABC):
    """A tree on this host. It is a `Files`, and a master can take snapshots of it."""

    has_unlisted = False  # whether it answers for more than `environments()`

    @abstractmethod
    def environments(self) -> list[str]: ...

    @abstractmethod
    def inspect(self, path: str, saltenv: str) -> Found | None: ...

    @abstractmethod
    def scan(self, folder: str, saltenv: str) -> Scan: ...

    @abstractmethod
    def revision(self, saltenv: str) -> Hashable | None:
        """A name for the environment's whole content; None if only a scan can tell."""

    @abstractmethod
    def read(self, path: str, saltenv: str) -> bytes: ...

    @abstractmethod
    def local_path(self, path: str, saltenv: str) -> str: ...

    def commits(self, saltenv: str) -> list[str]:
        """Those that an environment comes from, for people to read."""
        return []

    def find(self, path: str, saltenv: str) -> FileInfo | None:
        found = self.inspect(path, saltenv)
        return FileInfo(found.size, found.mode) if found else None

    def digest(self, path: str, saltenv: str) -> str:
        try:
            return file_digest(self.local_path(path, saltenv))
        except OSError as error:
            raise unreadable(path, saltenv, error) from None

    def walk(self, folder: str, saltenv: str) -> Listing:
        scan = self.scan(folder, saltenv)
        if scan.problems:  # a partial listing would make `clean: True` delete files
            raise TreeError(min(scan.problems.values()))
        return Listing(sorted(scan.files), sorted(scan.folders), dict(sorted(scan.links.items())))

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        """Do nothing: the files are here."""
        return


class Layers(Backend):
    """Several trees as one. The first that has a file supplies it."""

    def __init__(self, layers: Sequence[Backend]) -> None:
        self._layers = layers
        self.has_unlisted = any(layer.has_unlisted for layer in layers)

    def environments(self) -> list[str]:
        return list(dict.fromkeys(env for layer in self._layers for env in layer.environments()))

    def inspect(self, path: str, saltenv: str) -> Found | None:
        return next(filter(None, (layer.inspect(path, saltenv) for layer in self._layers)), None)

    def scan(self, folder: str, saltenv: str) -> Scan:
        merged = Scan()
        for layer in self._layers:
            merged.add_missing(layer.scan(folder, saltenv))
        return merged

    def revision(self, saltenv: str) -> Hashable | None:
        revisions = tuple(layer.revision(saltenv) for layer in self._layers)
        return None if None in revisions else revisions

    def commits(self, saltenv: str) -> list[str]:
        return [commit for layer in self._layers for commit in layer.commits(saltenv)]

    def read(self, path: str, saltenv: str) -> bytes:
        return self._owner(path, saltenv).read(path, saltenv)

    def local_path(self, path: str, saltenv: str) -> str:
        return self._owner(path, saltenv).local_path(path, saltenv)

    def _owner(self, path: str, saltenv: str) -> Backend:
        for layer in self._layers:
            if layer.inspect(path, saltenv):
                return layer
        raise missing(path, saltenv)

"""Turning a local tree into content-addressed manifests, with as little reading as possible."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from msgspec import Struct, msgpack

from saltern.errors import TreeError
from saltern.messages.files import PIECE_SIZE
from saltern.tree.backend import Backend, Found, Scan
from saltern.tree.lru_cache import LruCache
from saltern.tree.manifest import FileEntry, FolderEntry, Manifest, digest_of

T = TypeVar("T")


class Snapshot(Struct):
    root: str
    manifests: dict[str, bytes]
    has_unlisted: bool


class SharedWork(Generic[T]):
    """Lets concurrent callers share one run, but never a run that began before they called."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._turn = threading.Condition()
        self._running = False
        self._begun = 0
        self._finished = 0  # the number of the run that gave `latest`
        self.latest: T | None = None

    def __call__(self) -> T:
        with self._turn:
            too_early = self._begun
            self._turn.wait_for(lambda: self._finished > too_early or not self._running)
            if self._finished > too_early and self.latest is not None:
                return self.latest
            self._running = True
            self._begun += 1
        try:
            self.latest = result = self._work()
            self._finished = self._begun
            return result
        finally:
            with self._turn:
                self._running = False
                self._turn.notify_all()


class _Environment(Struct):
    """One environment of the last snapshot, with what lets the next one reuse it."""

    top: FolderEntry
    manifests: dict[str, bytes]
    valid_for: Hashable | Scan  # a revision or a scan; None if it must be built again
    digests: dict[Hashable, str]  # by `Found.version`


class Snapshotter:
    """Takes successive snapshots of the listed environments, or of one other.

    Small files as they were read, and manifests that were superseded, go into `history`, so that
    a job can finish from its snapshot while the tree changes.
    """

    def __init__(
        self, open_tree: Callable[[], Backend], history: LruCache[bytes], saltenv: str | None = None
    ) -> None:
        self._open_tree, self._history, self._saltenv = open_tree, history, saltenv
        self._environments: dict[str, _Environment] = {}
        self.take = SharedWork(self._take)

    def _take(self) -> Snapshot:
        tree, last = self._open_tree(), self.take.latest
        names = tree.environments() if self._saltenv is None else [self._saltenv]
        digests: dict[Hashable, str] = {}  # branches and tags have most files in common
        self._environments = {name: self._describe(tree, name, digests) for name in names}
        manifests: dict[str, bytes] = {}
        tops = {name: each.top for name, each in self._environments.items()}
        commits = {name: found for name in names if (found := tree.commits(name))}
        root = _add(Manifest(folders=tops, commits=commits), manifests).digest
        if last and last.root == root:
            return last
        for each in self._environments.values():
            manifests |= each.manifests
        if last:
            for digest in last.manifests.keys() - manifests.keys():
                self._history.add(digest, last.manifests[digest])
        return Snapshot(root, manifests, tree.has_unlisted)

    def _describe(self, tree: Backend, saltenv: str, shared: dict[Hashable, str]) -> _Environment:
        last, revision = self._environments.get(saltenv), tree.revision(saltenv)
        if last and revision is not None and last.valid_for == revision:
            return last
        began = time.time()
        scan = tree.scan("", saltenv)
        if last and last.valid_for == scan:
            return last
        shared |= last.digests if last else {}
        files, digests, lasting = {}, {}, True
        for path, found in scan.files.items():
            files[path] = entry = self._entry(tree, path, saltenv, found, shared)
            if entry.problem or found.settles > began:
                lasting = False
            elif entry.digest:
                shared[found.version] = digests[found.version] = entry.digest
        top, manifests = _build_manifests(files, scan)
        if revision is None:
            return _Environment(top, manifests, scan if lasting else None, digests)
        return _Environment(top, manifests, revision if lasting else None, {})

    def _entry(
        self, tree: Backend, path: str, saltenv: str, found: Found, known: dict[Hashable, str]
    ) -> FileEntry:
        if found.size > PIECE_SIZE:
            return FileEntry(found.size, found.mode, stamp=stamp_of(found))
        if digest := found.digest or known.get(found.version):
            return FileEntry(found.size, found.mode, digest)
        try:
            data = tree.read(path, saltenv)
        except TreeError as error:
            return FileEntry(found.size, found.mode, problem=str(error))
        digest = digest_of(data)
        self._history.add(digest, data)
        return FileEntry(len(data), found.mode, digest)


def stamp_of(found: Found) -> str:
    """What stands for a large file's digest until someone needs that."""
    return digest_of(repr(found.version).encode())


def _build_manifests(
    files: dict[str, FileEntry], scan: Scan
) -> tuple[FolderEntry, dict[str, bytes]]:
    folders: defaultdict[str, Manifest] = defaultdict(Manifest)
    for path in sorted(files):
        folder, _, name = path.rpartition("/")
        folders[folder].files[name] = files[path]
    for path in sorted(scan.links):
        folder, _, name = path.rpartition("/")
        folders[folder].links[name] = scan.links[path]
    for path, problem in scan.problems.items():
        folders[path].problem = problem
    paths = set()
    for path in (*folders, *scan.folders):
        while path and path not in paths:
            paths.add(path)
            path = path.rpartition("/")[0]
    encoded: dict[str, bytes] = {}
    for path in sorted(paths, reverse=True):  # each folder before the one that holds it
        folder, _, name = path.rpartition("/")
        folders[folder].folders[name] = _add(folders[path], encoded)
    return _add(folders[""], encoded), encoded


def _add(manifest: Manifest, encoded: dict[str, bytes]) -> FolderEntry:
    data = msgpack.encode(manifest)
    entry = FolderEntry(digest_of(data), len(data))
    encoded[entry.digest] = data
    return entry

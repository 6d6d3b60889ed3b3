"""One commit of a git remote as a file tree, read with no checkout.

    repository = Repository(url, config.cachedir, Credentials(user=..., password=...))
    refs = repository.refs(max_age=config.git_pillar_update_interval)
    if commit := find_commit(repository, refs, "main"):
        files = GitFiles(repository, commit, root="pillar", saltenv="base")

`refs` starts a fetch if the copy is older than `max_age`. It falls back on the last good
commits, and raises TreeError if there never were any. A `GitFiles` keeps its commit whatever is
fetched later, so any number of refs can be read at once, in any number of threads and processes.
"""

import os
import re
import stat
from collections.abc import Hashable, Iterable

from saltern.tree.backend import Backend, Found, Scan
from saltern.tree.cache import Cache
from saltern.tree.lru_cache import LruCache
from saltern.tree.repository import Credentials, Refs, Repository
from saltern.tree.urls import is_text, join, missing, normalize

__all__ = ["Credentials", "GitFiles", "Repository", "find_commit"]

MAX_LINKS = 40

Entry = tuple[int, str]  # git's mode, and an object id


def find_commit(
    repository: Repository, refs: Refs, ref: str, kinds: Iterable[str] = ("branch", "tag", "sha")
) -> str | None:
    """The commit that a branch, a tag or a full commit id names. `kinds` gives the precedence."""
    for kind in kinds:
        if commit := {"branch": refs.branches, "tag": refs.tags}.get(kind, {}).get(ref):
            return commit
        if kind == "sha" and re.fullmatch(r"[0-9a-f]{40}", ref):
            found = repository.object(ref)
            if found is not None and found.type_name == b"commit":
                return ref
    return None


class GitFiles(Backend):
    """The folder `root` of a commit, as it appears at `mountpoint` in the environment `saltenv`."""

    def __init__(
        self,
        repository: Repository,
        commit: str,
        *,
        root: str = "",
        mountpoint: str = "",
        saltenv: str = "base",
        hidden: Iterable[str] = (),
    ) -> None:
        """`hidden` names folders of the repository to leave out, unless `root` is below them."""
        self._repository, self._commit, self._saltenv = repository, commit, saltenv
        self._root = normalize(root.strip("/")) or ""
        self._mountpoint = normalize(mountpoint.removeprefix("salt://").strip("/")) or ""
        self._hidden = tuple(f"{each}/" for each in hidden if not _relative(self._root, each))
        self._trees: LruCache[dict[str, Entry]] = LruCache(1000)
        self._blobs = Cache(f"{repository.folder}/blobs")
        self._whole: Scan | None = None

    def environments(self) -> list[str]:
        return [self._saltenv]

    def revision(self, saltenv: str) -> Hashable:
        return (self._commit, self._root, self._mountpoint) if saltenv == self._saltenv else ()

    def inspect(self, path: str, saltenv: str) -> Found | None:
        entry = self._file(path, saltenv)
        return self._describe(entry) if entry else None

    def read(self, path: str, saltenv: str) -> bytes:
        if entry := self._file(path, saltenv):
            return self._content(entry[1])
        raise missing(path, saltenv)

    def local_path(self, path: str, saltenv: str) -> str:
        if not (entry := self._file(path, saltenv)):
            raise missing(path, saltenv)
        cache, key = self._blobs, f"blob {entry[1]}"
        digest = cache.recall(key)
        if not digest or not cache.is_sound(digest):
            cache.prune_if_due()
            digest = cache.put(self._content(entry[1]))
            cache.remember(key, digest)
        return cache.path(digest)

    def scan(self, folder: str, saltenv: str) -> Scan:
        start = normalize(folder)
        if start is None or saltenv != self._saltenv:
            return Scan()
        if start:
            return self._scan(start)
        self._whole = self._whole or self._scan("")
        return self._whole

    def _scan(self, start: str) -> Scan:
        scan, mount = Scan(), self._mountpoint
        while _relative(mount, start):  # the folders that lead to the mountpoint
            scan.folders.add(mount)
            mount = mount.rpartition("/")[0]
        start = self._mountpoint if scan.folders else start
        inside = self._in_repository(start)
        if inside is None or not (top := self._look_up(inside)) or not stat.S_ISDIR(top[0]):
            return Scan()
        trees = {start: top[1]}
        while trees:
            folder, tree = trees.popitem()
            for name, (mode, oid) in self._tree(tree).items():
                path = join(folder, name)
                if self._hidden and f"{self._in_repository(path)}/".startswith(self._hidden):
                    continue
                if stat.S_ISDIR(mode):
                    scan.folders.add(path)
                    trees[path] = oid
                elif stat.S_ISREG(mode):
                    scan.files[path] = self._describe((mode, oid))
                elif stat.S_ISLNK(mode):
                    scan.links[path] = self._content(oid).decode(errors="replace")
                    if found := self.inspect(path, self._saltenv):
                        scan.files[path] = found
        return scan

    def _file(self, path: str, saltenv: str) -> Entry | None:
        """The file at a path, or the one in this commit that a link there leads to."""
        inside = self._in_repository(normalize(path)) if saltenv == self._saltenv else None
        for _ in range(MAX_LINKS):
            if inside is None or not (entry := self._look_up(inside)):
                break
            if not stat.S_ISLNK(entry[0]):
                return entry if stat.S_ISREG(entry[0]) else None
            target = self._content(entry[1]).decode(errors="surrogateescape")
            inside = normalize(os.path.join(os.path.dirname(inside), target))
        return None

    def _in_repository(self, path: str | None) -> str | None:
        below = None if path is None else _relative(path, self._mountpoint)
        return None if below is None else join(self._root, below).rstrip("/")

    def _look_up(self, path: str) -> Entry | None:
        if f"{path}/".startswith(self._hidden):
            return None
        entry: Entry | None = (stat.S_IFDIR, self._commit)
        for name in filter(None, path.split("/")):
            if not entry or not stat.S_ISDIR(entry[0]):
                return None
            entry = self._tree(entry[1]).get(name)
        return entry

    def _tree(self, oid: str) -> dict[str, Entry]:
        """The entries of a tree, or of a commit's tree."""
        if (entries := self._trees.get(oid)) is None:
            tree = self._repository.require(oid)
            if tree.type_name == b"commit":
                tree = self._repository.require(tree.tree.decode())
            named = ((each.path.decode(errors="surrogateescape"), each) for each in tree.items())
            entries = {name: (e.mode, e.sha.decode()) for name, e in named if _is_name(name)}
            self._trees.add(oid, entries)
        return entries

    def _content(self, oid: str) -> bytes:
        return bytes(self._repository.require(oid).data)

    def _describe(self, entry: Entry) -> Found:
        mode, oid = entry
        return Found(self._repository.size(oid), 0o755 if mode & 0o100 else 0o644, oid)


def _relative(path: str, folder: str) -> str | None:
    """`path` as seen from `folder`; None if it is not in there."""
    if not folder:
        return path
    return path[len(folder) + 1 :] if f"{path}/".startswith(f"{folder}/") else None


def _is_name(name: str) -> bool:
    """Git's format allows entries that no folder could hold."""
    return name not in ("", ".", "..") and "/" not in name and is_text(name)

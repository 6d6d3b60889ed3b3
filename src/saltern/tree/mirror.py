"""A minion's view of its master's tree: one snapshot, backed by a cache on disk."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from msgspec.structs import replace

from saltern.errors import TreeError
from saltern.messages.files import FileRequest, SnapshotTaken, TakeSnapshot, Wanted
from saltern.registry.services import FileInfo, Listing
from saltern.tree.cache import Cache
from saltern.tree.manifest import FileEntry, FolderEntry, Manifest, decode_manifest, digest_of
from saltern.tree.transfer import Send, Transfer, expect
from saltern.tree.urls import changed, join, missing, normalize
from saltern.tree.uses import FileUses, Use, differs

# Limits on what is fetched on the guess that it will be needed.
MAX_GUESSED_FILE = 2**17
MAX_GUESSED_TOTAL = 6 * 2**20
MAX_GUESSED_COUNT = 5000

Located = tuple[str, FileEntry]


class Mirror:
    """The master's tree as it was when this was made. A `Files`."""

    def __init__(self, cache_dir: str, send: Send, revision: str = "") -> None:
        self._cache, self._send_as_is, self._revision = Cache(cache_dir), send, revision
        self._transfer = Transfer(self._cache, self._send)
        self._manifests: dict[str, Manifest] = {}
        self._folders: dict[tuple[str, str], Manifest | None] = {}
        self._listed: dict[str, FolderEntry] | None = None
        self._unlisted: dict[str, FolderEntry | None] = {}
        self._has_unlisted = False
        self._commits: dict[str, list[str]] = {}
        self.uses = FileUses()
        self._pending: Callable[[], Any] | None = self._request_snapshot(None)

    def environments(self) -> list[str]:
        return list(self._listed_tops())

    def find(self, path: str, saltenv: str) -> FileInfo | None:
        entry = self._entry(normalize(path), saltenv)
        return FileInfo(entry.size, entry.mode) if entry else None

    def digest(self, path: str, saltenv: str) -> str:
        path, entry = self._require(path, saltenv)
        return entry.digest or self._transfer.digest(path, saltenv, entry)

    def read(self, path: str, saltenv: str) -> bytes:
        digest = self.digest(path, saltenv)
        if (data := self._cache.get(digest)) is None:
            self._fetch(path, saltenv, digest)
            if (data := self._cache.get(digest)) is None:
                raise changed(path, saltenv)
        return data

    def local_path(self, path: str, saltenv: str) -> str:
        digest = self.digest(path, saltenv)
        if not self._cache.is_sound(digest):
            self._fetch(path, saltenv, digest)
            if not self._cache.is_sound(digest):
                raise changed(path, saltenv)
        return self._cache.path(digest)

    def walk(self, folder: str, saltenv: str) -> Listing:
        files: list[str] = []
        folders: list[str] = []
        links: dict[str, str] = {}
        if top := normalize(folder):  # the root is listed only to expand a glob, or for a hint
            self.uses.note(saltenv, f"{top}/")
        for path, manifest in self._below(normalize(folder), saltenv):
            if manifest.problem:
                raise TreeError(manifest.problem)
            files += (join(path, name) for name in manifest.files)
            folders += (join(path, name) for name in manifest.folders)
            links |= {join(path, name): to for name, to in manifest.links.items()}
        return Listing(sorted(files), sorted(folders), dict(sorted(links.items())))

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        plain = [path for path in map(normalize, paths) if path is not None]
        named = []
        for path in plain:
            parent, _, name = path.rpartition("/")
            if (manifest := self._folder(parent, saltenv)) and name in manifest.files:
                named.append((path, manifest.files[name]))
        guessed = chain.from_iterable(self._files_below(path, saltenv) for path in plain)
        if wanted := self._lacking(named, saltenv) | self._guess(guessed, saltenv):
            self._transfer.fetch(wanted)

    # Comparing with the last good highstate

    def identify(self, environments: list[str]) -> tuple[str, list[str]]:
        """One digest for these environments, and the commits that they come from."""
        digest = digest_of(" ".join(map(self._top_digest, environments)).encode())
        commits = (each for saltenv in environments for each in self._commits.get(saltenv, ()))
        return digest, list(dict.fromkeys(commits))

    def mark_good(self, environments: set[str], pillar: bytes) -> None:
        notes = {f"good {saltenv!r}": self._top_digest(saltenv) for saltenv in environments}
        for key, digest in (notes | {"good pillar": digest_of(pillar)}).items():
            if self._cache.recall(key) != digest:
                self._cache.remember(key, digest)

    def is_good_pillar(self, pillar: bytes) -> bool:
        return self._cache.recall("good pillar") == digest_of(pillar)

    def changed_since_good(self, used: set[Use]) -> set[Use] | None:
        """None if no tree has been marked as good, or the cache has dropped it."""
        good = {env: self._cache.recall(f"good {env!r}") or "" for env in {e for e, _ in used}}
        try:
            changed = {
                (env, path)
                for env, path in used
                if differs(path, good[env], self._top_digest(env), self._cached_manifest)
            }
        except KeyError:
            return None
        return changed if any(good.values()) else None

    def _top_digest(self, saltenv: str) -> str:
        top = self._top(saltenv)
        return top.digest if top else ""

    # Snapshots

    def _send(self, request: FileRequest) -> Callable[[], Any]:
        return self._send_as_is(replace(request, revision=self._revision))

    def _request_snapshot(self, saltenv: str | None) -> Callable[[], Any]:
        have = self._cache.recall(f"root {saltenv!r}")
        if have and not self._cached_manifest(have):
            have = None
        return self._send(TakeSnapshot(have, saltenv))

    def _receive_snapshot(self, answer: Any, saltenv: str | None) -> dict[str, FolderEntry]:
        taken: SnapshotTaken = expect(answer, SnapshotTaken)
        for data in taken.manifests:
            self._cache.put(data)
        if not (root := self._cached_manifest(taken.root)):
            raise TreeError("The master's snapshot of its files came without a root")
        if taken.manifests:
            self._cache.remember(f"root {saltenv!r}", taken.root)
        self._cache.prune_if_due()
        self._has_unlisted, self._revision = taken.has_unlisted, taken.revision
        self._commits |= root.commits
        return root.folders

    def _listed_tops(self) -> dict[str, FolderEntry]:
        if self._listed is None:
            # An answer can be awaited only once, so after a failure the request is made again.
            wait, self._pending = self._pending or self._request_snapshot(None), None
            self._listed = self._receive_snapshot(wait(), None)
        return self._listed

    def _top(self, saltenv: str) -> FolderEntry | None:
        if top := self._listed_tops().get(saltenv):
            return top
        if self._has_unlisted and saltenv not in self._unlisted:
            answer = self._request_snapshot(saltenv)()
            self._unlisted[saltenv] = self._receive_snapshot(answer, saltenv).get(saltenv)
        return self._unlisted.get(saltenv)

    # Manifests

    def _cached_manifest(self, digest: str) -> Manifest | None:
        if digest not in self._manifests and (data := self._cache.get(digest)):
            self._manifests[digest] = decode_manifest(data)
        return self._manifests.get(digest)

    def _manifest(self, folder: FolderEntry, saltenv: str) -> Manifest:
        if not self._cached_manifest(folder.digest):
            self._restore_manifests(saltenv)
        if manifest := self._cached_manifest(folder.digest):
            return manifest
        raise TreeError(f"The environment '{saltenv}' changed on the master during this job")

    def _restore_manifests(self, saltenv: str) -> None:
        """Fetch all that were pruned, damaged or too many for the snapshot, a level at a time."""
        level = {top} if (top := self._top(saltenv)) else set()
        while level:
            lacking = [each for each in level if not self._cached_manifest(each.digest)]
            self._transfer.fetch({Wanted(each.digest, saltenv): each.size for each in lacking})
            manifests = filter(None, (self._cached_manifest(each.digest) for each in level))
            level = {folder for manifest in manifests for folder in manifest.folders.values()}

    def _folder(self, path: str, saltenv: str) -> Manifest | None:
        """A folder's manifest, or one with only the problem that hides it."""
        if (saltenv, path) not in self._folders:
            parent, _, name = path.rpartition("/")
            found = None
            if not path:
                entry = self._top(saltenv)
            elif above := self._folder(parent, saltenv):
                entry = above.folders.get(name)
                found = Manifest(problem=above.problem) if above.problem else None
            else:
                entry = None
            self._folders[saltenv, path] = self._manifest(entry, saltenv) if entry else found
        return self._folders[saltenv, path]

    def _below(self, folder: str | None, saltenv: str) -> Iterator[tuple[str, Manifest]]:
        pending = [] if folder is None else [folder]
        while pending:
            path = pending.pop()
            if manifest := self._folder(path, saltenv):
                yield path, manifest
                pending += (join(path, name) for name in manifest.folders)

    # Files

    def _entry(self, path: str | None, saltenv: str) -> FileEntry | None:
        folder, _, name = (path or "").rpartition("/")
        if path:
            self.uses.note(saltenv, path)
        if not name or not (manifest := self._folder(folder, saltenv)):
            return None
        if manifest.problem:
            raise TreeError(manifest.problem)
        return manifest.files.get(name)

    def _require(self, path: str, saltenv: str) -> Located:
        plain = normalize(path)
        if not plain or not (entry := self._entry(plain, saltenv)):
            raise missing(path, saltenv)
        if entry.problem:
            raise TreeError(entry.problem)
        return plain, entry

    def _fetch(self, path: str, saltenv: str, digest: str) -> None:
        path, entry = self._require(path, saltenv)
        if entry.stamp:
            self._transfer.download(path, saltenv, entry, digest)
            return
        wanted = self._guess(self._neighbours(path, saltenv), saltenv)
        problems = self._transfer.fetch({Wanted(digest, saltenv, path): entry.size} | wanted)
        if digest in problems:
            raise TreeError(problems[digest])

    def _neighbours(self, path: str, saltenv: str) -> Iterable[Located]:
        """The files beside this one, and then the others of its top-level folder."""
        folder = path.rpartition("/")[0]
        manifest = self._folder(folder, saltenv) or Manifest()
        beside = ((join(folder, name), entry) for name, entry in manifest.files.items())
        return chain(beside, self._files_below(folder.partition("/")[0] or None, saltenv))

    def _files_below(self, folder: str | None, saltenv: str) -> Iterator[Located]:
        for path, manifest in self._below(folder, saltenv):
            yield from ((join(path, name), entry) for name, entry in manifest.files.items())

    def _lacking(self, files: Iterable[Located], saltenv: str) -> dict[Wanted, int]:
        return {
            Wanted(entry.digest, saltenv, path): entry.size
            for path, entry in files
            if entry.digest and not self._cache.has(entry.digest)
        }

    def _guess(self, files: Iterable[Located], saltenv: str) -> dict[Wanted, int]:
        """Choose the first small files that the cache lacks, up to the limits."""
        chosen: dict[str, Located] = {}
        room = MAX_GUESSED_TOTAL
        for path, entry in files:
            if room <= 0 or len(chosen) == MAX_GUESSED_COUNT:
                break
            is_new = entry.digest and entry.digest not in chosen
            if is_new and entry.size <= MAX_GUESSED_FILE and not self._cache.has(entry.digest):
                chosen[entry.digest] = (path, entry)
                room -= entry.size
        return {Wanted(entry.digest, saltenv, path): entry.size for path, entry in chosen.values()}

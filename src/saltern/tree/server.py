"""The master's side of the file protocol."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from saltern.config import Config
from saltern.errors import TreeError
from saltern.messages.files import (
    MAX_BATCH_SIZE,
    PIECE_SIZE,
    FetchBlobs,
    FetchChunk,
    FileRequest,
    HashFile,
    Piece,
    SnapshotTaken,
    TakeSnapshot,
    Wanted,
)
from saltern.tree.backend import Backend, Found
from saltern.tree.lru_cache import LruCache
from saltern.tree.manifest import decode_manifest, digest_of
from saltern.tree.snapshots import Snapshot, Snapshotter, stamp_of
from saltern.tree.sources import StateTree
from saltern.tree.urls import changed, unreadable

HISTORY_SIZE = 64 * 2**20
PINNED_HISTORY_SIZE = 4 * 2**20  # a pinned file can always be read again
MAX_MANIFEST_BYTES = 7 * 2**20  # in one answer; a minion fetches the rest when it needs them
MAX_PROBLEM_LENGTH = 500
MAX_UNLISTED_ENVIRONMENTS = 32
MAX_LARGE_DIGESTS = 50_000


class _Hashing:
    """One large file's digest, which the first to ask works out for all."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.digest = ""


class TreeServer:
    """Answers minions' requests. `answer` blocks, and any number of threads may be in it.

    The bounds on a request's fields are in its type, so decode it as a `FileRequest`.
    """

    def __init__(self, config: Config, pinned: Backend | None = None) -> None:
        self._open: Callable[[], Backend] = (lambda: pinned) if pinned else StateTree(config).open
        size = PINNED_HISTORY_SIZE if pinned else HISTORY_SIZE
        self._history: LruCache[bytes] = LruCache(size, lambda data: len(data) + 256)
        self._listed = Snapshotter(self._open, self._history)
        self._unlisted: LruCache[Snapshotter] = LruCache(MAX_UNLISTED_ENVIRONMENTS)
        self._large: LruCache[_Hashing] = LruCache(MAX_LARGE_DIGESTS)

    def answer(self, request: FileRequest) -> Any:
        match request:
            case TakeSnapshot():
                return msgspec.to_builtins(self._snapshot(request), builtin_types=[bytes])
            case FetchBlobs():
                return msgspec.to_builtins(self._pieces(request.wanted), builtin_types=[bytes])
            case HashFile():
                return self._hash(request)
            case FetchChunk():
                return self._chunk(request)

    def _snapshotter(self, unlisted: str | None) -> Snapshotter:
        if unlisted is None:
            return self._listed
        return self._unlisted.add(unlisted, Snapshotter(self._open, self._history, unlisted))

    def _snapshot(self, request: TakeSnapshot) -> SnapshotTaken:
        snapshot = self._snapshotter(request.saltenv).take()
        manifests = self._manifests_since(request.have or "", snapshot)
        return SnapshotTaken(snapshot.root, manifests, snapshot.has_unlisted, request.revision)

    def _manifests_since(self, old_root: str, snapshot: Snapshot) -> list[bytes]:
        """The manifests that differ between two snapshots, from the top down."""
        lacking: dict[str, bytes] = {}
        room = MAX_MANIFEST_BYTES
        pending = deque([(snapshot.root, old_root)])
        while pending:
            new, old = pending.popleft()
            data = snapshot.manifests[new]
            if new == old or new in lacking or len(data) > room:
                continue
            lacking[new] = data
            room -= len(data) + 8
            before = self._folders_of(old, snapshot)
            for name, folder in decode_manifest(data).folders.items():
                pending.append((folder.digest, before.get(name, "")))
        return list(lacking.values())

    def _folders_of(self, digest: str, snapshot: Snapshot) -> dict[str, str]:
        data = snapshot.manifests.get(digest) or self._history.get(digest) or b""
        try:
            return {name: each.digest for name, each in decode_manifest(data).folders.items()}
        except (msgspec.DecodeError, UnicodeDecodeError):  # forgotten, or never a manifest
            return {}

    def _pieces(self, wanted: list[Wanted]) -> list[Piece]:
        tree = self._open()
        current: dict[str, bytes] | None = None
        pieces, room = [], MAX_BATCH_SIZE
        for each in wanted:
            try:
                if each.path:
                    data = self._small_file(each, tree)
                else:
                    current = current or self._current_manifests(each.saltenv, tree)
                    data = self._manifest(each, current)
            except TreeError as error:
                pieces.append(Piece(problem=str(error)[:MAX_PROBLEM_LENGTH]))
                continue
            pieces.append(Piece(data[each.offset : each.offset + PIECE_SIZE]))
            room -= len(pieces[-1].data)
            if room < 0:
                raise TreeError(f"A request may ask for {MAX_BATCH_SIZE} bytes at most")
        return pieces

    def _small_file(self, wanted: Wanted, tree: Backend) -> bytes:
        if (data := self._history.get(wanted.digest)) is not None:
            return data
        found = tree.inspect(wanted.path, wanted.saltenv)
        if found and found.size <= PIECE_SIZE:
            data = tree.read(wanted.path, wanted.saltenv)
            if digest_of(data) == wanted.digest:
                return self._history.add(wanted.digest, data)
        raise changed(wanted.path, wanted.saltenv)

    def _current_manifests(self, saltenv: str, tree: Backend) -> dict[str, bytes]:
        snapshotter = self._snapshotter(None if saltenv in tree.environments() else saltenv)
        return (snapshotter.take.latest or snapshotter.take()).manifests

    def _manifest(self, wanted: Wanted, current: dict[str, bytes]) -> bytes:
        if data := current.get(wanted.digest) or self._history.get(wanted.digest):
            return data
        raise TreeError(f"The environment '{wanted.saltenv}' changed on the master during this job")

    def _hash(self, request: HashFile) -> str:
        tree = self._open()
        found = _as_stamped(request, tree)
        hashing = self._large.add(request.stamp, _Hashing())
        with hashing.lock:
            if not hashing.digest:
                # Once the file has settled, its stamp stands for this digest for good.
                time.sleep(min(max(found.settles - time.time(), 0), 2))
                digest = tree.digest(request.path, request.saltenv)
                _as_stamped(request, tree)
                hashing.digest = digest
        return hashing.digest

    def _chunk(self, request: FetchChunk) -> bytes:
        tree = self._open()
        _as_stamped(request, tree)
        try:
            with open(tree.local_path(request.path, request.saltenv), "rb", buffering=0) as file:
                return os.pread(file.fileno(), request.size, request.offset)
        except OSError as error:
            raise unreadable(request.path, request.saltenv, error) from None


def _as_stamped(request: HashFile | FetchChunk, tree: Backend) -> Found:
    found = tree.inspect(request.path, request.saltenv)
    if not found or stamp_of(found) != request.stamp:
        raise changed(request.path, request.saltenv)
    return found

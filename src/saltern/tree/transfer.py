"""Bringing content from the master into a minion's cache, in few round trips."""

import hashlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from saltern.errors import TreeError
from saltern.messages.files import (
    MAX_BATCH_PIECES,
    PIECE_SIZE,
    Digest,
    FetchBlobs,
    FetchChunk,
    FileRequest,
    HashFile,
    Piece,
    Wanted,
)
from saltern.tree.cache import Cache
from saltern.tree.manifest import FileEntry
from saltern.tree.urls import changed

# Sends at once, and returns a function that waits for the answer.
Send = Callable[[FileRequest], Callable[[], Any]]

WINDOW = 8
MAX_QUEUED = 0.25  # seconds
CHUNK_SIZE = 2**19
BATCH_SIZE = PIECE_SIZE


class Transfer:
    def __init__(self, cache: Cache, send: Send) -> None:
        self._cache, self._send = cache, send

    def fetch(self, sizes: dict[Wanted, int]) -> dict[str, str]:
        """Cache these small files and manifests. Returns why not, by digest, for any that fail."""
        batches = list(_batches(sizes))
        problems: dict[str, str] = {}
        parts: list[bytes] = []
        for batch, answer in zip(batches, self._pipeline(map(FetchBlobs, batches)), strict=True):
            pieces: list[Piece] = expect(answer, list[Piece])
            for wanted, piece in zip(batch, pieces, strict=False):
                parts.append(piece.data)
                if piece.problem:
                    problems[wanted.digest] = piece.problem
                whole = msgspec.structs.replace(wanted, offset=0)
                if wanted.offset + PIECE_SIZE >= sizes[whole]:
                    if wanted.digest not in problems:
                        self._cache.put(b"".join(parts))
                    parts.clear()
        self._cache.prune_if_due()
        return problems

    def digest(self, path: str, saltenv: str, entry: FileEntry) -> str:
        """A large file's digest. The master is asked once for each version of the file."""
        key = f"stamp {entry.stamp}"
        if not (digest := self._cache.recall(key)):
            digest = str(expect(self._send(HashFile(saltenv, path, entry.stamp))(), Digest))
            self._cache.remember(key, digest)
        return digest

    def download(self, path: str, saltenv: str, entry: FileEntry, digest: str) -> None:
        """Cache a large file, going on from where any earlier attempt stopped."""
        with self._cache.partial(digest) as file:
            if self._cache.is_sound(digest):  # another job was fetching it
                self._cache.abandon(digest)
                return
            resumed = file.seek(0, 2) > 0
            received = self._append(file, path, saltenv, entry)
            if received != digest and resumed:  # the earlier part may be what is wrong
                file.truncate(0)
                received = self._append(file, path, saltenv, entry)
            if received != digest:
                self._cache.abandon(digest)
                raise changed(path, saltenv)
            self._cache.complete(digest)
        self._cache.prune()

    def _append(self, file: BinaryIO, path: str, saltenv: str, entry: FileEntry) -> str:
        """Fetch what `file` lacks, and return the digest of all of it."""
        file.seek(0)
        digest = hashlib.sha256()
        while block := file.read(CHUNK_SIZE):
            digest.update(block)
        offsets = range(file.tell(), entry.size, CHUNK_SIZE)
        requests = (FetchChunk(saltenv, path, entry.stamp, at, CHUNK_SIZE) for at in offsets)
        for answer in self._pipeline(requests, window=1):
            chunk: bytes = expect(answer, bytes)
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        return digest.hexdigest()

    def _pipeline(self, requests: Iterable[FileRequest], window: int = WINDOW) -> Iterator[Any]:
        """Yield the answers in order, with a window of requests in flight."""
        waits = ((time.monotonic(), self._send(request)) for request in requests)
        in_flight, quickest = deque(islice(waits, window)), float("inf")
        while in_flight:
            sent, wait = in_flight.popleft()
            answer, took = wait(), time.monotonic() - sent
            quickest = min(quickest, took)
            window = next_window(window, took - quickest)
            in_flight.extend(islice(waits, max(0, window - len(in_flight))))
            yield answer


def next_window(window: int, queued: float) -> int:
    """Widen the window until answers queue on the link, which would delay other messages."""
    return min(window + 1, WINDOW) if queued < MAX_QUEUED else max(window - 1, 1)


def expect(answer: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(answer, kind, builtin_types=[bytes])
    except msgspec.ValidationError as error:
        raise TreeError(f"The master gave a malformed answer about its files: {error}") from None


def _batches(sizes: dict[Wanted, int]) -> Iterator[list[Wanted]]:
    batch: list[Wanted] = []
    total = 0
    for wanted, size in sizes.items():
        for offset in range(0, size or 1, PIECE_SIZE):
            weight = min(size - offset, PIECE_SIZE) + len(wanted.path)
            if batch and (total + weight > BATCH_SIZE or len(batch) == MAX_BATCH_PIECES):
                yield batch
                batch, total = [], 0
            batch.append(msgspec.structs.replace(wanted, offset=offset))
            total += weight
    if batch:
        yield batch

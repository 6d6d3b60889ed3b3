"""A folder of files that are named by their digests.

Nothing in it is trusted: whatever is read is verified, and whatever is damaged counts as absent.
So it needs no fsync and no lock around reads, and any number of jobs may share it or die in it.
"""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from saltern.errors import TreeError, describe_os_error
from saltern.tree.manifest import digest_of

MAX_SIZE = 2**30
MAX_IDLE = 30 * 86_400
IN_USE = 3600  # an entry used this recently stays, even if the cache is too big
TOUCH_INTERVAL = 600
PRUNE_INTERVAL = 3600


class Cache:
    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "v1")
        self._verified: dict[str, int] = {}  # the inode that each digest was last checked in

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def has(self, digest: str) -> bool:
        """Whether an entry is there, sound or not."""
        return os.access(self.path(digest), os.F_OK)

    def get(self, digest: str) -> bytes | None:
        data = self._read(digest)
        return data if data is not None and digest_of(data) == digest else None

    def is_sound(self, digest: str) -> bool:
        """Verify an entry of any size, once."""
        try:
            with open(self.path(digest), "rb") as file:
                os.utime(file.fileno())
                inode = os.fstat(file.fileno()).st_ino
                if self._verified.get(digest) == inode:
                    return True
                if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                    return False
        except OSError:
            return False
        self._verified[digest] = inode
        return True

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        self._write(digest, data)
        return digest

    def recall(self, key: str) -> str | None:
        """The digest that was last remembered under `key`."""
        digest, _, check = (self._read(_note_name(key)) or b"").partition(b" ")
        return digest.decode() if check == digest_of(digest).encode() else None

    def remember(self, key: str, digest: str) -> None:
        self._write(_note_name(key), f"{digest} {digest_of(digest.encode())}".encode())

    @contextmanager
    def partial(self, digest: str) -> Iterator[BinaryIO]:
        """Lock and open an entry's unfinished download, to append to. It outlives a failure."""
        path = self.path(f"{digest}.partial")
        with self._writing():
            while True:
                with open(path, "a+b", opener=self._create) as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    if _is_at(file, path):  # else the job that had the lock has finished with it
                        yield file
                        return

    def complete(self, digest: str) -> None:
        """Make a download, which the caller has verified, the entry."""
        os.replace(self.path(f"{digest}.partial"), self.path(digest))
        self._verified[digest] = os.stat(self.path(digest)).st_ino

    def abandon(self, digest: str) -> None:
        os.unlink(self.path(f"{digest}.partial"))

    def prune_if_due(self) -> None:
        with suppress(OSError):
            if abs(time.time() - os.stat(self.path("pruned")).st_mtime) < PRUNE_INTERVAL:
                return
        self.prune()

    def prune(self) -> None:
        """Drop what has long been idle, and the least recently used of what does not fit."""
        self._write("pruned", b"")
        entries = []
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):
                status = entry.stat()
                entries.append((status.st_mtime, max(status.st_size, 4096), entry.path))
        now, total = time.time(), 0
        for used, size, path in sorted(entries, reverse=True):
            idle = abs(now - used)
            if idle > (MAX_IDLE if total + size <= MAX_SIZE else IN_USE):
                with suppress(OSError):
                    os.unlink(path)
            else:
                total += size

    def _read(self, name: str) -> bytes | None:
        try:
            with open(self.path(name), "rb", buffering=0) as file:
                if abs(time.time() - os.fstat(file.fileno()).st_mtime) > TOUCH_INTERVAL:
                    os.utime(file.fileno())
                return file.readall()
        except OSError:
            return None

    def _write(self, name: str, data: bytes) -> None:
        temporary = self.path(f"{os.urandom(8).hex()}.new")
        with self._writing():
            try:
                with open(temporary, "xb", opener=self._create) as file:
                    file.write(data)
                os.replace(temporary, self.path(name))
            except OSError:
                with suppress(OSError):
                    os.unlink(temporary)
                raise

    def _create(self, path: str, flags: int) -> int:
        try:
            return os.open(path, flags, 0o600)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self._folder), 0o700, exist_ok=True)
            os.makedirs(self._folder, 0o700, exist_ok=True)
            return os.open(path, flags, 0o600)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TreeError(
                f"Cannot write to the file cache {self._folder}: {describe_os_error(error)}"
            ) from None


def _note_name(key: str) -> str:
    return f"{digest_of(key.encode())}.note"


def _is_at(file: BinaryIO, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False

"""Receiving the files that minions send with `cp.push`.

A file is gathered in `cachedir/minions/ID/uploads`, and moved to `cachedir/minions/ID/files` when
its last chunk is on disk. All state is in those folders, so an upload can outlast a restart.
"""

import asyncio
import contextlib
import glob
import hashlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from saltern.config import MasterConfig
from saltern.errors import ArgumentError, CommandError, NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.fleet.minion_limits import Quota
from saltern.master.fleet.sessions import Session
from saltern.messages.files import PushChunk

log = Log(__name__)

MAX_PARTIAL_UPLOADS = 16  # for each minion; a further one replaces the one idle for longest
ABANDONED_AFTER = 3600
_MAX_DEPTH = 100
_THREADS = 4
_ENTRY_BYTES = 4096  # what a file or folder takes beyond its content


class Uploads:
    def __init__(self, config: MasterConfig) -> None:
        self._is_enabled, self._max_megabytes = config.file_recv, config.file_recv_max_size
        self._root = os.path.join(config.cachedir, "minions")
        self._threads = ThreadPoolExecutor(_THREADS, "uploads")
        self._quota = Quota(64, "pushes")
        # Room for the largest file, and for its next version while that arrives.
        self._space = _Space(max(config.file_recv_quota, 2 * config.file_recv_max_size + 1))

    async def receive(self, session: Session, chunk: PushChunk) -> None:
        with self._quota.taken(session.id):
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._threads, self.store, session.id, chunk)

    async def prune(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self._drop_abandoned)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def store(self, minion: str, chunk: PushChunk) -> None:
        """Write one chunk. If that fails, the whole upload is dropped."""
        if not self._is_enabled:
            raise NotPermittedError("The master does not take files, since its file_recv is off")
        names = _split_path(chunk.path)
        home = os.path.join(self._root, minion)
        name = hashlib.sha256(chunk.upload.encode() + b"\0" + chunk.path).hexdigest()
        partial = os.path.join(home, "uploads", name)
        is_kept = False
        try:
            self._check_size(chunk)
            entries = 0 if chunk.offset else len(names)
            self._space.claim(home, len(chunk.data) + entries * _ENTRY_BYTES)
            if chunk.offset == 0:
                self._prepare(minion, chunk)
            _write(partial, chunk)
            if chunk.is_last:
                with _open_folder(home, [b"files", *names[:-1]]) as folder:
                    os.rename(partial, names[-1], dst_dir_fd=folder)
                    os.fsync(folder)
            is_kept = not chunk.is_last
        except OSError as error:
            raise CommandError(f"The master cannot store it: {error.strerror}") from None
        finally:
            if not is_kept:
                with contextlib.suppress(OSError):
                    os.unlink(partial)

    def _check_size(self, chunk: PushChunk) -> None:
        size = max(chunk.size, chunk.offset + len(chunk.data))
        if size > self._max_megabytes * 2**20:
            raise NotPermittedError(
                f"Its {size} bytes are over the master's file_recv_max_size "
                f"of {self._max_megabytes:g} MiB"
            )

    def _prepare(self, minion: str, chunk: PushChunk) -> None:
        """Make the folder for a minion's partial uploads, and room in it for one more."""
        os.makedirs(self._root, 0o700, exist_ok=True)
        with _open_folder(self._root, [os.fsencode(minion), b"uploads"]):
            partials = _by_age(os.path.join(glob.escape(self._root), minion, "uploads", "*"))
        for _, path in [] if chunk.is_last else partials[MAX_PARTIAL_UPLOADS - 1 :]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)

    def _drop_abandoned(self) -> None:
        for age, path in _by_age(os.path.join(glob.escape(self._root), "*", "uploads", "*")):
            if age > ABANDONED_AFTER:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)


class _Space:
    """The quota of each minion's folder. It is measured only when an estimate says it is full."""

    def __init__(self, megabytes: float) -> None:
        self._megabytes = megabytes
        self._at_most: dict[str, int] = {}
        self._lock = threading.Lock()
        self._throttled_log = Throttled(log, interval=3600)

    def claim(self, home: str, size: int) -> None:
        limit = self._megabytes * 2**20
        if self._at_most.get(home, limit) + size >= limit:
            self._at_most[home] = _measure(home)
        with self._lock:
            if self._at_most[home] + size <= limit:
                self._at_most[home] += size
                return
        problem = f"file_recv_quota of {self._megabytes:g} MiB"
        self._throttled_log.warning(home, "Refused a push: %s has reached the %s", home, problem)
        raise NotPermittedError(f"This minion's files have reached the master's {problem}")


def _measure(top: str) -> int:
    total = 0
    for folder, folders, files in os.walk(top):
        total += _ENTRY_BYTES * (len(folders) + len(files))
        for name in files:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def _split_path(path: bytes) -> list[bytes]:
    names = path.split(b"/")
    if b"\0" in path or not {b"", b".", b".."}.isdisjoint(names):
        raise ArgumentError(f"{os.fsdecode(path)!r:.200} is not a plain relative path")
    if len(names) > _MAX_DEPTH:
        raise ArgumentError(f"A pushed file may lie {_MAX_DEPTH} folders deep at most")
    return names


def _write(partial: str, chunk: PushChunk) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | (0 if chunk.offset else os.O_TRUNC)
    with open(os.open(partial, flags, 0o600), "ab") as file:
        if file.tell() != chunk.offset:
            raise CommandError("The master lacks an earlier part of it; push it again")
        file.write(chunk.data)
        if chunk.is_last:  # the minion may delete its own copy once it has the answer
            file.flush()
            os.fsync(file.fileno())


@contextlib.contextmanager
def _open_folder(top: str, names: Sequence[bytes]) -> Iterator[int]:
    """Open a folder below `top` without following any link, making what is missing as private."""
    folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in names:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=folder)
                os.fsync(folder)
            parent = folder
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def _by_age(pattern: str) -> list[tuple[float, str]]:
    """The matching files, newest first, each after the seconds since it was last written."""
    files = []
    for path in glob.glob(pattern):
        with contextlib.suppress(FileNotFoundError):  # finished in the meantime
            files.append((time.time() - os.lstat(path).st_mtime, path))
    return sorted(files)

"""A private, bounded record of what each operation on a path replaced.

Each process writes one file: a `Header`, then an `Entry` for each operation, as MessagePack. An
entry is written before its operation is applied. One that holds old bytes is synced at once, and
the others when the run ends.
"""

import errno
import os
import time
from contextlib import suppress
from typing import cast

import msgspec

from saltern.errors import StoreError, describe_os_error
from saltern.host.files import sync_path
from saltern.logs import Log
from saltern.ops import Op
from saltern.ops.contents import Digest
from saltern.ops.encoding import pack, unpack_all
from saltern.ops.snapshots import Snapshots, TooLargeError

log = Log(__name__)

FORMAT = 1
_MOST_FILES = 1000
_ENTRY_ROOM = 8192  # for an entry that saves no content


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """One job may use half of `size`, and one operation an eighth."""

    size: int
    age: float


class Header(msgspec.Struct, frozen=True):
    format: int
    jid: str


class Entry(msgspec.Struct, frozen=True):
    time: float
    op: Op | None  # None: the job has used its share, and what it did after this is not recorded
    undo: list[Op] | None  # None if the old state was too large to keep, or could not be read
    contents: dict[Digest, bytes] = {}


class Journal:
    def __init__(self, folder: str, jid: str, limits: Limits) -> None:
        self._folder, self._jid, self._limits = folder, jid, limits
        self._path, self._pid = "", 0
        self._room = limits.size // 2
        self._name_is_synced = False
        self._started = f"{time.time_ns():020}"

    def record(self, op: Op) -> None:
        """A journal that cannot be written stops nothing: the change may be what frees the disk."""
        if self._room <= 0:
            return
        try:
            entry = self._entry_for(op)
            self._append(pack(entry), sync=bool(entry.contents))
        except OSError as error:
            log.warning("The old state was not journalled: %s", describe_os_error(error))

    def sync(self) -> None:
        """Sync what this job has written, in its parallel states too."""
        written = [path for path in self.files() if os.path.basename(path) >= self._started]
        for path in [*written, self._folder] if written else ():
            with suppress(OSError):
                sync_path(path)

    def prune(self, keep_size: int | None = None) -> None:
        """Remove what is too old and, oldest first, what is beyond `keep_size`."""
        oldest, used = f"{int((time.time() - self._limits.age) * 1e9):020}", 0
        for number, path in enumerate(reversed(self.files()), 1):
            with suppress(FileNotFoundError):  # another process is pruning too
                used += 0 if keep_size is None else os.path.getsize(path)
                is_surplus = number >= _MOST_FILES or (keep_size is not None and used > keep_size)
                if is_surplus or os.path.basename(path) < oldest:
                    os.unlink(path)

    def files(self) -> list[str]:
        """Oldest first."""
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return [os.path.join(self._folder, name) for name in sorted(names)]

    def _entry_for(self, op: Op) -> Entry:
        if self._room < _ENTRY_ROOM:
            self._room = 0
            return Entry(time.time(), None, None)
        if not os.path.isdir(self._folder):
            os.makedirs(self._folder, 0o700, exist_ok=True)
        disk = os.statvfs(self._folder)
        free = disk.f_bavail * disk.f_frsize
        snapshots = Snapshots(min(self._limits.size // 8, self._room - _ENTRY_ROOM, free // 4))
        try:
            undo = op.inverse(snapshots.take)
        except (TooLargeError, OSError):
            return Entry(time.time(), op, None)
        return Entry(time.time(), op, cast("list[Op] | None", undo), snapshots.contents)

    def _append(self, data: bytes, sync: bool) -> None:
        if self._pid != os.getpid():  # the first entry, or the first of a parallel state
            self.prune(keep_size=self._limits.size // 2)
            self._pid, self._name_is_synced = os.getpid(), False
            self._path = os.path.join(self._folder, f"{time.time_ns():020}-{self._pid}")
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "ab", 0) as file:
            size = file.seek(0, os.SEEK_END)
            data = data if size else pack(Header(FORMAT, self._jid)) + data
            if file.write(data) != len(data):
                file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self._path)
            self._room -= len(data)
            if sync:
                os.fsync(file.fileno())
        if sync and not self._name_is_synced:
            sync_path(self._folder)
            self._name_is_synced = True


def read_journal(path: str) -> tuple[Header, list[Entry]]:
    with open(path, "rb") as file:
        first, *entries = unpack_all(file.read())
    if first["format"] > FORMAT:
        raise StoreError(f"{path} was written by a newer release of Saltern")
    return msgspec.convert(first, Header), msgspec.convert(entries, list[Entry])

"""A private, bounded record of what each operation on a path replaced.

Each process writes one file of MessagePack records: a `Header`, then an `Entry` before each
operation and an `Ending` after it, and a `StateNote` after each state that changed something. An
entry that holds old bytes is synced at once, and the rest when the run ends.
"""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, cast

import msgspec

from saltern import ops
from saltern.errors import StoreError, describe_os_error
from saltern.host.files import sync_path
from saltern.host.found import inspect
from saltern.logs import Log
from saltern.ops import AppendFile, SetAccess, WriteFile
from saltern.ops.contents import Digest
from saltern.ops.encoding import pack, unpack_all
from saltern.ops.marks import Marks, linked_folders, scope_of, take_marks
from saltern.ops.snapshots import Snapshots, TooLargeError

log = Log(__name__)

FORMAT = 1
_MOST_FILES = 1000
_ENTRY_ROOM = 8192  # for an entry that saves no content
_HEADER_ROOM = 4096
_MOST_UNCHANGED_BYTES = 256 * 1024  # about 8,000 job ids


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """One job may use half of `size`, and one operation an eighth."""

    size: int
    age: float


class Header(msgspec.Struct, frozen=True):
    format: int
    jid: str


class Ending(msgspec.Struct, frozen=True):
    left: Marks
    failed: bool = False
    linked: dict[str, str] = {}  # where each folder was that a link led to


class Entry(msgspec.Struct):
    time: float
    op: "ops.Op | None"  # None: the job has used its share, and nothing later is recorded
    undo: "list[ops.Op] | None"  # None if the old state was too large to keep, or unreadable
    contents: dict[Digest, bytes] = {}
    state: str = ""  # the tag of the state that it was for
    found: Marks = {}
    shared: dict[str, tuple[int, int]] = {}  # the inode of a file whose other names change with it
    ending: Ending | None = None  # filled in on reading; None if the job died in the operation


class StateNote(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What undoing a state needs besides its entries."""

    time: float
    state: str  # its tag
    label: str  # its ID, without secrets
    is_hidden: bool = False  # by `no_log`
    watchers: list[dict[str, Any]] = []  # the services that watch it, as low chunks
    irreversible: list[str] = []  # the functions and programs that it ran
    packages: dict[str, tuple[str, str]] = {}  # the old and the new version of each


Record = Entry | StateNote


class Journal:
    def __init__(self, folder: str, jid: str, limits: Limits) -> None:
        self._folder, self._jid, self._limits = folder, jid, limits
        self._unchanged = f"{folder}.unchanged"
        self._path, self._pid = "", 0
        self._room = limits.size // 2
        self._name_is_synced = False
        self._started = f"{time.time_ns():020}"  # all of a job's files begin with this
        self.state = ""  # the tag of the state under way
        self.count = 0  # of this process's entries
        self.irreversible: list[str] = []  # for the engine to collect after each state

    @contextmanager
    def recording(self, op: "ops.Op") -> Iterator[None]:
        """Apply `op` inside."""
        undo = None
        if self._room > 0:
            with _best_effort():
                entry = self._entry_for(op)
                self._append(pack(entry), sync=bool(entry.contents))
                self.count, undo = self.count + 1, entry.undo
        failed = True
        try:
            yield
            failed = False
        finally:
            if undo:
                with _best_effort():
                    scope = scope_of(undo)
                    self._append_if_room(Ending(take_marks(scope), failed, linked_folders(scope)))

    def note(self, note: StateNote) -> None:
        with _best_effort():
            self._append_if_room(note)

    def finish(self) -> None:
        """Sync what this job has written, in its parallel states too, or note that it wrote none.

        Jobs that change nothing share one small file, so that they push no other job out.
        """
        written = [path for path in self.files() if _start_of(path) == self._started]
        for path in [*written, self._folder] if written else ():
            with suppress(OSError):
                sync_path(path)
        is_on = self._room > 0  # a journal that is off cannot tell that nothing changed
        if self._jid and is_on and not written and not self._pid:
            with suppress(OSError), open(self._unchanged, "a", opener=_private) as file:
                file.write(f"{self._jid}\n")
                if file.tell() > _MOST_UNCHANGED_BYTES:
                    os.replace(self._unchanged, f"{self._unchanged}.old")

    def prune(self, keep_size: int | None = None) -> None:
        """Remove the jobs that are too old and, oldest first, those beyond `keep_size`."""
        oldest, used, number = f"{int((time.time() - self._limits.age) * 1e9):020}", 0, 0
        for started, group in groupby(reversed(self.files()), _start_of):
            paths = list(group)
            with suppress(FileNotFoundError):  # another process is pruning too
                used += 0 if keep_size is None else sum(map(os.path.getsize, paths))
            number += len(paths)
            is_surplus = number >= _MOST_FILES or (keep_size is not None and used > keep_size)
            if started != self._started and (is_surplus or started < oldest):
                for path in paths:
                    with suppress(FileNotFoundError):
                        os.unlink(path)

    def files(self) -> list[str]:
        """Oldest first."""
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return [os.path.join(self._folder, name) for name in sorted(names)]

    def jobs(self) -> dict[str, list[str]]:
        """The files of each job, oldest first."""
        jobs: dict[str, list[str]] = {}
        for path in self.files():
            with suppress(OSError, ValueError, LookupError, TypeError), open(path, "rb") as file:
                jobs.setdefault(unpack_all(file.read(_HEADER_ROOM), 1)[0]["jid"], []).append(path)
        return jobs

    def unchanged_jobs(self) -> list[str]:
        jids = []
        for path in (f"{self._unchanged}.old", self._unchanged):
            with suppress(FileNotFoundError), open(path, errors="replace") as file:
                jids += file.read().split()
        return jids

    def _entry_for(self, op: "ops.Op") -> Entry:
        self._pid = self._pid or -1  # the job has changed something, even if no entry is written
        if self._room < _ENTRY_ROOM:
            self._room = 0
            return Entry(time.time(), None, None)
        if not os.path.isdir(self._folder):
            os.makedirs(self._folder, 0o700, exist_ok=True)
        disk = os.statvfs(self._folder)
        free = disk.f_bavail * disk.f_frsize
        snapshots = Snapshots(min(self._limits.size // 8, self._room - _ENTRY_ROOM, free // 4))
        try:
            undo = cast("list[ops.Op] | None", op.inverse(snapshots.take))
            found = take_marks(scope_of(undo or ()))
        except (TooLargeError, OSError):
            return Entry(time.time(), op, None, state=self.state)
        return Entry(time.time(), op, undo, snapshots.contents, self.state, found, _shared(op))

    def _append_if_room(self, record: Ending | StateNote) -> None:
        if len(data := pack(record)) < self._room:
            self._append(data, sync=False)

    def _append(self, data: bytes, sync: bool) -> None:
        if self._pid != os.getpid():  # the first record, or the first of a parallel state
            os.makedirs(self._folder, 0o700, exist_ok=True)
            self.prune(keep_size=self._limits.size // 2)
            self._pid, self._name_is_synced = os.getpid(), False
            self._path = os.path.join(self._folder, f"{self._started}-{self._pid}")
        with open(self._path, "ab", 0, opener=_private) as file:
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


def read_records(path: str) -> tuple[Header, list[Record]]:
    records: list[Record] = []
    try:
        with open(path, "rb") as file:
            first, *rest = unpack_all(file.read())
        if first["format"] > FORMAT:
            raise StoreError(f"{path} was written by a newer release of Saltern")
        for each in rest:
            if "label" in each:
                records.append(msgspec.convert(each, StateNote))
            elif "left" not in each:
                records.append(msgspec.convert(each, Entry))
            elif isinstance(entry := records[-1], Entry):
                entry.ending = msgspec.convert(each, Ending)
        return msgspec.convert(first, Header), records
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise StoreError(f"{path} is damaged: {error}") from None


def read_journal(path: str) -> tuple[Header, list[Entry]]:
    header, records = read_records(path)
    return header, [each for each in records if isinstance(each, Entry)]


@contextmanager
def _best_effort() -> Iterator[None]:
    """A journal that cannot be written stops nothing: the change may be what frees the disk."""
    try:
        yield
    except OSError as error:
        log.warning("The old state was not journalled: %s", describe_os_error(error))


def _shared(op: "ops.Op") -> dict[str, tuple[int, int]]:
    if isinstance(op, WriteFile | AppendFile | SetAccess):
        found = inspect(op.path)
        if found.kind == "file" and found.link_count > 1:
            return {op.path: found.identity}
    return {}


def _start_of(path: str) -> str:
    return os.path.basename(path).partition("-")[0]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

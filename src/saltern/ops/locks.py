"""Locks by name, shared by all of Saltern's processes on a host.

Each is one byte of one file, held with a POSIX record lock: it dies with its process, no child
inherits it, and the kernel reports a deadlock. A process loses them all by closing any copy of the
file, so it opens just one.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock

from saltern.errors import ConflictError
from saltern.host.files import digest_of


class Locks:
    def __init__(self, path: str) -> None:
        self._path = path
        self._threads = RLock()  # the kernel does not tell one process's threads apart
        self._held: set[str] = set()
        self._file = -1

    def holds(self, name: str) -> bool:
        return name in self._held

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        """Wait for the lock, unless it is held here already."""
        with self._threads, ExitStack() as release:
            if not self._held:
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                release.callback(os.close, self._file)
            if name not in self._held:
                byte = int(digest_of([os.fsencode(name)])[:15], 16)
                try:
                    fcntl.lockf(self._file, fcntl.LOCK_EX, 1, byte)
                except OSError as error:
                    if error.errno != errno.EDEADLK:
                        raise
                    raise ConflictError(
                        f"Another job is changing {name}, and waits for this one"
                    ) from None
                release.callback(fcntl.lockf, self._file, fcntl.LOCK_UN, 1, byte)
                self._held.add(name)
                release.callback(self._held.remove, name)
            yield


_by_process: dict[tuple[int, str], Locks] = {}


def locks_in(path: str) -> Locks:
    key = os.getpid(), path
    return _by_process.get(key) or _by_process.setdefault(key, Locks(path))

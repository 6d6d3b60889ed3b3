"""One state run at a time on a host.

The lock is a POSIX record lock, so it dies with its process and no child inherits it. Byte 0 of
the file is the lock itself, and each later byte is a place in a bounded queue.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from saltern.errors import CompileError
from saltern.registry import Context


class HostLock:
    """Use it through `ctx.shared`: a process loses its lock by closing any copy of the file."""

    def __init__(self, ctx: Context) -> None:
        self._job = ctx.job
        self.path = os.path.join(ctx.config.cachedir, "state.lock")
        self._held = False

    @contextmanager
    def hold(self, queue: bool | int) -> Iterator[None]:
        """With `queue`, wait for the lock; if that is a number, behind fewer runs than that."""
        if self._held:
            yield
            return
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        file = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if not _try_lock(file, 0):
                self._wait(file, queue)
            os.ftruncate(file, 0)
            os.pwrite(file, self._notice().encode(), 0)
            self._held = True
            yield
        finally:
            self._held = False
            os.close(file)

    def holder(self) -> str | None:
        """Describe the run of another job that holds the lock, if there is one."""
        if self._held or not os.path.exists(self.path):
            return None
        with open(self.path, "r+b") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 1)
            except (BlockingIOError, PermissionError):
                return _read_notice(file.fileno())
        return None

    def _wait(self, file: int, queue: bool | int) -> None:
        if queue is not True and not any(_try_lock(file, n) for n in range(1, queue + 1)):
            raise CompileError([_read_notice(file)])
        fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
        fcntl.lockf(file, fcntl.LOCK_UN, 0, 1)

    def _notice(self) -> str:
        return (
            f'The function "{self._job.function or "state.apply"}" is running as PID {os.getpid()} '
            f"and was started at {time.strftime('%Y, %b %d %H:%M:%S')} with jid {self._job.jid}"
        )


def _try_lock(file: int, byte: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _read_notice(file: int) -> str:
    return os.pread(file, 1000, 0).decode(errors="replace") or "Another state run is starting"

"""Telling whether a program has a file open for appending, as it would a log."""

import fcntl
import os
import signal
from contextlib import suppress

from saltern.host.found import Found
from saltern.host.kernel import IS_LINUX
from saltern.host.pinned import open_found


def is_open_for_appending(found: Found) -> bool:
    """False too if that cannot be seen, as with another user's process."""
    real_path = os.path.realpath(found.path)
    if not IS_LINUX:
        from saltern.host import freebsd

        return freebsd.is_open_for_appending(real_path)
    if not _may_have_writers(found):
        return False
    processes = os.listdir("/proc") if os.path.isdir("/proc") else []
    return any(_appends(pid, real_path) for pid in processes if pid.isdigit())


def _may_have_writers(found: Found) -> bool:
    """Spares the search of /proc: Linux grants a read lease only on a file that has no writer."""
    try:
        with open(open_found(found), "rb", buffering=0) as file:
            # A writer that comes while the lease lasts sends a signal, and the default one kills.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    return False


def _appends(pid: str, real_path: str) -> bool:
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return False
    for fd in descriptors:
        with suppress(OSError):
            # By name, since `stat` would hang on a file of a dead mount.
            if os.readlink(f"/proc/{pid}/fd/{fd}") == real_path and _flags(pid, fd) & os.O_APPEND:
                return True
    return False


def _flags(pid: str, fd: str) -> int:
    with open(f"/proc/{pid}/fdinfo/{fd}", "rb") as facts:
        return next((int(line.split()[1], 8) for line in facts if line.startswith(b"flags:")), 0)

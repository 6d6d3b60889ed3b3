"""A file for each job that has started here and whose result no controller has taken yet.

The file is locked for as long as the job runs. It holds no arguments, and no secret.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import LinkError
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result

_SHOWS_PILLAR = ("pillar.", "config.", "state.show_", "slsutil.")
_NOT_KEPT = "The connection was lost, and this function's answer is not kept on the host"


class JobFile(Struct):
    """Each version is one line of hex, and the last whole one counts."""

    jid: str
    function: str
    store: str
    started: float
    pid: int = 0
    result: Result | None = None
    format: int = 1


class RunningJob:
    """Made before the job's process is forked, so that both processes hold the lock."""

    def __init__(self, folder: str, job: Job, store: str) -> None:
        self._record = JobFile(job.jid, job.function, store, time.time())
        os.makedirs(folder, 0o700, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
        self._file = os.open(os.path.join(folder, job.jid), flags, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._append()

    def note_pid(self) -> None:
        self._record.pid = os.getpid()
        with contextlib.suppress(OSError):
            self._append()

    def note_result(self, result: Result) -> None:
        if self._record.function.startswith(_SHOWS_PILLAR):
            result = replace(result, value=pack(_NOT_KEPT), outputter=None)
        self._record.result = result
        with contextlib.suppress(OSError):  # it then ends as interrupted, if it is not received
            self._append()

    def sync(self) -> None:
        with contextlib.suppress(OSError):
            os.fsync(self._file)

    def _append(self) -> None:
        with open(self._file, "ab", closefd=False) as file:
            file.write(f"{pack(self._record).hex()}\n".encode())


def read_job_files(folder: str) -> Iterator[tuple[JobFile, Result]]:
    """Each job, and where it stands."""
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        with contextlib.suppress(FileNotFoundError, LinkError, ValueError, IndexError):
            with open(os.path.join(folder, name), "rb") as file:
                is_running = _is_locked(file.fileno())
                last = file.read().split(b"\n")[-2]
            record: JobFile = unpack(bytes.fromhex(last.decode()), JobFile)
            unfinished = Result(record.jid, "running", started=record.started)
            if not is_running:
                cause = "Its process was ended, or the host restarted."
                unfinished = replace(unfinished, state="interrupted", cause=cause)
            yield record, record.result or unfinished


def forget(folder: str, jids: list[str]) -> None:
    for jid in jids:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, jid))


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False

"""The processes of running jobs: starting, watching, signalling, and adopting after a restart."""

import asyncio
import contextlib
import fcntl
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

from saltern.client.channel import frame
from saltern.config import MinionConfig
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import read_frame
from saltern.errors import CommandError, LinkError, describe_os_error
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result, State
from saltern.minion.jobs.inline import Inline
from saltern.minion.jobs.order import Order, Outcome, describe_job
from saltern.minion.jobs.process import JobFile

_GRACE = 5.0  # seconds between SIGTERM and SIGKILL at a time limit
_NOT_FATAL = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGCONT, signal.SIGCHLD, signal.SIGWINCH)


class _Process:
    def __init__(self, job: Job) -> None:
        self.job, self.started = job, time.time()
        self.pid: int | None = None
        self.writer: asyncio.StreamWriter | None = None
        self.killed_because = ""
        self.timers: list[asyncio.TimerHandle] = []

    def signal(self, number: int, cause: str) -> None:
        if number not in _NOT_FATAL:
            self.killed_because = self.killed_because or cause
        if self.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def enforce_time_limit(self) -> None:
        if limit := self.job.time_limit:
            left = min(limit, self.started + limit - time.time())
            cause = f"It ran past its time limit of {limit:g} s."
            later = asyncio.get_running_loop().call_later
            self.timers = [
                later(left, self.signal, signal.SIGTERM, cause),
                later(left + _GRACE, self.signal, signal.SIGKILL, cause),
            ]

    def ended_without_result(self, cause: str) -> Result:
        if self.timers and self.killed_because:
            self.signal(signal.SIGKILL, "")  # whatever it started that ignored SIGTERM
        state: State = "killed" if self.killed_because else "interrupted"
        cause = self.killed_because or cause
        return Result(self.job.jid, state, cause=cause, started=self.started, finished=time.time())


class ProcessExecutor:
    def __init__(self, config: MinionConfig, fork_server: ForkServer) -> None:
        self._fork_server, limit = fork_server, config.process_count_max
        self.run_inline = Inline(config).run
        self._folder = os.path.join(config.cachedir, "jobs")
        self._slots = asyncio.Semaphore(limit if limit > 0 else 2**30)
        self._running: dict[str, _Process] = {}

    @contextlib.asynccontextmanager
    async def run(self, order: Order) -> AsyncIterator[Outcome]:
        """Run a job. Its process stays until the block ends, in case the result must be saved."""
        process = _Process(order.job)
        try:
            with self._listed(process):
                outcome = await self._outcome(process, order)
            yield outcome
            if process.writer:
                process.writer.write(frame(None))
            self._remove_file(order.job.jid)
        finally:
            if process.writer:
                process.writer.close()

    async def _outcome(self, process: _Process, order: Order) -> Outcome:
        # Listing and stopping jobs must work even at `process_count_max`.
        is_exempt = order.job.function.startswith("saltutil.") or order.is_internal
        try:
            async with contextlib.nullcontext() if is_exempt else self._slots:
                if not process.killed_because:
                    return await self._run_in_process(process, order)
        except (EOFError, LinkError):
            pass
        except CommandError as error:
            return Outcome(Result(order.job.jid, "failed", "", pack(f"ERROR: {error}"), 1))
        except asyncio.CancelledError:
            if order.is_internal:  # only recorded jobs outlive the minion
                process.signal(signal.SIGKILL, "")
            raise
        cause = "Its process died, perhaps killed for memory. It will not be run again."
        return Outcome(process.ended_without_result(cause))

    async def _run_in_process(self, process: _Process, order: Order) -> Outcome:
        reader, process.writer = await asyncio.open_unix_connection(sock=self._spawn(order.job))
        process.writer.write(frame(order))
        process.pid, process.started = await read_frame(reader, int), time.time()
        process.enforce_time_limit()
        if process.killed_because:
            process.signal(signal.SIGKILL, "")
        return await read_frame(reader, Outcome)

    @contextlib.asynccontextmanager
    async def adopt(self, job: Job) -> AsyncIterator[Outcome]:
        """Wait for the end of a job that an earlier minion process started."""
        process = _Process(job)
        with self._listed(process):
            while self._is_alive(job.jid):
                if process.pid is None and (record := self._read_file(job.jid)):
                    process.pid, process.started = record.pid, record.started
                    process.enforce_time_limit()
                await asyncio.sleep(0.2)
            record = self._read_file(job.jid)
        cause = "The minion or its host stopped while the job ran. It will not be run again."
        yield Outcome(
            record.result if record and record.result else process.ended_without_result(cause)
        )
        self._remove_file(job.jid)

    def remove_stray_files(self, unfinished: set[str]) -> None:
        with contextlib.suppress(FileNotFoundError):
            for jid in set(os.listdir(self._folder)) - unfinished:
                self._remove_file(jid)

    def describe(self) -> list[dict[str, Any]]:
        jobs = (each for each in self._running.values() if each.job.user)  # not internal ones
        return [describe_job(each.job, each.pid) for each in jobs]

    def signal(self, jid: str, number: int) -> int | None:
        if not (process := self._running.get(jid)):
            return None
        process.signal(number, f"It was sent signal {number} by an operator.")
        return process.pid or 0

    @contextlib.contextmanager
    def _listed(self, process: _Process) -> Iterator[None]:
        self._running[process.job.jid] = process
        try:
            yield
        finally:
            del self._running[process.job.jid]
            for timer in process.timers:
                timer.cancel()

    def _spawn(self, job: Job) -> socket.socket:
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            file = os.open(self._path(job.jid), os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600)
        except OSError as error:
            raise CommandError(f"The job did not start: {describe_os_error(error)}") from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX)  # unlike lockf's, this lock is passed on with the file
            return self._fork_server.spawn(file)
        finally:
            os.close(file)

    def _is_alive(self, jid: str) -> bool:
        try:
            with open(self._path(jid), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False

    def _read_file(self, jid: str) -> JobFile | None:
        try:
            with open(self._path(jid)) as file:
                record: JobFile = unpack(bytes.fromhex(file.readlines()[-1]), JobFile)
        except (OSError, IndexError, ValueError, LinkError):
            return None
        return record

    def _remove_file(self, jid: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path(jid))

    def _path(self, jid: str) -> str:
        return os.path.join(self._folder, jid)

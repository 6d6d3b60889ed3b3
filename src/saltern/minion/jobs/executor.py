"""The processes of running jobs: starting, watching, signalling, and adopting after a restart."""

import asyncio
import contextlib
import errno
import fcntl
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from saltern.client.channel import frame
from saltern.config import MinionConfig
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import read_frame
from saltern.errors import CommandError, LinkError, describe_os_error
from saltern.logs import Log, Throttled
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result, State
from saltern.minion.jobs.inline import Inline
from saltern.minion.jobs.order import CONTROL_FUNCTIONS, Order, Outcome, describe_job
from saltern.minion.jobs.process import JobFile
from saltern.minion.jobs.queue import JobQueue, NotStartedError

_throttled_log = Throttled(Log(__name__))

_GRACE = 5.0  # seconds between SIGTERM and SIGKILL
_CONTROL_JOBS_AT_ONCE = 16
_NOT_FATAL = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGCONT, signal.SIGCHLD, signal.SIGWINCH)


class _Process:
    def __init__(self, job: Job) -> None:
        self.job, self.started = job, time.time()
        self.pid: int | None = None
        self.writer: asyncio.StreamWriter | None = None
        self.killed_because = ""
        self._had_sigkill = False
        self.timers: list[asyncio.TimerHandle] = []

    def signal(self, number: int, cause: str) -> None:
        if number not in _NOT_FATAL:
            self.killed_because = self.killed_because or cause
        if self.pid:
            self._had_sigkill |= number == signal.SIGKILL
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

    async def ended_without_result(self, cause: str) -> Result:
        if self.killed_because:
            await self._end_its_commands()
        state: State = "killed" if self.killed_because else "interrupted"
        cause = self.killed_because or cause
        return Result(self.job.jid, state, cause=cause, started=self.started, finished=time.time())

    async def _end_its_commands(self) -> None:
        """A job is not reported as killed while a command that ignored the signal goes on."""
        deadline = time.monotonic() + _GRACE
        try:
            while self.pid and not self._had_sigkill and time.monotonic() < deadline:
                os.killpg(self.pid, 0)
                await asyncio.sleep(0.05)
        except (ProcessLookupError, PermissionError):
            self.pid = None  # the number may soon be another group's
        finally:  # also if the minion stops meanwhile
            self.signal(signal.SIGKILL, "")


class ProcessExecutor:
    def __init__(self, config: MinionConfig, fork_server: ForkServer) -> None:
        self._config, self._fork_server = config, fork_server
        self.run_inline = Inline(config).run
        self._folder = os.path.join(config.cachedir, "jobs")
        self.queue = JobQueue(config.process_count_max)
        self._control_queue = JobQueue(_CONTROL_JOBS_AT_ONCE)
        self.before_wait: Callable[[Order], object] = lambda order: None
        self.after_wait: Callable[[Order], Order] = lambda order: order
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
        try:
            if not order.is_internal:
                order = await self._wait_for_slot(order)
            if not process.killed_because:
                return await self._run_in_process(process, order)
        except NotStartedError as error:
            state: State = "killed" if process.killed_because else "expired"
            cause = f"{error} It had not started." if process.killed_because else str(error)
            return Outcome(Result(order.job.jid, state, cause=cause, finished=time.time()))
        except (EOFError, LinkError):
            if process.pid is None:  # a process sends its pid before it runs anything
                return _not_started(order.job, "The host has no process or memory to spare")
        except CommandError as error:
            return _not_started(order.job, str(error))
        except OSError as error:
            return _not_started(order.job, describe_os_error(error))
        except asyncio.CancelledError:
            if order.is_internal:  # only recorded jobs outlive the minion
                process.signal(signal.SIGKILL, "")
            raise
        cause = "Its process died, perhaps killed for memory. It will not be run again."
        return Outcome(await process.ended_without_result(cause))

    async def _wait_for_slot(self, order: Order) -> Order:
        queue = self._queue_for(order.job)
        if must_wait := queue.is_full:
            self.before_wait(order)
        await queue.enter(order.job, order.start_by)
        return self.after_wait(order) if must_wait else order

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
        self.queue.count_running(job.jid)
        with self._listed(process):
            while self._is_alive(job.jid):
                if process.pid is None and (record := self._read_file(job.jid)):
                    process.pid, process.started = record.pid, record.started
                    process.enforce_time_limit()
                await asyncio.sleep(0.2)
            record = self._read_file(job.jid)
        # After a power cut, a missing file does not prove that the job was still in the queue.
        when = "while the job ran" if record else "while the job ran or waited to start"
        cause = f"The minion or its host stopped {when}. It will not be run again."
        yield Outcome((record and record.result) or await process.ended_without_result(cause))
        self._remove_file(job.jid)

    def empty_queues(self) -> list[Result]:
        """End the jobs that wait, because the minion is stopping."""
        cause, ended = "The minion was stopped while the job waited in its queue.", []
        for queue in (self.queue, self._control_queue):
            for jid in queue.waiting:
                queue.refuse(jid, cause)
                ended.append(Result(jid, "expired", cause=cause, finished=time.time()))
        return ended

    def remove_stray_files(self, unfinished: set[str]) -> None:
        with contextlib.suppress(FileNotFoundError):
            for jid in set(os.listdir(self._folder)) - unfinished:
                self._remove_file(jid)

    def has_process(self, jid: str) -> bool:
        return jid in self._running and self._running[jid].pid is not None

    def describe(self) -> list[dict[str, Any]]:
        jobs = (each for each in self._running.values() if each.job.user)  # not internal ones
        return [
            describe_job(self._config, each.job, each.pid)
            | ({"queued": True} if each.job.jid in self._queue_for(each.job) else {})
            for each in jobs
        ]

    def signal(self, jid: str, number: int) -> int | None:
        if not (process := self._running.get(jid)):
            return None
        process.signal(number, f"It was sent signal {number} by an operator.")
        if cause := process.killed_because:
            self._queue_for(process.job).refuse(jid, cause)
        return process.pid or 0

    def _queue_for(self, job: Job) -> JobQueue:
        return self._control_queue if job.function in CONTROL_FUNCTIONS else self.queue

    @contextlib.contextmanager
    def _listed(self, process: _Process) -> Iterator[None]:
        self._running[process.job.jid] = process
        try:
            yield
        finally:
            del self._running[process.job.jid]
            for queue in (self.queue, self._control_queue):
                queue.leave(process.job.jid)
            for timer in process.timers:
                timer.cancel()

    def _spawn(self, job: Job) -> socket.socket:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        file = os.open(self._path(job.jid), os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600)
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
        except OSError as error:
            return error.errno in (errno.EMFILE, errno.ENFILE)  # unknown, so look again later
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


def _not_started(job: Job, cause: str) -> Outcome:
    _throttled_log.error(cause.rpartition(": ")[2], "Job %s did not start: %s", job.jid, cause)
    return Outcome(Result(job.jid, "failed", "", pack(f"ERROR: The job did not start: {cause}"), 1))

"""Running a task in a worker process, within limits on its time and its memory."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from saltern.client.channel import frame
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import read_frame
from saltern.errors import CommandError, LinkError, SalternError, describe_os_error
from saltern.master.workers.memory_watch import until_larger

_IDLE_SECONDS = 30
_UNWATCHED_SECONDS = 0.1  # most tasks are over by then


class WorkerError(SalternError):
    """A worker did not reply. The message is worded to follow the name of its task."""


class WorkerStartError(WorkerError):
    """The master lacks the descriptors or the processes for a worker."""


class WorkerTimeoutError(WorkerError):
    """A worker was killed at its time limit."""


class WorkerMemoryError(WorkerError):
    """A worker was killed at its memory limit."""


class _Worker(Struct):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    pid: int = 0
    idle_since: float = 0

    def kill(self) -> None:
        """Kill it with every program that it started, even one that left its process group."""
        for pid in [self.pid, *_descendants(self.pid)] if self.pid else ():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(pid if pid == self.pid else os.getpgid(pid), signal.SIGKILL)
        self.writer.close()


def _descendants(pid: int) -> list[int]:
    with contextlib.suppress(OSError):  # with no free descriptor, even the import fails
        import psutil

        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    return []


class Workers:
    """The caller limits how many run at once. `reuse` decides from a worker's last reply."""

    def __init__(
        self,
        fork_server: ForkServer,
        memory_mb: int,
        reuse: Callable[[Any], bool] = lambda _: True,
        count_children: bool = True,
    ) -> None:
        self._fork_server, self._reuse = fork_server, reuse
        self._memory_mb, self._count_children = memory_mb, count_children
        self._idle: list[_Worker] = []

    async def ask(self, task: Struct, reply_type: Any, limit: float | None) -> Any:
        """A worker that passes a limit, or whose caller is cancelled, is killed."""
        worker = None
        try:
            async with asyncio.timeout(limit):
                worker = await self._take()
                worker.pid = worker.pid or await read_frame(worker.reader, int)
                worker.writer.write(frame(task))
                reply = await self._read_reply(worker, reply_type)
            self._put_back(worker, reply)
            worker = None
            return reply
        except TimeoutError:
            raise WorkerTimeoutError(f"ran past its time limit of {limit:g} s") from None
        except (EOFError, LinkError):
            raise WorkerError("lost its process") from None
        except (OSError, CommandError) as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else str(error)
            raise WorkerStartError(f"could not be started on the master: {cause}") from None
        finally:
            if worker:
                worker.kill()

    async def _read_reply(self, worker: _Worker, reply_type: Any) -> Any:
        limit = self._memory_mb
        watch: asyncio.Future[None] | None = None

        async def disconnect_if_too_large() -> None:
            await until_larger(worker.pid, limit * 2**20, self._count_children)
            worker.writer.transport.abort()

        def start_watch() -> None:
            nonlocal watch
            watch = asyncio.ensure_future(disconnect_if_too_large())

        timer = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, start_watch)
        try:
            return await read_frame(worker.reader, reply_type)
        except EOFError:
            if watch and watch.done():
                raise WorkerMemoryError(
                    f"took more memory than max_worker_memory_mb, {limit} MB"
                ) from None
            raise
        finally:
            (watch or timer).cancel()

    def retire_idle(self, after: float = _IDLE_SECONDS) -> None:
        while self._idle and time.monotonic() - self._idle[0].idle_since >= after:
            self._idle.pop(0).writer.close()

    async def _take(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if not worker.reader.at_eof():
                return worker
            worker.writer.close()
        return _Worker(*await asyncio.open_unix_connection(sock=self._fork_server.spawn()))

    def _put_back(self, worker: _Worker, reply: Any) -> None:
        if self._reuse(reply):
            worker.idle_since = time.monotonic()
            self._idle.append(worker)
        else:
            worker.writer.close()

"""Running a daemon's event loop until it is told to stop."""

import asyncio
import signal
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from saltern.daemon.fork_server import ForkServer
from saltern.errors import RestartError, SalternError, StoreError
from saltern.logs import Log

log = Log(__name__)


def run_until_stopped(
    daemon: Coroutine[Any, Any, None], fork_server: ForkServer | None = None
) -> None:
    """SIGTERM and SIGINT cancel `daemon`, whose own `finally` blocks then clean up."""
    orphaned = False

    async def supervise() -> None:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(daemon)

        def stop() -> None:
            if not task.cancelling():
                task.cancel()

        def notice_fork_server_death(control: socket.socket) -> None:
            nonlocal orphaned
            orphaned = not task.cancelling()
            loop.remove_reader(control)
            stop()

        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop)
        if fork_server:
            loop.add_reader(fork_server.control, notice_fork_server_death, fork_server.control)
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    try:
        asyncio.run(supervise())
    finally:
        if fork_server:
            fork_server.close()
    if orphaned:
        raise RestartError("The process that starts workers was killed")


class Tasks:
    """Background work with an owner. A failure in one task is logged, and ends only that task."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.ensure_future(work)
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    def every(self, seconds: float, work: Callable[[], object]) -> None:
        """Call a function at intervals, whether or not it failed the last time."""

        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    if asyncio.iscoroutine(outcome := work()):
                        await outcome
                except Exception as error:  # noqa: BLE001
                    _report(error)

        self.start(repeat())

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._running:
            await asyncio.wait(self._running)

    def _reap(self, task: "asyncio.Task[Any]") -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _report(error)


def _report(error: BaseException) -> None:
    if isinstance(error, StoreError):
        return  # the store has logged it, and not once for each task
    if isinstance(error, SalternError):
        log.error("%s", error)
    else:
        log.emit(40, "A background task failed", exc_info=error)

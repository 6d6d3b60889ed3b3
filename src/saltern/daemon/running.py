"""Running a daemon's event loop until it is told to stop."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from saltern.daemon.fork_server import ForkServer
from saltern.daemon.stop_deadline import STOP_SIGNALS, STOP_WITHIN, StopDeadline
from saltern.daemon.watched_files import CHECK_INTERVAL, essential_files
from saltern.errors import RestartError, SalternError, StoreError, is_out_of_descriptors
from saltern.host import release
from saltern.link.descriptors import handle_loop_error, report_shortage
from saltern.logs import Log

log = Log(__name__)


def run_until_stopped(
    daemon: Coroutine[Any, Any, None], fork_server: ForkServer | None = None, grace: int = 0
) -> None:
    """SIGTERM and SIGINT cancel `daemon`, whose own `finally` blocks then clean up.

    `grace` is how many seconds those may spend in waiting for jobs.
    """
    loop = asyncio.new_event_loop()  # `asyncio.run` would end by waiting for hung threads
    loop.set_exception_handler(handle_loop_error)
    task = loop.create_task(daemon)
    restart_because, is_told_to_stop = "", False

    def stop() -> None:
        nonlocal is_told_to_stop
        is_told_to_stop = True
        if not task.cancelling():
            task.cancel()

    def restart(reason: str) -> None:
        nonlocal restart_because
        if not task.cancelling():
            restart_because = reason
            deadline.start()
            task.cancel()

    def notice_fork_server_death(dead: ForkServer) -> None:
        loop.remove_reader(dead.control)
        restart("The process that starts workers was killed")

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    deadline = StopDeadline(STOP_WITHIN + grace)
    if fork_server:
        loop.add_reader(fork_server.control, notice_fork_server_death, fork_server)
    watching = loop.create_task(_watch_files(restart))
    command = None
    try:
        loop.run_until_complete(task)
    except (asyncio.CancelledError, RestartError) as ending:
        command = ending.command if isinstance(ending, RestartError) else None
        restart_because = restart_because or str(ending)
    finally:
        deadline.start()
        watching.cancel()
        loop.run_until_complete(_cancel_other_tasks())
        loop.close()
        if fork_server:
            fork_server.close()
    if restart_because and not is_told_to_stop:
        raise RestartError(restart_because, command)


async def _watch_files(restart: Callable[[str], None]) -> None:
    is_replaced = False
    while not (lost := essential_files.first_lost()):
        if not is_replaced and (is_replaced := release.is_replaced()):
            log.warning("Saltern's files have changed. The old release runs until a restart")
        await asyncio.sleep(CHECK_INTERVAL)
    restart(f"{lost} was removed or replaced")


async def _cancel_other_tasks() -> None:
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=1)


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
    elif is_out_of_descriptors(error):
        report_shortage("some work has failed")
    else:
        log.emit(40, "A background task failed", exc_info=error)

"""Threads for blocking work. An idle device has none."""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

from saltern.errors import CommandError
from saltern.host.kernel import isolate_thread

T = TypeVar("T")

_INTERRUPT_INTERVAL = 0.5


class Abandoned(BaseException):
    """Raised in a thread whose result nobody waits for. `except Exception` does not stop it."""


class Slots:
    """A limit on concurrent work. Work that runs past `timeout` may be hung, so frees its slot."""

    def __init__(self, count: int) -> None:
        self._free = asyncio.Semaphore(count)

    @contextlib.asynccontextmanager
    async def taken(self, timeout: float) -> AsyncIterator[None]:
        await self._free.acquire()
        is_held = True

        def release() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._free.release()

        timer = asyncio.get_running_loop().call_later(timeout, release)
        try:
            yield
        finally:
            timer.cancel()
            release()


def in_thread(work: Callable[[], T], name: str, interruptible: bool = False) -> "asyncio.Future[T]":
    """Run work in a new thread. Unlike a pool's threads, a hung one does not block exit.

    If it is `interruptible`, cancelling the future ends the work at its next line of Python.
    """
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        isolate_thread()
        with contextlib.suppress(Abandoned):  # it may come at any point
            try:
                outcome.set_result(work())
            except Exception as error:  # noqa: BLE001 - raised again where it is awaited
                outcome.set_exception(error)
            except BaseException as error:  # noqa: BLE001 - a library's exit must not end the loop
                outcome.set_exception(CommandError(f"It raised {type(error).__name__}"))

    def interrupt_soon(_: object = None) -> None:
        """Not at once, so that work which can end by itself does. And again, if it is caught."""
        if not outcome.done() and thread.is_alive():
            future.get_loop().call_later(_INTERRUPT_INTERVAL, interrupt)

    def interrupt() -> None:
        if not outcome.done() and thread.is_alive():
            ident, error = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Abandoned)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)
            interrupt_soon()

    thread = threading.Thread(target=run, name=name, daemon=True)
    future = asyncio.wrap_future(outcome)
    try:
        thread.start()
    except RuntimeError as error:
        outcome.set_exception(CommandError(f"The proxy cannot start a thread: {error}"))
    if interruptible:
        future.add_done_callback(interrupt_soon)
    return future


def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> Callable[[], T]:
    """From a thread: start work on the loop, and return a function that waits for it."""
    try:
        future = asyncio.run_coroutine_threadsafe(work, loop)
    except RuntimeError:
        work.close()
        raise CommandError("The proxy is stopping") from None

    def wait() -> T:
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise CommandError("The proxy is stopping") from None

    return wait

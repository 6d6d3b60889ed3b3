"""Threads for blocking work. An idle device has none."""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

from saltern.errors import CommandError

T = TypeVar("T")

_CLONE_FS = 0x200
_unshare = getattr(ctypes.CDLL(None), "unshare", None)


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


def in_thread(work: Callable[[], T], name: str) -> "asyncio.Future[T]":
    """Run work in a new thread. Unlike a pool's threads, a hung one does not block exit."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        if _unshare:  # Linux then gives the thread a working directory and a umask of its own
            _unshare(_CLONE_FS)
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again where it is awaited
            outcome.set_exception(error)
        except BaseException as error:  # noqa: BLE001 - a library's exit must not end the loop
            outcome.set_exception(CommandError(f"It raised {type(error).__name__}"))

    try:
        threading.Thread(target=run, name=name, daemon=True).start()
    except RuntimeError as error:
        outcome.set_exception(CommandError(f"The proxy cannot start a thread: {error}"))
    return asyncio.wrap_future(outcome)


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

"""Blocking calls from the event loop, in threads that do not hold up a stop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Threads:
    """Python waits for an executor's threads as it exits, and these may follow long jobs."""

    def __init__(self, most: int) -> None:
        self._seats = asyncio.Semaphore(most)

    async def run(self, work: Callable[[], T]) -> T:
        outcome: Future[T] = Future()

        def settle() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work())
                except BaseException as error:  # noqa: BLE001 - it is raised again in the loop
                    outcome.set_exception(error)

        async with self._seats:
            threading.Thread(target=settle, daemon=True).start()
            return await asyncio.wrap_future(outcome)

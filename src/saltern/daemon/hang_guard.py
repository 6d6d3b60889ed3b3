"""Calling, from an event loop, something that is quick unless a mount or a directory is dead."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from saltern.errors import TimeLimitError

Value = TypeVar("Value")

PATIENCE = 1.0


class HangGuard:
    """A hang costs the caller PATIENCE once. Further calls fail at once, until that one ends."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._stuck: Future[Any] | None = None

    def call(self, function: Callable[[], Value]) -> Value:
        """Raises TimeLimitError, or what `function` raises."""
        outcome: Future[Value] = Future()

        def run() -> None:
            try:
                outcome.set_result(function())
            except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
                outcome.set_exception(error)

        if not self._stuck or self._stuck.done():
            threading.Thread(target=run, daemon=True).start()
            if wait([outcome], PATIENCE).done:
                return outcome.result()
            self._stuck = outcome
        raise TimeLimitError(f"{self._subject} does not answer")

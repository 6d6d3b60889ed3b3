"""Stopping a computation that a user's input has made too long.

It takes a signal, since nothing else stops Python's `re`, so it works in the main thread only.
"""

import contextlib
import gc
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from saltern.errors import TimeLimitError

Item = TypeVar("Item")

STEP_SECONDS = 0.5  # the longest that one block may hold up its thread
# Work that was stopped gets less time for a while, so that repeating it cannot stall a daemon.
_REPEAT_SECONDS, _REPEAT_WINDOW = 0.03, 60
_MAX_REMEMBERED = 1000
_FILTER_SECONDS = 2.0

_stopped_at: dict[str, float] = {}  # by subject


class CpuLimit:
    """Raises TimeLimitError in a `with` block that takes too long, or once all its blocks have.

    A block must have no side effects. Inside another limit's block, only the outer one applies.
    """

    running: "CpuLimit | None" = None

    def __init__(self, subject: str, total: float = STEP_SECONDS) -> None:
        self._subject, self._left = subject, total
        self._began = self._allowed = 0.0
        self._paused_collector = False

    def __enter__(self) -> None:
        if CpuLimit.running:
            return
        stopped = _stopped_at.get(self._subject)
        is_repeat = stopped is not None and time.monotonic() - stopped < _REPEAT_WINDOW
        self._allowed = min(self._left, _REPEAT_SECONDS if is_repeat else STEP_SECONDS)
        if self._allowed <= 0:
            raise self._stop()
        self._paused_collector = gc.isenabled()
        gc.disable()  # a full collection is not the block's fault
        self._began, CpuLimit.running = time.thread_time(), self
        signal.signal(signal.SIGVTALRM, _on_timer)
        signal.setitimer(signal.ITIMER_VIRTUAL, self._allowed, 0.01)

    def __exit__(self, *_: object) -> None:
        if CpuLimit.running is self:
            self._disarm()
            self._left -= time.thread_time() - self._began

    def _disarm(self) -> None:
        CpuLimit.running = None
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if self._paused_collector:
            self._paused_collector = False
            gc.enable()

    def _stop(self) -> TimeLimitError:
        self._disarm()  # the signal may come just as `__exit__` begins
        if len(_stopped_at) >= _MAX_REMEMBERED:
            _stopped_at.clear()
        _stopped_at[self._subject] = time.monotonic()
        return too_slow(self._subject)


def filter_within_limit(
    subject: str, test: Callable[[Item], bool], items: Iterable[Item]
) -> list[Item]:
    """As `filter`, with one limit on all the tests together."""
    limit, kept, rest = CpuLimit(subject, _FILTER_SECONDS), list[Item](), iter(items)
    while batch := list(islice(rest, 100)):
        with limit:
            kept += filter(test, batch)
    return kept


def too_slow(subject: str) -> TimeLimitError:
    return TimeLimitError(f"{subject:.150} takes too long to match; simplify it")


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For I/O inside a limited block. It is neither stopped half-way nor counted."""
    limit, CpuLimit.running, began = CpuLimit.running, None, time.thread_time()
    try:
        yield
    finally:
        if limit:
            limit._began += time.thread_time() - began
        CpuLimit.running = limit


def _on_timer(*_: object) -> None:
    # The timer counts every thread's time, so it may be early.
    if (limit := CpuLimit.running) and time.thread_time() - limit._began >= limit._allowed:
        raise limit._stop()

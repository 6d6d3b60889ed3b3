"""Bounding in bytes what ZeroMQ holds for a connection.

ZeroMQ's own limits count messages, and it buffers a message of any number of frames before it
shows the first. So the bytes that the kernel has moved are compared with those that Python has
seen: the difference is what ZeroMQ holds. Only Linux has these counters; elsewhere it reads as 0.
"""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from saltern.host.tcp import byte_counters
from saltern.messages.base import MAX_MESSAGE_BYTES

MAX_UNSENT_BYTES = 2 * MAX_MESSAGE_BYTES
MAX_UNFINISHED_BYTES = MAX_MESSAGE_BYTES + 2**23  # of a message whose last frame has not come
MAX_UNREAD_BYTES = 5 * MAX_MESSAGE_BYTES  # whole messages too, on all of one key's connections
CONGESTED_BYTES = 2**24  # past this, whatever can wait or be left out is held back

_CURVE_OVERHEAD = 33
_CPU_BETWEEN_CHECKS = 0.03


class Meter:
    """The bytes that have been given to ZeroMQ for one TCP connection, and taken from it."""

    __slots__ = ("_acknowledged", "_received", "_sent", "descriptor")

    def __init__(self, descriptor: int = -1) -> None:
        self.descriptor = descriptor
        self._sent = self._received = self._acknowledged = 0

    def count_sent(self, size: int) -> None:
        self._sent += _on_the_wire(size)

    def count_received(self, size: int) -> None:
        self._received += _on_the_wire(size)

    def has_unsent(self, limit: int) -> bool:
        """Whether more than `limit` bytes wait to be sent. It seldom needs to ask the kernel."""
        if self._sent - self._acknowledged > limit:
            counters = _counters(self.descriptor)
            self._acknowledged = counters[0] if counters else self._sent
        return self._sent - self._acknowledged > limit

    def unread(self) -> int:
        counters = _counters(self.descriptor)
        return max(0, counters[1] - self._received) if counters else 0


class TrafficCheck:
    """Runs checks, but only after ZeroMQ's thread has done some work: idle links cost nothing."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._checks: dict[Callable[[], object], None] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._checked_at = self._took = 0.0

    @classmethod
    def shared(cls) -> "TrafficCheck":
        """One timer for all the sessions of a process."""
        return _SHARED.setdefault(asyncio.get_running_loop(), cls(1.0))

    def add(self, check: Callable[[], object]) -> None:
        self._checks[check] = None
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)

    def remove(self, check: Callable[[], object]) -> None:
        self._checks.pop(check, None)
        if self._timer and not self._checks:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        began = time.thread_time()
        other_threads = time.process_time() - began
        # The second term keeps the checks of a large fleet to a small share of the work.
        is_due = other_threads - self._checked_at > _CPU_BETWEEN_CHECKS + 10 * self._took
        wait = min(self._interval, 0.1) if is_due else self._interval
        self._timer = asyncio.get_running_loop().call_later(wait, self._tick)
        if is_due:
            for check in list(self._checks):
                check()
            self._checked_at, self._took = other_threads, time.thread_time() - began


_SHARED: WeakKeyDictionary[asyncio.AbstractEventLoop, TrafficCheck] = WeakKeyDictionary()


@contextlib.contextmanager
def borrowed(descriptor: int) -> Iterator[socket.socket]:
    """A socket that ZeroMQ owns. It is not duplicated, as no descriptor may be free."""
    tcp = socket.socket(socket.AF_INET6, socket.SOCK_STREAM, 0, descriptor)
    try:
        yield tcp
    finally:
        tcp.detach()


def _counters(descriptor: int) -> tuple[int, int] | None:
    """The bytes that the peer has acknowledged, and those that ZeroMQ has read."""
    if descriptor >= 0:
        with contextlib.suppress(OSError), borrowed(descriptor) as tcp:
            return byte_counters(tcp)
    return None


def _on_the_wire(size: int) -> int:
    body = size + _CURVE_OVERHEAD
    return body + (2 if body < 256 else 9)

"""Listening when no file descriptor is free.

A connection that cannot be accepted stays in the kernel's queue: its caller hangs, and the daemon
is woken for it again and again. So a few descriptors are kept in reserve, to turn callers away.
"""

import asyncio
import contextlib
import os
import socket
from typing import Any

from saltern.errors import is_out_of_descriptors
from saltern.logs import Log, Throttled

_throttled_log = Throttled(Log(__name__))


def report_shortage(what: str) -> None:
    message = "Too many open files, so %s. Raise the limit (LimitNOFILE, ulimit -n)"
    _throttled_log.error(what, message, what)


def has_free_descriptor() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return not is_out_of_descriptors(error)
    return True


class Reserve:
    """Descriptors that are held only so that they can be given up."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._held: list[int] = []
        self.take()

    def take(self) -> bool:
        """Hold all of them or, if that is not possible, none."""
        try:
            while len(self._held) < self._count:
                self._held.append(os.open(os.devnull, os.O_RDONLY))
        except OSError:
            self.release()
        return bool(self._held)

    def release(self) -> None:
        while self._held:
            os.close(self._held.pop())


class ListeningSocket(socket.socket):
    """A socket for asyncio's servers. A caller that it must turn away is sent `refusal`."""

    def __init__(self, bound: socket.socket, refusal: bytes = b"") -> None:
        super().__init__(fileno=bound.detach())
        self.refusal, self._reserve, self._is_paused = refusal, Reserve(1), False

    def accept(self) -> tuple[socket.socket, Any]:
        if self._is_paused:
            raise BlockingIOError
        try:
            self._reserve.take()
            return super().accept()
        except OSError as error:
            if not is_out_of_descriptors(error):
                raise
        self._turn_away()
        raise ConnectionAbortedError  # asyncio goes on without a word

    def close(self) -> None:
        self._reserve.release()
        super().close()

    def _turn_away(self) -> None:
        self._reserve.release()
        try:
            connection, _ = super().accept()
            report_shortage("callers are turned away")
            with connection, contextlib.suppress(OSError):
                connection.send(self.refusal, socket.MSG_DONTWAIT)
                connection.recv(2**16, socket.MSG_DONTWAIT)  # or closing would reset it
        except OSError as error:
            if is_out_of_descriptors(error):  # a thread took the reserve
                # asyncio now waits a second. First it would try, and log, a whole backlog.
                self._is_paused = True
                asyncio.get_running_loop().call_soon(setattr, self, "_is_paused", False)
            raise
        finally:
            self._reserve.take()


def handle_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """An event loop's exception handler that gives a shortage one line, and no traceback."""
    if is_out_of_descriptors(context.get("exception")):
        report_shortage("some work has failed")
    else:
        loop.default_exception_handler(context)

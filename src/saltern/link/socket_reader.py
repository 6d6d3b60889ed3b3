"""Driving a ZeroMQ socket from asyncio with plain callbacks, which `zmq.asyncio` makes slow."""

import asyncio
import time
from collections.abc import Callable

import zmq

from saltern.errors import is_out_of_descriptors
from saltern.link.descriptors import report_shortage
from saltern.logs import Log

log = Log(__name__)

Socket = zmq.Socket[bytes]

_BATCH_SIZE, _BATCH_SECONDS = 256, 0.025  # before other work gets the loop
_POLLIN, _POLLOUT = int(zmq.POLLIN), int(zmq.POLLOUT)


class SocketReader:
    """Calls `receive` while a message waits, and `watch` with whether the socket can send."""

    def __init__(
        self,
        socket: Socket,
        receive: Callable[[], None],
        watch: Callable[[bool], None] | None = None,
    ) -> None:
        self.socket = socket
        self._receive, self._watch = receive, watch
        self._loop = asyncio.get_running_loop()
        self._descriptor = socket.fileno()
        self._scheduled = False
        self._loop.add_reader(self._descriptor, self._signalled)
        self.recheck()

    def recheck(self) -> None:
        """Call this after any send, which can clear the descriptor's edge-triggered signal."""
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._drain)

    def has_messages(self) -> bool:
        self.recheck()  # asking can clear the signal too
        return bool(int(self.socket.get(zmq.EVENTS)) & _POLLIN)

    def close(self) -> None:
        if not self.socket.closed:
            self._loop.remove_reader(self._descriptor)
            self.socket.close()

    def _signalled(self) -> None:
        if not self._scheduled:  # or each turn of a busy loop would add a batch to the next
            self._drain()

    def _drain(self) -> None:
        self._scheduled = False
        deadline = time.monotonic() + _BATCH_SECONDS
        for _ in range(_BATCH_SIZE):
            if self.socket.closed:
                return
            events = int(self.socket.get(zmq.EVENTS))
            if not events & _POLLIN:
                if self._watch:
                    self._watch(bool(events & _POLLOUT))
                return
            handle_safely(self._receive)
            if time.monotonic() > deadline:
                break
        self.recheck()


def handle_safely(handle: Callable[[], None]) -> None:
    """An error loses this one message."""
    try:
        handle()
    except Exception as error:
        if is_out_of_descriptors(error):
            report_shortage("messages are dropped")
        else:
            log.exception("Dropped a message that could not be handled")

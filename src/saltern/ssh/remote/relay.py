"""Carrying requests between a job's processes and the controller, as a minion does to a master."""

import contextlib
import itertools
import os
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from saltern.client.channel import Channel
from saltern.errors import LinkError
from saltern.messages.base import Answer, Call, Failure, Message
from saltern.messages.codec import pack
from saltern.ssh.protocol import Framing, FromController, Received, marker_of

_RECEIPT_PATIENCE = 600.0
_LOST = Failure("LinkError", ["The SSH connection to the controller was lost"])


class Stdio:
    """The session's end of the connection. Any thread may send."""

    def __init__(self, nonce: str) -> None:
        self._framing, self._received = Framing(marker_of(nonce)), bytearray()
        self._input, self._output = os.dup(0), os.dup(1)
        self._sending = threading.Lock()
        with open(os.devnull, "r+b") as nothing:
            for descriptor in (0, 1):
                os.dup2(nothing.fileno(), descriptor)

    def send(self, message: Message) -> None:
        """If the connection has gone, `read` tells."""
        rest = memoryview(self._framing.frame(message))
        with self._sending, contextlib.suppress(OSError):
            while rest:
                rest = rest[os.write(self._output, rest) :]

    def read(self) -> Any:
        """None once the connection has gone."""
        with contextlib.suppress(OSError, LinkError):
            while (message := self._framing.take(self._received, FromController)) is None:
                if not (data := os.read(self._input, 2**20)):
                    return None
                self._received += data
            return message
        return None

    def hang_up(self) -> None:
        for descriptor in (self._output, 2):
            os.dup2(1, descriptor)

    def close(self) -> None:
        os.close(self._input)
        os.close(self._output)


class Relay:
    """A parallel state has a connection of its own, so calls are numbered anew for the controller.

    Each connection has a thread that writes, so one that does not read holds up no other.
    """

    def __init__(self, stdio: Stdio, listener: socket.socket) -> None:
        self._receipts: queue.SimpleQueue[Received | None] = queue.SimpleQueue()
        self._stdio, self._numbers = stdio, itertools.count(1)
        self._waiting: dict[int, tuple[int, queue.SimpleQueue[Answer | None]]] = {}
        self._is_lost = False
        in_thread(self._accept, listener)
        in_thread(self._read_controller)

    def await_receipt(self) -> Received | None:
        """None if the connection is lost, or has gone silent."""
        try:
            return self._receipts.get(timeout=_RECEIPT_PATIENCE)
        except queue.Empty:
            return None

    def _accept(self, listener: socket.socket) -> None:
        while True:
            in_thread(self._read_job, listener.accept()[0])

    def _read_job(self, connection: socket.socket) -> None:
        job, answers = Channel(connection, "job"), queue.SimpleQueue[Answer | None]()
        in_thread(_write_answers, job, answers)
        with contextlib.suppress(LinkError):
            while True:
                call, number = job.read(Call), next(self._numbers)
                self._waiting[number] = call.number, answers
                if self._is_lost:
                    self._fail_waiting()
                else:
                    self._stdio.send(Call(number, call.request))
        answers.put(None)

    def _read_controller(self) -> None:
        while message := self._stdio.read():
            if isinstance(message, Answer):
                self._pass_on(message)
            elif isinstance(message, Received):
                self._receipts.put(message)
        self._is_lost = True
        self._fail_waiting()
        self._receipts.put(None)

    def _pass_on(self, answer: Answer) -> None:
        if waiting := self._waiting.pop(answer.number, None):
            waiting[1].put(replace(answer, number=waiting[0]))

    def _fail_waiting(self) -> None:
        for number in list(self._waiting):
            self._pass_on(Answer(number, Raw(pack(None)), _LOST))


def _write_answers(job: Channel, answers: "queue.SimpleQueue[Answer | None]") -> None:
    with contextlib.closing(job):
        while answer := answers.get():
            with contextlib.suppress(LinkError):
                job.write(answer)


def in_thread(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread

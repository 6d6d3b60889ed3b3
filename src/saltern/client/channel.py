"""A blocking connection to a daemon. Each message is a four-byte length and MessagePack."""

import socket
from collections.abc import Callable
from typing import Any

from msgspec import Raw

from saltern.errors import LinkError
from saltern.host.sockets import socket_address
from saltern.messages.base import Answer, Call, Request
from saltern.messages.codec import pack, unpack


def frame(value: Any) -> bytes:
    body = pack(value)
    return len(body).to_bytes(4) + body


class Channel:
    """Requests may be sent ahead, and their answers collected in any order."""

    def __init__(self, connection: socket.socket, peer: str) -> None:
        self._socket, self._peer = connection, peer
        self._buffer = bytearray()
        self.wrap: Callable[[Request], Request] = lambda request: request
        self._number = 0
        self._answers: dict[int, list[Answer]] = {}

    @classmethod
    def connect(cls, path: str, peer: str) -> "Channel":
        """Raises OSError, for the caller to explain."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(path) as address:
                connection.connect(address)
        except OSError:
            connection.close()
            raise
        return cls(connection, peer)

    def close(self) -> None:
        self._socket.close()

    def ask(self, request: Request, kind: Any = Any) -> Any:
        return self.start(request, kind)()

    def start(self, request: Request, kind: Any = Any) -> Callable[..., Any]:
        """Send now. The returned function waits for the next answer, up to `timeout` seconds."""
        self._number += 1
        number = self._number
        try:
            self.write(Call(number, Raw(pack(self.wrap(request)))))
        except HungUpError:
            if number > 1 or not (refusal := self.read(Answer).failure):
                raise
            raise refusal.error() from None  # it turned this connection away, and said why

        def wait(timeout: float | None = None) -> Any:
            while not self._answers.get(number):
                answer = self.read(Answer, timeout)
                self._answers.setdefault(answer.number, []).append(answer)
            answer = self._answers[number].pop(0)
            if not answer.more:
                del self._answers[number]
            if answer.failure:
                raise answer.failure.error()
            return unpack(answer.value, kind)

        return wait

    def write(self, value: Any) -> None:
        try:
            self._socket.settimeout(None)
            self._socket.sendall(frame(value))
        except OSError:
            raise self._gone() from None

    def read(self, kind: Any, timeout: float | None = None) -> Any:
        """Raises TimeoutError, with nothing lost, if no whole message comes in time."""
        self._socket.settimeout(timeout if timeout is None else max(timeout, 0.001))
        self._fill(4)
        end = 4 + int.from_bytes(self._buffer[:4])
        self._fill(end)
        body = bytes(self._buffer[4:end])
        del self._buffer[:end]
        return unpack(body, kind)

    def _fill(self, size: int) -> None:
        while len(self._buffer) < size:
            try:
                chunk = self._socket.recv(min(max(size - len(self._buffer), 2**14), 2**20))
            except ConnectionError:
                chunk = b""
            if not chunk:
                raise self._gone()
            self._buffer += chunk

    def _gone(self) -> "HungUpError":
        return HungUpError(f"The {self._peer} closed the connection; it may have been stopped")


class HungUpError(LinkError):
    """The daemon went away in mid-conversation."""

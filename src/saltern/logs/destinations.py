"""The places that log records go to. Any call here can hang, so only a `Writer` makes them."""

import os
import socket
from typing import Protocol

_SOCKET_TIMEOUT = 30.0
_MAX_DATAGRAM = 65_000


class Destination(Protocol):
    name: str

    def encode(self, text: str, level: str) -> bytes: ...

    def write(self, records: list[bytes]) -> None:
        """Opens the destination if need be. Raises OSError."""

    def close(self) -> None: ...


def destination_for(path: str | None) -> Destination:
    """Raises ValueError for a malformed URL."""
    if path is None:
        return StandardError()
    return Syslog(path) if "://" in path else File(path)


class StandardError:
    name = "standard error"

    def encode(self, text: str, level: str) -> bytes:
        return f"{text}\n".encode(errors="backslashreplace")

    def write(self, records: list[bytes]) -> None:
        _write_all(2, records)  # not `sys.stderr`, whose lock a hung write would keep

    def close(self) -> None:
        pass


class File:
    """A file or a FIFO. It is opened again once it has been rotated."""

    def __init__(self, path: str) -> None:
        self.name = path
        self._descriptor: int | None = None

    def encode(self, text: str, level: str) -> bytes:
        return f"{text}\n".encode(errors="backslashreplace")

    def write(self, records: list[bytes]) -> None:
        if self._descriptor is None or not self._is_current(self._descriptor):
            self.close()
            os.makedirs(os.path.dirname(self.name), exist_ok=True)
            self._descriptor = os.open(self.name, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o640)
        _write_all(self._descriptor, records)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def __del__(self) -> None:
        self.close()

    def _is_current(self, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.stat(self.name), os.fstat(descriptor))
        except FileNotFoundError:
            return False


class Syslog:
    """`udp://HOST:PORT`, `tcp://HOST:PORT` or `file:///SOCKET`, and then `/LOG_FACILITY` if any."""

    def __init__(self, url: str) -> None:
        from logging.handlers import SysLogHandler  # its imports take memory

        self.name = url
        self._scheme, _, rest = url.partition("://")
        self._address, _, last = rest.rpartition("/")
        if not last.startswith("LOG_"):
            self._address, last = rest, "LOG_USER"
        self._facility: int = getattr(SysLogHandler, last, SysLogHandler.LOG_USER)
        names = SysLogHandler.priority_map
        self._priorities = {level: SysLogHandler.priority_names[names[level]] for level in names}
        self._host, _, port = self._address.partition(":")
        self._port = 514 if self._scheme == "file" else int(port or 514)
        if not 0 <= self._port < 2**16:
            raise ValueError("port must be 0-65535")
        self._socket: socket.socket | None = None

    def encode(self, text: str, level: str) -> bytes:
        priority = self._priorities.get(level, self._priorities["WARNING"])
        record = f"<{self._facility << 3 | priority}>{text}".encode(errors="backslashreplace")
        return (record if self._scheme == "tcp" else record[:_MAX_DATAGRAM]) + b"\0"

    def write(self, records: list[bytes]) -> None:
        connection = self._socket = self._socket or self._connect()
        is_stream = connection.type == socket.SOCK_STREAM
        for data in [b"".join(records)] if is_stream else records:
            connection.sendall(data)

    def close(self) -> None:
        connection, self._socket = self._socket, None
        if connection:
            connection.close()

    def _connect(self) -> socket.socket:
        if self._scheme == "tcp":
            return socket.create_connection((self._host, self._port), _SOCKET_TIMEOUT)
        if self._scheme != "file":
            found = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_DGRAM)
            family, kind, _, _, address = min(found, key=lambda each: each[0])  # IPv4 first
            return _connected(family, kind, address)
        try:
            return _connected(socket.AF_UNIX, socket.SOCK_DGRAM, self._address)
        except OSError:
            return _connected(socket.AF_UNIX, socket.SOCK_STREAM, self._address)


def _connected(family: int, kind: int, address: str | tuple[object, ...]) -> socket.socket:
    connection = socket.socket(family, kind)
    try:
        connection.settimeout(_SOCKET_TIMEOUT)
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def _write_all(descriptor: int, records: list[bytes]) -> None:
    rest = memoryview(b"".join(records))
    while rest:
        rest = rest[os.write(descriptor, rest) :]

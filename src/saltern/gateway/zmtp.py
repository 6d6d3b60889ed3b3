"""The listening side of ZMTP 3 without security (ZeroMQ's RFC 37), on asyncio's streams.

libzmq cannot do this part. It could not share `ret_port` with the door, it reads a message of any
length from anyone, and its PUB socket neither tells subscribers apart nor says when one leaves.
"""

import asyncio
import contextlib
import socket

from msgspec import Struct

from saltern.errors import LinkError

_MORE, _LONG, _COMMAND = 1, 2, 4
_NULL = b"NULL".ljust(20, b"\0")
_GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x01" + _NULL).ljust(64, b"\0")
_MAX_SHORT_FRAME = 1024
_MAX_UNSENT_BYTES = 2**27


class Header(Struct, frozen=True):
    size: int
    is_command: bool
    has_more: bool


class Peer:
    """One TCP connection. Reading raises EOFError or OSError once it has ended."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self._writer = reader, writer
        self.address: str = (writer.get_extra_info("peername") or ("?",))[0]
        with contextlib.suppress(OSError):
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    async def handshake(self, socket_type: bytes, already_read: bytes = b"") -> None:
        self._write(_GREETING)
        greeting = already_read + await self.reader.readexactly(11 - len(already_read))
        if greeting[0] != 0xFF or not greeting[9] & 1 or greeting[10] < 3:
            raise LinkError("it does not speak ZMTP 3")
        if (await self.reader.readexactly(53))[1:21] != _NULL:
            raise LinkError("it asks for a ZeroMQ security mechanism")
        self.command(b"READY", b"\x0bSocket-Type" + len(socket_type).to_bytes(4) + socket_type)
        header = await self.read_header()
        if not header.is_command or (await self.read_command(header))[0] != b"READY":
            raise LinkError("it did not finish the handshake")

    async def read_header(self) -> Header:
        flags = (await self.reader.readexactly(1))[0]
        if flags > _MORE | _LONG | _COMMAND:
            raise LinkError("it sent something that is no frame")
        size = int.from_bytes(await self.reader.readexactly(8 if flags & _LONG else 1))
        return Header(size, bool(flags & _COMMAND), bool(flags & _MORE))

    async def read_short(self, header: Header) -> bytes:
        if header.size > _MAX_SHORT_FRAME:
            raise LinkError(f"its frame of {header.size} bytes is out of place")
        return await self.reader.readexactly(header.size)

    async def read_command(self, header: Header) -> tuple[bytes, bytes]:
        """Give a command's name and data. A ping has been answered by then."""
        body = await self.read_short(header)
        end = 1 + int.from_bytes(body[:1])
        if body[1:end] == b"PING":
            self.command(b"PONG", body[end + 2 : end + 18])
            await self.drain()
        return body[1:end], body[end:]

    def send(self, *frames: bytes) -> None:
        last = len(frames) - 1
        self._write(b"".join(_frame(_MORE * (n < last), each) for n, each in enumerate(frames)))

    def command(self, name: bytes, data: bytes) -> None:
        self._write(_frame(_COMMAND, bytes([len(name)]) + name + data))

    async def drain(self) -> None:
        await self._writer.drain()

    @property
    def is_open(self) -> bool:
        return not self._writer.is_closing()

    def close(self) -> None:
        self._writer.transport.abort()

    def _write(self, data: bytes) -> None:
        if self._writer.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            self.close()
        if self.is_open:
            self._writer.write(data)


def _frame(flags: int, body: bytes) -> bytes:
    if len(body) < 256:
        return bytes([flags, len(body)]) + body
    return bytes([flags | _LONG]) + len(body).to_bytes(8) + body

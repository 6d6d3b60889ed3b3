"""What the controller and a session on a host say to each other, and how it is framed.

A frame is the connection's marker, the body's length and CRC-32, and the body. Anything between
frames is skipped, since a login shell's background programs share the stream.
"""

import struct
import zlib
from typing import Any

from msgspec import Struct

from saltern.errors import LinkError
from saltern.messages.base import MAX_MESSAGE_BYTES, Answer, Call, Message, Request
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Jid, Job, Result

VERSION = 1  # of the frames and messages
RAW, ENROLL = "ssh._raw", "ssh._enroll"  # the functions that job history shows for -r and --enroll

_HEADER = struct.Struct("!BII")
_LONGEST_BODY = 2 * MAX_MESSAGE_BYTES + 2**20  # a result, stored and revealed
_NOISE_KEPT = 2000


class Ready(Message):
    """The session's first message. No job can have started before the controller answers."""


class Start(Message):
    job: Job
    id: str
    settings: dict[str, Any]
    store: str  # only the store that a job was recorded in collects its result
    heartbeat: float  # seconds
    has_extensions: bool  # the tree may hold `_modules` or the like
    wipe: bool = False


class Alive(Message):
    pass


class Printed(Message):
    """A line of the job's log, or one that users' code printed."""

    text: str


class Earlier(Message):
    """Where a job stands whose controller did not take its result."""

    function: str
    result: Result


class Finished(Message):
    result: Result
    revealed: bytes = b""  # the value with its secrets, if the result hides any
    job: Job | None = None  # with the secrets hidden that only the host could recognise


class Received(Message):
    """The host may now forget these results."""

    jids: list[Jid]


class AcceptKey(Request):
    """Accept this host's new minion key. It is answered only during an enrolment."""

    key: bytes


FromHost = Ready | Call | Alive | Printed | Earlier | Finished
FromController = Start | Answer | Received


class Framing(Struct):
    marker: bytes

    def frame(self, message: Message) -> bytes:
        body = pack(message)
        return self.marker + _HEADER.pack(VERSION, len(body), zlib.crc32(body)) + body

    def take(self, buffer: bytearray, kind: Any) -> Any:
        """Remove the first message from `buffer`. None if there is no whole one yet."""
        start = buffer.find(self.marker)
        # The end of other text is kept for now: if no frame follows, it may say why.
        del buffer[: start if start >= 0 else -_NOISE_KEPT]
        body_at = len(self.marker) + _HEADER.size
        if start < 0 or len(buffer) < body_at:
            return None
        version, size, checksum = _HEADER.unpack_from(buffer, len(self.marker))
        if version != VERSION or size > _LONGEST_BODY:
            raise LinkError(f"A message has version {version} and {size} bytes, and is unreadable")
        if len(buffer) < body_at + size:
            return None
        body = bytes(buffer[body_at : body_at + size])
        del buffer[: body_at + size]
        if zlib.crc32(body) != checksum:
            raise LinkError("A message was damaged by another program's output")
        return unpack(body, kind)


def marker_of(nonce: str) -> bytes:
    """It differs from the nonce, which a command's output may hold if it lists processes."""
    return f"{nonce}%{nonce}".encode()

"""Answering requests from an explicit table, on a Unix socket or on the link."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from functools import partial
from typing import Any, Generic, TypeVar

from msgspec import Raw

from saltern import __version__
from saltern.client.channel import frame
from saltern.daemon.running import Tasks
from saltern.daemon.watched_files import essential_files
from saltern.errors import LinkError, SalternError, is_out_of_descriptors
from saltern.host.sockets import peer_uid, socket_address
from saltern.link.descriptors import ListeningSocket, report_shortage
from saltern.logs import Log, Throttled
from saltern.messages.base import MAX_MESSAGE_BYTES, Answer, Call, Failure, Request
from saltern.messages.codec import kind_of, pack, unpack

log = Log(__name__)

Peer = TypeVar("Peer")
Item = TypeVar("Item")

# A handler returns a value, something to await for one, or an async generator of several.
Handlers = Mapping[type[Request], Callable[[Peer, Any], Any]]
Send = Callable[[Answer], Awaitable[None]]

_MAX_OPEN_CALLS = 100_000  # on one connection; a syndic's carries those of a whole site
_MAX_UNSENT_BYTES = 4 * MAX_MESSAGE_BYTES
_NOTHING = Raw(pack(None))


class Table(Generic[Peer]):
    def __init__(self, owner: str, otherwise: Callable[[Peer, Raw], Any] | None = None) -> None:
        self._owner, self._otherwise = owner, otherwise
        self._entries: dict[str, tuple[type[Request], Callable[[Peer, Any], Any]]] = {}
        self._throttled_log = Throttled(log)

    def add(self, handlers: Handlers[Peer]) -> None:
        for kind, handler in handlers.items():
            self._entries[str(kind.__struct_config__.tag)] = (kind, handler)

    async def answer(self, peer: Peer, call: Call, send: Send) -> None:
        """Run a request's handler, and send its value or its error."""
        try:
            outcome = self.dispatch(peer, call.request)
            if isinstance(outcome, AsyncGenerator):
                async with contextlib.aclosing(outcome) as parts:
                    async for part in parts:
                        await send(Answer(call.number, Raw(pack(part)), more=True))
                return
            value = pack(await outcome if isinstance(outcome, Awaitable) else outcome)
            if len(value) > MAX_MESSAGE_BYTES - 1024:
                raise LinkError(f"The answer is over the limit of {MAX_MESSAGE_BYTES} bytes")
            answer = Answer(call.number, Raw(value))
        except SalternError as error:
            answer = Answer(call.number, _NOTHING, Failure.of(error))
        except Exception as error:
            if is_out_of_descriptors(error):
                report_shortage("requests fail")
                answer = self.out_of_descriptors(call.number)
            else:
                log.exception("A request failed")
                problem = f"The {self._owner} met an unexpected error; see its log"
                answer = Answer(call.number, _NOTHING, Failure("SalternError", [problem]))
        await send(answer)

    def out_of_descriptors(self, number: int) -> Answer:
        problem = f"The {self._owner} cannot serve this now: Too many open files"
        return Answer(number, _NOTHING, Failure("SalternError", [problem]))

    def dispatch(self, peer: Peer, request: Raw) -> Any:
        try:
            handler, argument = self._read(request)
        except LinkError as error:
            self._throttled_log.warning(str(peer), "Refused a request from %s: %s", peer, error)
            raise
        return handler(peer, argument)

    def _read(self, request: Raw) -> tuple[Callable[[Peer, Any], Any], Request | Raw]:
        name = kind_of(request)
        if name in self._entries:
            kind, handler = self._entries[name]
            return handler, unpack(request, kind)
        if self._otherwise:
            return self._otherwise, request
        raise LinkError(f"The {self._owner} (Saltern {__version__}) does not offer {name!r}")


async def read_frame(reader: asyncio.StreamReader, kind: type[Item]) -> Item:
    """Raises EOFError when the peer has gone."""
    try:
        size = int.from_bytes(await reader.readexactly(4))
        if size > 2 * MAX_MESSAGE_BYTES:
            raise LinkError(f"a message of {size} bytes is over the limit")
        message: Item = unpack(await reader.readexactly(size), kind)
    except ConnectionError:
        raise EOFError from None
    return message


@contextlib.asynccontextmanager
async def serve_unix(
    path: str, mode: int, table: Table[Peer], identify: Callable[[int], Peer]
) -> AsyncIterator[None]:
    """Listen on a socket. `identify` turns the uid that the kernel reports into a caller."""
    connections, throttled_log = Tasks(), Throttled(log)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = identify(peer_uid(writer.get_extra_info("socket")))
        connections.start(
            _serve_connection(reader, writer, partial(table.answer, peer), throttled_log)
        )

    # Every caller numbers its requests from 1.
    listener = ListeningSocket(_listen(path, mode), frame(table.out_of_descriptors(1)))
    server = await asyncio.start_unix_server(accept, sock=listener, backlog=1024)
    try:
        yield
    finally:
        server.close()
        essential_files.remove(path)
        await connections.close()


async def _serve_connection(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    answer: Callable[[Call, Send], Coroutine[Any, Any, None]],
    throttled_log: Throttled,
) -> None:
    calls = Tasks()

    async def send(part: Answer) -> None:
        if writer.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            throttled_log.warning(None, "Dropped a local connection: it does not read its answers")
            writer.transport.abort()
        if not writer.is_closing():
            writer.write(frame(part))
            with contextlib.suppress(ConnectionError):
                await writer.drain()

    try:
        while len(calls) < _MAX_OPEN_CALLS:
            calls.start(answer(await read_frame(reader, Call), send))
        raise LinkError(f"it has {_MAX_OPEN_CALLS} requests open")
    except LinkError as error:
        throttled_log.warning(None, "Dropped a local connection: %s", error)
    except EOFError:
        pass
    finally:
        calls.cancel()
        writer.close()


def _listen(path: str, mode: int) -> socket.socket:
    os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)  # left by a daemon that was killed; the instance lock is ours
    listener = socket.socket(socket.AF_UNIX)
    with socket_address(path) as address:
        listener.bind(address)
    os.chmod(path, mode)  # nobody can connect before `listen`
    return listener

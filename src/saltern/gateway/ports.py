"""Conversations on `ret_port` and `publish_port`, and limits on what strangers can take up."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from saltern.daemon.running import Tasks
from saltern.errors import LinkError
from saltern.gateway import wire
from saltern.gateway.channel import Subscriber
from saltern.gateway.rollcall import RollCall
from saltern.gateway.zmtp import Header, Peer
from saltern.logs import Log, Throttled
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.door import STOCK_SALT_MAGIC
from saltern.tree.recent import Recent

log = Log(__name__)

# Not sealed, so a minion signs in and tries once more, and after that its function fails.
REFUSAL = wire.dumps("bad load")

MAX_STRANGERS = 10_000
_HANDSHAKE_PATIENCE = 10.0
_MESSAGE_PATIENCE = 600.0
_MAX_ROUTING_FRAMES = 4
# A request must be read whole before its sender is known. Those above _SMALL share an allowance:
# one for addresses from which an accepted key has signed in, and one for all the others.
_SMALL = 2**15
_ALLOWANCES = {True: 4 * MAX_MESSAGE_BYTES, False: MAX_MESSAGE_BYTES // 4}

# Gives the reply, and whether the request was in the name of an accepted key.
Answerer = Callable[[bytes, str], Awaitable[tuple[bytes, bool]]]


class Ports:
    def __init__(self, answer: Answerer, roll_call: RollCall, max_strangers: int) -> None:
        self._answer, self._roll_call, self._max_strangers = answer, roll_call, max_strangers
        self.tasks = Tasks()
        self._strangers: dict[Peer, None] = {}  # the oldest first
        self._familiar: Recent[bool] = Recent(100_000)  # by address
        self._allowances = dict(_ALLOWANCES)
        self._complaints = Throttled(log)

    def take_requester(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """From the door, which has read the first byte."""
        peer = Peer(reader, writer)
        self.tasks.start(self._hold(peer, self._serve_requests))

    def take_subscriber(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.tasks.start(self._hold(Peer(reader, writer), self._serve_subscriber))

    async def _hold(self, peer: Peer, serve: Callable[[Peer], Coroutine[Any, Any, None]]) -> None:
        # A minion's idle connections look like a stranger's, and it reopens one that is closed.
        self._strangers[peer] = None
        if len(self._strangers) > self._max_strangers:
            oldest = next(iter(self._strangers))
            del self._strangers[oldest]
            oldest.close()
        try:
            await serve(peer)
        except LinkError as error:
            self._complaints.warning(peer.address, "Hung up on %s: %s", peer.address, error)
        except (OSError, EOFError):
            pass
        finally:
            self._strangers.pop(peer, None)
            peer.close()

    async def _serve_requests(self, peer: Peer) -> None:
        async with asyncio.timeout(_HANDSHAKE_PATIENCE):
            await peer.shake_hands(b"ROUTER", STOCK_SALT_MAGIC)
        routing: list[bytes] = []
        while True:
            header = await peer.read_header()
            if header.is_command:
                await peer.read_command(header)
            elif not header.has_more:
                peer.send(*routing, await self._reply(peer, header))
                await peer.drain()
                routing = []
            elif len(routing) < _MAX_ROUTING_FRAMES:
                routing.append(await peer.read_short(header))
            else:
                raise LinkError("its message has too many frames")
            await asyncio.sleep(0)  # reading what is buffered already gives nobody else a turn

    async def _reply(self, peer: Peer, header: Header) -> bytes:
        if header.size > MAX_MESSAGE_BYTES:
            raise LinkError(f"{header.size} bytes is over the limit of {MAX_MESSAGE_BYTES}")
        async with asyncio.timeout(_MESSAGE_PATIENCE):
            request = await self._read_within_allowance(peer, header.size)
        if request is None:
            return REFUSAL
        reply, is_accepted = await self._answer(request, peer.address)
        if is_accepted:
            self._strangers.pop(peer, None)
            self._familiar.add(peer.address, True)
        return reply

    async def _read_within_allowance(self, peer: Peer, size: int) -> bytes | None:
        """None if there was no room for it. It is read to its end, so that a reply can follow."""
        if size <= _SMALL:
            return await peer.reader.readexactly(size)
        kind, taken = bool(self._familiar.get(peer.address)), 0
        pieces: list[bytes] | None = []
        try:
            for start in range(0, size, _SMALL):
                piece = await peer.reader.readexactly(min(_SMALL, size - start))
                if pieces is None or self._allowances[kind] < len(piece):
                    self._allowances[kind] += taken
                    pieces, taken = None, 0
                else:
                    self._allowances[kind] -= len(piece)
                    taken += len(piece)
                    pieces.append(piece)
        finally:
            self._allowances[kind] += taken
        return None if pieces is None else b"".join(pieces)

    async def _serve_subscriber(self, peer: Peer) -> None:
        async with asyncio.timeout(_HANDSHAKE_PATIENCE):
            await peer.shake_hands(b"PUB")
            name, topic = await _read_from_subscriber(peer)
        if name != b"SUBSCRIBE":
            raise LinkError("it did not subscribe")
        subscriber = Subscriber(peer, is_filtered=bool(topic))
        calling = self.tasks.start(self._identify(subscriber))
        try:
            while True:
                if (await _read_from_subscriber(peer))[0] == b"PONG":
                    subscriber.on_pong()
                await asyncio.sleep(0)
        finally:
            calling.cancel()
            subscriber.on_close()

    async def _identify(self, subscriber: Subscriber) -> None:
        await self._roll_call.call(subscriber)
        self._strangers.pop(subscriber.peer, None)


async def _read_from_subscriber(peer: Peer) -> tuple[bytes, bytes]:
    header = await peer.read_header()
    if header.is_command:
        return await peer.read_command(header)
    body = await peer.read_short(header)  # ZMTP 3.0 subscribes with a message
    return (b"SUBSCRIBE" if body[:1] == b"\x01" else b"CANCEL"), body[1:]

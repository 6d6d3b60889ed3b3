"""Connections to `ret_port` and `publish_port`, and limits on unauthenticated peers."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from saltern.daemon.running import Tasks
from saltern.errors import LinkError
from saltern.gateway import wire
from saltern.gateway.channel import Subscriber
from saltern.gateway.discovery import Discovery
from saltern.gateway.zmtp import Header, Peer
from saltern.logs import Log, Throttled
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.door import STOCK_SALT_MAGIC
from saltern.tree.lru_cache import LruCache

log = Log(__name__)

# Not sealed, so a minion signs in and tries once more, and after that its function fails.
REFUSAL = wire.dumps("bad load")

MAX_UNAUTHENTICATED = 10_000
_HANDSHAKE_TIMEOUT = 10.0
_MESSAGE_TIMEOUT = 600.0
_MAX_ROUTING_FRAMES = 4
# A request must be read whole before its sender is known. Those above _SMALL share a budget: one
# for addresses from which an accepted key has signed in, and one for all the others.
_SMALL = 2**15
_BYTE_BUDGETS = {True: 4 * MAX_MESSAGE_BYTES, False: MAX_MESSAGE_BYTES // 4}

# Gives the reply, and whether the request was in the name of an accepted key.
Answerer = Callable[[bytes, str], Awaitable[tuple[bytes, bool]]]


class Ports:
    def __init__(self, answer: Answerer, discovery: Discovery, max_unauthenticated: int) -> None:
        self._answer, self._discovery, self._max_unauthenticated = (
            answer,
            discovery,
            max_unauthenticated,
        )
        self.tasks = Tasks()
        self._unauthenticated: dict[Peer, None] = {}  # the oldest first
        self._known_addresses: LruCache[bool] = LruCache(100_000)  # by address
        self._budgets = dict(_BYTE_BUDGETS)
        self._throttled_log = Throttled(log)

    def take_requester(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """From the door, which has read the first byte."""
        peer = Peer(reader, writer)
        self.tasks.start(self._serve(peer, self._serve_requests))

    def take_subscriber(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.tasks.start(self._serve(Peer(reader, writer), self._serve_subscriber))

    async def _serve(self, peer: Peer, serve: Callable[[Peer], Coroutine[Any, Any, None]]) -> None:
        # A minion's idle connection may count as unauthenticated, but it reopens a closed one.
        self._unauthenticated[peer] = None
        if len(self._unauthenticated) > self._max_unauthenticated:
            oldest = next(iter(self._unauthenticated))
            del self._unauthenticated[oldest]
            oldest.close()
        try:
            await serve(peer)
        except LinkError as error:
            self._throttled_log.warning(peer.address, "Hung up on %s: %s", peer.address, error)
        except (OSError, EOFError):
            pass
        finally:
            self._unauthenticated.pop(peer, None)
            peer.close()

    async def _serve_requests(self, peer: Peer) -> None:
        async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
            await peer.handshake(b"ROUTER", STOCK_SALT_MAGIC)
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
            await asyncio.sleep(0)  # reading buffered data does not yield to the loop

    async def _reply(self, peer: Peer, header: Header) -> bytes:
        if header.size > MAX_MESSAGE_BYTES:
            raise LinkError(f"{header.size} bytes is over the limit of {MAX_MESSAGE_BYTES}")
        is_known = bool(self._known_addresses.get(peer.address))
        async with asyncio.timeout(_MESSAGE_TIMEOUT):
            request = await self._read_within_budget(peer, header.size, is_known)
        if request is None:
            return REFUSAL
        held = header.size if header.size > _SMALL else 0
        self._budgets[is_known] -= held  # it stays in memory until it is answered
        try:
            reply, is_accepted = await self._answer(request, peer.address)
        finally:
            self._budgets[is_known] += held
        if is_accepted:
            self._unauthenticated.pop(peer, None)
            self._known_addresses.add(peer.address, True)
        return reply

    async def _read_within_budget(self, peer: Peer, size: int, is_known: bool) -> bytes | None:
        """None if there was no room for it. It is read to its end, so that a reply can follow."""
        if size <= _SMALL:
            return await peer.reader.readexactly(size)
        taken = 0
        pieces: list[bytes] | None = []
        try:
            for start in range(0, size, _SMALL):
                piece = await peer.reader.readexactly(min(_SMALL, size - start))
                if pieces is None or self._budgets[is_known] < len(piece):
                    self._budgets[is_known] += taken
                    pieces, taken = None, 0
                else:
                    self._budgets[is_known] -= len(piece)
                    taken += len(piece)
                    pieces.append(piece)
        finally:
            self._budgets[is_known] += taken
        return None if pieces is None else b"".join(pieces)

    async def _serve_subscriber(self, peer: Peer) -> None:
        async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
            await peer.handshake(b"PUB")
            name, topic = await _read_from_subscriber(peer)
        if name != b"SUBSCRIBE":
            raise LinkError("it did not subscribe")
        subscriber = Subscriber(peer, is_filtered=bool(topic))
        identifying = self.tasks.start(self._identify(subscriber))
        try:
            while True:
                if (await _read_from_subscriber(peer))[0] == b"PONG":
                    subscriber.on_pong()
                await asyncio.sleep(0)
        finally:
            identifying.cancel()
            subscriber.on_close()

    async def _identify(self, subscriber: Subscriber) -> None:
        await self._discovery.identify(subscriber)
        self._unauthenticated.pop(subscriber.peer, None)


async def _read_from_subscriber(peer: Peer) -> tuple[bytes, bytes]:
    header = await peer.read_header()
    if header.is_command:
        return await peer.read_command(header)
    body = await peer.read_short(header)  # ZMTP 3.0 subscribes with a message
    return (b"SUBSCRIBE" if body[:1] == b"\x01" else b"CANCEL"), body[1:]

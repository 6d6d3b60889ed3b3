"""A stock node's session. The gateway sends the gate what a Saltern node would send it."""

import asyncio
import itertools
import os
from collections.abc import Callable
from typing import Any

from msgspec import Raw

from saltern.errors import LinkError
from saltern.gateway.channel import Subscriber
from saltern.gateway.signin import Node
from saltern.link.hub import Connection, Listener
from saltern.link.pacing import clock
from saltern.link.waiting import wait_until_set
from saltern.master.fleet.sessions import Transport
from saltern.messages.base import PROTOCOL_VERSION, Answer, Call, Message, Request
from saltern.messages.codec import pack, unpack
from saltern.messages.events import Event
from saltern.messages.jobs import Result
from saltern.messages.link import (
    Assign,
    Deliver,
    Delivered,
    Downward,
    Heartbeat,
    Hello,
    Inquire,
    Probe,
    Refused,
    Role,
    Welcome,
)

_GREETING = 0  # in place of a call's number
_REPLY_TIMEOUT = 30.0  # the gate drops what it cannot decode, and says nothing
_PONG_TIMEOUT = 3.0


class SessionClosedError(LinkError):
    """The session ended before the master had answered."""


class StockSession:
    """With a subscriber it takes jobs. Without one it carries requests, and ends when idle."""

    def __init__(
        self, sessions: "StockSessions", node: Node, role: Role, subscriber: Subscriber | None
    ) -> None:
        self.node, self.role, self.subscriber = node, role, subscriber
        self.connection = Connection(os.urandom(16), node.rsa_key, -1, (node.address, 0))
        # There is no ledger, so each session has a new epoch. A job's epoch then shows whether it
        # was sent in an earlier session.
        self.epoch = os.urandom(8).hex()
        self.opened, self.is_open = clock(), True
        self.unanswered_since: dict[str, float] = {}  # by minion, for `saltutil.find_job`
        self._sessions, self._numbers = sessions, itertools.count(_GREETING + 1)
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._pinged, self._pong = self.opened, asyncio.Event()
        if subscriber:
            subscriber.on_pong, subscriber.on_close = self._pong_received, self.close

    def to_master(self, message: Message) -> None:
        if self.is_open:
            self._sessions.gate.received(self.connection, pack(message))

    async def greet(self, version: str, grains: bytes) -> None:
        hello = Hello(self.role, self.epoch, clock(), PROTOCOL_VERSION, version, self.epoch, grains)
        hello.has_ledger = False
        if self.subscriber and self.role in self.node.starting:
            self.node.starting.remove(self.role)
            hello.starting = True
        await self._exchange(_GREETING, hello, _REPLY_TIMEOUT)

    async def ask(self, request: Request, answer_type: Any = Any) -> Any:
        number = next(self._numbers)
        answer: Answer = await self._exchange(number, Call(number, Raw(pack(request))), None)
        if answer.failure:
            raise answer.failure.error()
        return unpack(answer.value, answer_type)

    async def deliver(self, items: list[Result] | list[Event]) -> None:
        """Return once they are on the master's disk."""
        for item in items[:-1]:
            self.to_master(Deliver(item))
        if items:
            number = next(self._numbers)
            await self._exchange(number, Deliver(items[-1], number), _REPLY_TIMEOUT)

    async def answers_a_ping(self) -> bool:
        """Whether the node is alive. Requests may still come from a job whose minion has died."""
        if not self.subscriber:
            return False
        self._pong.clear()
        self._pinged = clock()
        self.subscriber.ping()
        await wait_until_set(self._pong, _PONG_TIMEOUT)
        return self._pong.is_set()

    def from_master(self, message: Message) -> None:
        """Take a message from the master. Replies are deferred, so as not to re-enter its code."""
        match message:
            case Welcome():
                self._sessions.current[self.node.id, self.role] = self
                self._resolve(_GREETING, message)
            case Answer():
                self._resolve(message.number, message)
            case Delivered():
                for number in message.numbers:
                    self._resolve(number, message)
            case Assign() | Inquire():
                asyncio.get_running_loop().call_soon(self._sessions.on_job_message, self, message)
            case Probe() if self.subscriber:
                self._pinged = clock()
                self.subscriber.ping()
            case Probe():
                asyncio.get_running_loop().call_soon(self._stay_if_busy)
            case Refused():
                self.end(message.reason)

    def close(self) -> None:
        self.end("the link broke")
        self._sessions.gate.departed(self.connection)

    def end(self, reason: str) -> None:
        self.is_open = False
        self._sessions.remove(self)
        if self.subscriber:
            self.subscriber.peer.close()
        for future in self._awaited.values():
            if not future.done():
                future.set_exception(SessionClosedError(reason))

    def _stay_if_busy(self) -> None:
        if self._awaited:
            self.to_master(Heartbeat(clock()))
        else:
            self.close()

    def _pong_received(self) -> None:
        self._pong.set()
        self.to_master(Heartbeat(clock(), clock() - self._pinged))

    async def _exchange(self, number: int, message: Message, timeout: float | None) -> Any:
        if not self.is_open:
            raise SessionClosedError("the link broke")
        future = self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            self.to_master(message)
            async with asyncio.timeout(timeout):
                return await future
        except TimeoutError:
            raise LinkError(f"the master did not take the {type(message).__name__}") from None
        finally:
            del self._awaited[number]

    def _resolve(self, number: int, message: Message) -> None:
        if (future := self._awaited.get(number)) and not future.done():
            future.set_result(message)


class StockSessions:
    """The master's transport: it handles stock sessions, and passes the rest on to the hub."""

    on_job_message: Callable[[StockSession, Assign | Inquire], None]

    def __init__(self, transport: Transport, gate: Listener) -> None:
        self._transport, self.gate = transport, gate
        self._by_connection: dict[Connection, StockSession] = {}
        self.current: dict[tuple[str, Role], StockSession] = {}  # those that the master took

    async def open(
        self,
        node: Node,
        role: Role,
        subscriber: Subscriber | None = None,
        version: str = "Salt",
        grains: bytes = b"",
    ) -> StockSession:
        if (earlier := self.current.get((node.id, role))) and not await earlier.answers_a_ping():
            earlier.close()
        if subscriber and not subscriber.peer.is_open:
            raise SessionClosedError("the link broke")
        session = StockSession(self, node, role, subscriber)
        self._by_connection[session.connection] = session
        try:
            await session.greet(version, grains)
        except LinkError:
            session.close()
            raise
        return session

    async def for_requests(self, node: Node) -> StockSession:
        """A minion asks for pillar before it subscribes, and `salt-call` never does."""
        session = self.current.get((node.id, "minion")) or self.current.get((node.id, "call"))
        return session or await self.open(node, "call")

    async def for_syndic(self, node: Node) -> StockSession:
        return self.current.get((node.id, "syndic")) or await self.open(node, "syndic")

    def remove(self, session: StockSession) -> None:
        self._by_connection.pop(session.connection, None)
        if self.current.get((session.node.id, session.role)) is session:
            del self.current[session.node.id, session.role]

    def send(self, connection: Connection, data: bytes) -> bool:
        if not (session := self._by_connection.get(connection)):
            return self._transport.send(connection, data)
        message = unpack(data, Downward)
        if isinstance(message, Assign) and not (
            session.subscriber and session.subscriber.peer.is_open
        ):
            return False
        session.from_master(message)
        return True

    def is_congested(self, connection: Connection) -> bool:
        # A stock node sends its next request only when it has the answer to the last.
        return connection not in self._by_connection and self._transport.is_congested(connection)

    def disconnect(self, connection: Connection) -> None:
        if session := self._by_connection.get(connection):
            session.end("the master hung up")
            asyncio.get_running_loop().call_soon(self.gate.departed, connection)
        else:
            self._transport.disconnect(connection)

    def drop_idle(self, is_in_use: Callable[[Connection], bool]) -> None:
        self._transport.drop_idle(is_in_use)

"""A stock node's session. The gateway plays the node's part, and the gate sees no difference."""

import asyncio
import contextlib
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
from saltern.master.fleet.sessions import Carrier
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
_PATIENCE = 30.0  # the gate drops what it cannot decode, and says nothing
_PONG_PATIENCE = 3.0


class LineClosedError(LinkError):
    """The session ended before the master had answered."""


class Line:
    """With a subscriber it takes jobs. Without one it carries requests, and lapses when idle."""

    def __init__(
        self, lines: "Lines", node: Node, role: Role, subscriber: Subscriber | None
    ) -> None:
        self.node, self.role, self.subscriber = node, role, subscriber
        self.connection = Connection(os.urandom(16), node.rsa_key, -1, (node.address, 0))
        # No ledger outlasts a line. The epoch of a job shows whether an earlier line had it.
        self.epoch = os.urandom(8).hex()
        self.opened, self.is_open = clock(), True
        self.owed_since: dict[str, float] = {}  # by minion: an answer to `saltutil.find_job`
        self._lines, self._numbers = lines, itertools.count(_GREETING + 1)
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._pinged, self._pong = self.opened, asyncio.Event()
        if subscriber:
            subscriber.on_pong, subscriber.on_close = self._ponged, self.close

    def tell(self, message: Message) -> None:
        if self.is_open:
            self._lines.gate.received(self.connection, pack(message))

    async def greet(self, version: str, grains: bytes) -> None:
        hello = Hello(self.role, self.epoch, clock(), PROTOCOL_VERSION, version, self.epoch, grains)
        if self.subscriber and self.role in self.node.starting:
            self.node.starting.remove(self.role)
            hello.starting = True
        await self._exchange(_GREETING, hello, _PATIENCE)

    async def ask(self, request: Request, answer_type: Any = Any) -> Any:
        number = next(self._numbers)
        answer: Answer = await self._exchange(number, Call(number, Raw(pack(request))), None)
        if answer.failure:
            raise answer.failure.error()
        return unpack(answer.value, answer_type)

    async def deliver(self, items: list[Result] | list[Event]) -> None:
        """Return once they are on the master's disk."""
        for item in items[:-1]:
            self.tell(Deliver(item))
        if items:
            number = next(self._numbers)
            await self._exchange(number, Deliver(items[-1], number), _PATIENCE)

    async def answers_a_ping(self) -> bool:
        """Requests do not show that: a job that outlives its minion holds the connection open."""
        if not self.subscriber:
            return False
        self._pong.clear()
        self._pinged = clock()
        self.subscriber.ping()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._pong.wait(), _PONG_PATIENCE)
        return self._pong.is_set()

    def hear(self, message: Message) -> None:
        """The master may be in the middle of something, so nothing here answers it at once."""
        match message:
            case Welcome():
                self._lines.current[self.node.id, self.role] = self
                self._settle(_GREETING, message)
            case Answer():
                self._settle(message.number, message)
            case Delivered():
                for number in message.numbers:
                    self._settle(number, message)
            case Assign() | Inquire():
                asyncio.get_running_loop().call_soon(self._lines.on_order, self, message)
            case Probe() if self.subscriber:
                self._pinged = clock()
                self.subscriber.ping()
            case Probe():
                asyncio.get_running_loop().call_soon(self._stay_if_busy)
            case Refused():
                self.end(message.reason)

    def close(self) -> None:
        self.end("the link broke")
        self._lines.gate.departed(self.connection)

    def end(self, reason: str) -> None:
        self.is_open = False
        self._lines.remove(self)
        if self.subscriber:
            self.subscriber.peer.close()
        for outcome in self._awaited.values():
            if not outcome.done():
                outcome.set_exception(LineClosedError(reason))

    def _stay_if_busy(self) -> None:
        if self._awaited:
            self.tell(Heartbeat(clock()))
        else:
            self.close()

    def _ponged(self) -> None:
        self._pong.set()
        self.tell(Heartbeat(clock(), clock() - self._pinged))

    async def _exchange(self, number: int, message: Message, patience: float | None) -> Any:
        if not self.is_open:
            raise LineClosedError("the link broke")
        outcome = self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            self.tell(message)
            async with asyncio.timeout(patience):
                return await outcome
        except TimeoutError:
            raise LinkError(f"the master did not take the {type(message).__name__}") from None
        finally:
            del self._awaited[number]

    def _settle(self, number: int, message: Message) -> None:
        if (outcome := self._awaited.get(number)) and not outcome.done():
            outcome.set_result(message)


class Lines:
    """Stands in for the master's hub, and passes on whatever is not for a stock node."""

    on_order: Callable[[Line, Assign | Inquire], None]

    def __init__(self, hub: Carrier, gate: Listener) -> None:
        self._hub, self.gate = hub, gate
        self._by_connection: dict[Connection, Line] = {}
        self.current: dict[tuple[str, Role], Line] = {}  # those that were welcomed

    async def open(
        self,
        node: Node,
        role: Role,
        subscriber: Subscriber | None = None,
        version: str = "Salt",
        grains: bytes = b"",
    ) -> Line:
        if (earlier := self.current.get((node.id, role))) and not await earlier.answers_a_ping():
            earlier.close()
        if subscriber and not subscriber.peer.is_open:
            raise LineClosedError("the link broke")
        line = Line(self, node, role, subscriber)
        self._by_connection[line.connection] = line
        try:
            await line.greet(version, grains)
        except LinkError:
            line.close()
            raise
        return line

    async def for_requests(self, node: Node) -> Line:
        """A minion asks for pillar before it subscribes, and `salt-call` never does."""
        line = self.current.get((node.id, "minion")) or self.current.get((node.id, "call"))
        return line or await self.open(node, "call")

    async def for_syndic(self, node: Node) -> Line:
        return self.current.get((node.id, "syndic")) or await self.open(node, "syndic")

    def remove(self, line: Line) -> None:
        self._by_connection.pop(line.connection, None)
        if self.current.get((line.node.id, line.role)) is line:
            del self.current[line.node.id, line.role]

    def send(self, connection: Connection, data: bytes) -> bool:
        if not (line := self._by_connection.get(connection)):
            return self._hub.send(connection, data)
        message = unpack(data, Downward)
        if isinstance(message, Assign) and not (line.subscriber and line.subscriber.peer.is_open):
            return False
        line.hear(message)
        return True

    def disconnect(self, connection: Connection) -> None:
        if line := self._by_connection.get(connection):
            line.end("the master hung up")
            asyncio.get_running_loop().call_soon(self.gate.departed, connection)
        else:
            self._hub.disconnect(connection)

    def drop_idle(self, is_in_use: Callable[[Connection], bool]) -> None:
        self._hub.drop_idle(is_in_use)

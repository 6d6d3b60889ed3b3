"""A node's end of one session with a master, from the handshake to the first fault."""

import asyncio
import itertools
import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import zmq
from msgspec import Raw

from saltern import __version__
from saltern.errors import LinkError
from saltern.link import traffic
from saltern.link.dealer import dial
from saltern.link.keys import KeyPair
from saltern.link.line import HANDSHAKE_PATIENCE, Line
from saltern.link.pacing import clock, on_the_second
from saltern.link.socket_reader import Socket
from saltern.logs import Log, Throttled
from saltern.messages.base import MAX_MESSAGE_BYTES, Answer, Call, Message
from saltern.messages.codec import pack, unpack
from saltern.messages.link import (
    Deliver,
    Downward,
    Heartbeat,
    HeartbeatEcho,
    Hello,
    NotUnderstood,
    Probe,
    Progress,
    Refused,
    StandingBy,
    Switched,
    Welcome,
)

log = Log(__name__)

MISSED_HEARTBEATS = 3


class Session:
    def __init__(
        self,
        context: zmq.Context[Socket],
        endpoint: tuple[str, int],
        keys: KeyPair,
        master_key: bytes,
        receive: Callable[[Message], None],
        source: str = "",
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._deliver, self._port = receive, endpoint[1]
        self._connected: asyncio.Future[None] = self._loop.create_future()
        self._welcomed: asyncio.Future[Welcome] = self._loop.create_future()
        self._ended: asyncio.Future[str] = self._loop.create_future()
        self._calls: dict[int, asyncio.Future[Raw]] = {}
        self._numbers = itertools.count(1)
        self._early: list[Message] | None = []
        self._unanswered = 0
        self.heard = 0  # only the master can raise it, so a rolled-back process cannot catch up
        self._interval = 0.0
        self._pong: asyncio.Future[None] | None = None
        self._round_trip: float | None = None
        self._complaints = Throttled(log)
        self._line = Line(partial(dial, context, endpoint, keys, master_key, source), self)

    @property
    def is_open(self) -> bool:
        return not self._ended.done()

    @property
    def is_busy(self) -> bool:
        return bool(self._calls)

    async def open(self, hello: Callable[[], Hello]) -> Welcome:
        await self._await(self._connected)
        self.send(greeting := hello())
        await self._await(self._welcomed)
        if greeting.role == "minion" and self.is_open:
            self._line.allow_renewal(greeting.epoch, self._welcomed.result())
        return self._welcomed.result()

    async def keep_alive(self) -> str:
        """Hand messages on and exchange heartbeats; return why the session ended."""
        early, self._early = self._early or [], None
        for message in early:
            self._deliver(message)
        # Counting beats, not seconds, leaves out any time that this process was stopped.
        wait = on_the_second(self._interval * random.random(), time.time())
        while not (await asyncio.wait([self._ended], timeout=wait))[0]:
            if self._unanswered >= MISSED_HEARTBEATS:
                self.close("it stopped answering heartbeats")
            self._unanswered += 1
            self._beat()
            wait = on_the_second(self._interval, time.time())
        return self._ended.result()

    def send(self, message: Message) -> None:
        """Nothing is queued beyond this session; whatever must arrive is kept in an outbox."""
        if isinstance(message, Heartbeat | Deliver):
            message.heard = self.heard
        if isinstance(message, Progress) and self._line.has_unsent(traffic.CONGESTED_BYTES):
            return
        if self._line.has_unsent(traffic.MAX_UNREAD_BYTES):  # the most that a master would hold
            self.close("it does not read what it is sent")
        if not self._ended.done():
            self._line.send(pack(message))

    async def call(self, request: Raw) -> Raw:
        if self._ended.done():
            raise LinkError(f"The link to the master broke: {self._ended.result()}")
        if len(request) > MAX_MESSAGE_BYTES - 1024:
            raise LinkError(f"The request is over the limit of {MAX_MESSAGE_BYTES} bytes")
        number = next(self._numbers)
        self._calls[number] = self._loop.create_future()
        self.send(Call(number, request))
        try:
            return await self._calls[number]
        finally:
            del self._calls[number]

    @property
    def owes_answer(self) -> bool:
        """Whether nothing has come since the last `ping`."""
        return self._pong is not None

    async def ping(self) -> None:
        """Wait for a sign that the master is working now. A frozen one keeps its connection."""
        if self._pong is None:
            self._pong = self._loop.create_future()
            self._beat()
        either: list[asyncio.Future[Any]] = [self._pong, self._ended]
        await asyncio.wait(either, return_when="FIRST_COMPLETED")
        if self._ended.done():
            raise LinkError(f"The link to the master broke: {self._ended.result()}")

    def close(self, reason: str) -> None:
        if not self._ended.done():
            self._ended.set_result(reason)
            self._line.close()
            for call in self._calls.values():
                if not call.done():
                    call.set_exception(LinkError(f"The link to the master broke: {reason}"))

    def connected(self) -> None:
        self._connected.set_result(None)

    def received(self, data: bytes) -> None:
        self._unanswered = 0
        self.heard += 1
        try:
            message = unpack(data, Downward)
        except LinkError as error:
            self._complaints.warning(None, "Dropped a message from the master: %s", error)
            if self._welcomed.done():
                self.send(NotUnderstood(str(error), __version__))
            return
        if self._pong:
            self._pong.set_result(None)
            self._pong = None
        match message:
            case Welcome() if not self._welcomed.done():
                self._interval = message.heartbeat_interval
                self._welcomed.set_result(message)
            case HeartbeatEcho():
                self._interval = message.heartbeat_interval
                self._round_trip = clock() - message.clock
            case Probe():
                self._beat()
            case NotUnderstood():
                text = "The master (Saltern %.64s) dropped a message from this node: %.300s"
                self._complaints.warning(NotUnderstood, text, message.version, message.problem)
            case StandingBy() | Switched():
                self._line.take(message)
            case Refused():
                self.close(message.reason)
            case Answer():
                self._resolve(message)
            case _ if self._early is not None:
                self._early.append(message)
            case _:
                self._deliver(message)

    async def _await(self, step: "asyncio.Future[Any]") -> None:
        either = [step, self._ended]
        await asyncio.wait(either, timeout=HANDSHAKE_PATIENCE, return_when="FIRST_COMPLETED")
        if not step.done():
            self.close(f"the handshake on its port {self._port} did not finish")
            raise LinkError(self._ended.result())

    def _beat(self) -> None:
        self.send(Heartbeat(clock(), self._round_trip))

    def _resolve(self, answer: Answer) -> None:
        call = self._calls.get(answer.number)
        if call and not call.done():
            if answer.failure:
                call.set_exception(answer.failure.error())
            else:
                call.set_result(answer.value)

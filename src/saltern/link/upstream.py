"""A node's connection to a master: offer its key, open a session, and reconnect if that ends."""

import asyncio
import contextlib
import os
import random
from collections.abc import Sequence
from typing import Protocol

import zmq
from msgspec import Raw, Struct

from saltern import __version__
from saltern.errors import LinkError, SalternError, describe_os_error, is_out_of_descriptors
from saltern.link.address import Address
from saltern.link.door import knock
from saltern.link.keys import KeyPair
from saltern.link.origin import Origin, Route
from saltern.link.pacing import backoff, clock
from saltern.link.salt_keys import SaltKeys
from saltern.link.session import Session
from saltern.link.socket_reader import Socket
from saltern.link.trust import Trust
from saltern.link.waiting import wait_until_set
from saltern.logs import Log
from saltern.messages.base import PROTOCOL_VERSION, Message
from saltern.messages.door import UNPROVEN, DoorReply, Knock
from saltern.messages.link import Greeting, Hello, Review, Role, Welcome

log = Log(__name__)

_PROCESS = os.urandom(8).hex()
_HEAD_START = 0.3  # seconds that each master of a failover list has on the next
_FAIL_OVER_AFTER = 2.0  # seconds of silence, while someone waits for this master
_STEADY = 10.0  # a session that lasted this long resets the back-off
_STANDINGS = {
    "pending": "it has not accepted this key yet (salt-key -a {id})",
    "rejected": "it has rejected this key",
    "denied": "it has denied this key",
    "busy": "it is busy",
}


class Credentials(Struct, frozen=True):
    id: str
    role: Role
    keys: KeyPair
    trust: Trust
    salt_keys: SaltKeys | None = None
    settings: bytes = b""  # to report in each Hello


class Retry(Struct, frozen=True):
    first: float = 1.0
    most: float = 10.0


class Owner(Protocol):
    """The node that an upstream works for."""

    @property
    def packed_grains(self) -> bytes: ...

    async def begin_session(self, upstream: "Upstream") -> Greeting: ...

    def linked(self, upstream: "Upstream", review: Review) -> None: ...

    def received(self, upstream: "Upstream", message: Message) -> None: ...


class Upstream:
    """Given several addresses, it uses the first that answers: Salt's failover."""

    def __init__(
        self,
        context: zmq.Context[Socket],
        addresses: Sequence[Address],
        credentials: Credentials,
        owner: Owner,
        retry: Retry | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.name = ", ".join(map(str, addresses))
        self.welcome: Welcome | None = None  # the latest, which outlasts its session
        self.problem = "it has not been tried yet"
        self._context, self.addresses, self._credentials = context, addresses, credentials
        self._owner, self._retry, self._origin = owner, retry or Retry(), origin
        self._instance = os.urandom(8).hex()
        self.epoch = ""  # of the latest session
        self._heard = 0  # in that session, once it has ended
        self._session: Session | None = None
        self._hurry = asyncio.Event()
        self._linked_to: Address | None = None
        self._tried = asyncio.Event()

    @property
    def is_linked(self) -> bool:
        return self._session is not None

    async def run(self) -> None:
        failures = 0
        while True:
            began = clock()
            try:
                problem = await self._link_once()
            except SalternError as error:
                problem = str(error)
            except OSError as error:
                problem = describe_os_error(error)
            except Exception as error:  # retry after any error: nothing else would reconnect
                problem = f"{type(error).__name__}: {error}"
                if problem != self.problem and not is_out_of_descriptors(error):
                    log.exception("The link to the master at %s failed unexpectedly", self.name)
            else:
                failures = 0 if clock() - began > _STEADY else failures
            if problem != self.problem:
                log.warning("%s", self._no_link(problem))
            self.problem = problem
            self._announce_attempt()
            await self._pause(
                backoff(failures, self._retry.first, self._retry.most, random.random())
            )
            failures += 1

    def send(self, message: Message) -> None:
        if self._session:
            self._session.send(message)

    async def ensure_linked(self) -> Session:
        """Connect now, without waiting for the back-off to end."""
        if not self._session:
            self._hurry.set()
            await self._tried.wait()
        if not self._session:
            raise LinkError(self._no_link(self.problem))
        return self._session

    async def call(self, request: Raw) -> Raw:
        return await (await self.ensure_linked()).call(request)

    @property
    def is_silent(self) -> bool:
        return self._session is None or self._session.owes_answer

    async def ensure_answering(self) -> None:
        """Wait until a master has just answered. Leave a silent one for another of the list."""
        session = await self.ensure_linked()
        ping = asyncio.create_task(session.ping())
        try:
            await asyncio.wait([ping], timeout=_FAIL_OVER_AFTER)
            if not ping.done() and await self._another_master_answers() and not ping.done():
                session.close("it did not answer, and another master does")
            with contextlib.suppress(LinkError):
                await ping
                return
        finally:
            ping.cancel()
        if self._session is session:  # `run` has not noticed its end yet
            await self._tried.wait()
        await self.ensure_linked()

    async def _another_master_answers(self) -> bool:
        if len(self.addresses) > 1:
            with contextlib.suppress(SalternError):
                return (await self._find_master())[0] != self._linked_to
        return False

    def _no_link(self, problem: str) -> str:
        return f"No link to the master at {self.name} for {self._credentials.id}: {problem}"

    async def _pause(self, seconds: float) -> None:
        self._hurry.clear()
        shortest = min(
            seconds, self._retry.first / 4
        )  # so that waiting jobs cannot cause a busy loop
        await asyncio.sleep(shortest)
        await wait_until_set(self._hurry, seconds - shortest)

    def _announce_attempt(self) -> None:
        self._tried.set()
        self._tried = asyncio.Event()

    async def _link_once(self) -> str:
        address, reply, route = await self._find_master()
        self._linked_to = address
        port = reply.link_port if reply.has_gateway else address.link_port or reply.link_port
        session = Session(
            self._context,
            (route.ip, port),
            self._credentials.keys,
            reply.master_key,
            lambda message: self._owner.received(self, message),
            route.source,
        )
        try:
            greeting = await self._owner.begin_session(self)
            self.welcome = welcome = await session.open(lambda: self._hello(greeting))
            self._credentials.trust.pin(str(address), reply.master_key)
            log.info("Linked to the master at %s", address)
            self._session, self.problem = session, ""
            review = Review(greeting.epoch, welcome.store, welcome.serial, list(welcome.sessions))
            review.is_rewound = welcome.sessions.get(self.epoch, 0) > self._heard
            self.epoch = greeting.epoch
            self._owner.linked(self, review)
            self._announce_attempt()
            return await session.keep_alive()
        finally:
            if self._session:
                self._session, self._heard = None, session.heard
            session.close("this node is stopping")

    def _hello(self, greeting: Greeting) -> Hello:
        return Hello(
            self._credentials.role,
            self._instance,
            clock(),
            PROTOCOL_VERSION,
            __version__,
            greeting.epoch,
            self._owner.packed_grains,
            starting=self.welcome is None,
            process=_PROCESS,
            serials=greeting.serials,
            retry_within=self._retry.most,
            settings=self._credentials.settings,
        )

    async def _find_master(self) -> tuple[Address, DoorReply, Route]:
        if len(self.addresses) == 1:
            return await self._knock(self.addresses[0])
        knocks = [
            asyncio.create_task(self._knock(address, rank * _HEAD_START))
            for rank, address in enumerate(self.addresses)
        ]
        try:
            for next_done in asyncio.as_completed(knocks):
                with contextlib.suppress(LinkError):
                    return await next_done
            raise LinkError("; ".join(str(each.exception()) for each in knocks))
        finally:
            for each in knocks:
                each.cancel()

    async def _knock(self, address: Address, after: float = 0) -> tuple[Address, DoorReply, Route]:
        await asyncio.sleep(after)
        own = self._credentials
        offer = Knock(own.id, own.keys.public, PROTOCOL_VERSION)
        offer.rsa_key = own.salt_keys.own_key() if own.salt_keys else b""
        reply, route = await knock(address.host, address.port, offer, self._origin)
        await own.trust.check_or_migrate(str(address), reply, own.salt_keys)
        if reply.standing == UNPROVEN and own.salt_keys:
            offer.proof = await own.salt_keys.prove(offer, reply.master_key)
            reply, route = await knock(address.host, address.port, offer, self._origin)
            await own.trust.check_or_migrate(str(address), reply, own.salt_keys)
        if reply.standing != "accepted":
            standing = _STANDINGS.get(reply.standing, "it turned this key away").format(id=own.id)
            raise LinkError(f"{standing}: {reply.reason}" if reply.reason else standing)
        return address, reply, route

"""Carrying messages between a site's master and the masters above it.

A syndic keeps nothing, so killing it loses nothing: each session starts from the master's store.
It is linked upward only while its own master is there to answer.
"""

import asyncio
import contextlib
import os
import random
from collections.abc import AsyncIterator, Callable

import zmq
from msgspec import Raw

from saltern.client.channel import frame
from saltern.client.master import socket_path
from saltern.config import MasterConfig, MinionConfig
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.daemon.mailbox import Mailbox
from saltern.daemon.requests import read_frame
from saltern.daemon.running import Tasks
from saltern.errors import ConfigError, LinkError, SalternError, is_out_of_descriptors
from saltern.host.sockets import socket_address
from saltern.link.address import parse_addresses
from saltern.link.descriptors import report_shortage
from saltern.link.keys import own_key
from saltern.link.origin import Origin
from saltern.link.pacing import backoff
from saltern.link.salt_keys import SaltKeys
from saltern.link.socket_reader import Socket
from saltern.link.trust import Trust
from saltern.link.upstream import Credentials, Retry, Upstream
from saltern.logs import Log
from saltern.messages.base import Answer, Call, Message, Request
from saltern.messages.codec import pack, unpack
from saltern.messages.hierarchy import Roster
from saltern.messages.link import (
    Assign,
    Deliver,
    Delivered,
    Greeting,
    Inquire,
    Progress,
    Revealed,
    Review,
)
from saltern.messages.operator import BeginSession, DescribeSite, FollowUplink, FromParent

log = Log(__name__)

_STREAM, _NO_ANSWER_NEEDED = 1, 2
_MIN_TIMEOUT = 5.0
_MAX_WAITING_BYTES = 128 * 2**20  # from one parent, that this host's master has not read


class _LocalMaster:
    """A connection to this syndic's own master."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, config: MasterConfig) -> AsyncIterator["_LocalMaster"]:
        with socket_address(socket_path(config)) as address:
            reader, writer = await asyncio.open_unix_connection(address)
        with contextlib.closing(writer):
            yield cls(reader, writer)

    def send(self, number: int, request: Request) -> None:
        self._writer.write(frame(Call(number, Raw(pack(request)))))

    async def drain(self) -> None:
        await self._writer.drain()

    async def ask(self, request: Request, timeout: float) -> Raw:
        self.send(_STREAM, request)
        async with asyncio.timeout(timeout):
            return await self.next_of_stream()

    async def watch(self, interval: float) -> None:
        """Raise once the master has gone, or has stopped answering."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(interval):
                    await self.next_of_stream()  # only the end of the connection can come
            await self.ask(DescribeSite(), _timeout_for(interval))

    async def next_of_stream(self) -> Raw:
        """Raises the failure of any request, and EOFError once the master has gone."""
        while True:
            answer: Answer = await read_frame(self._reader, Answer)
            if answer.failure:
                raise answer.failure.error()
            if answer.number == _STREAM:
                return answer.value


def _timeout_for(interval: float) -> float:
    return max(3 * interval, _MIN_TIMEOUT)


class Syndic:
    def __init__(self, site: MasterConfig, node: MinionConfig, context: zmq.Context[Socket]):
        if not site.syndic_master:
            raise ConfigError(f"{site.conf_file}: syndic_master: expected the master above")
        if not is_valid_id(node.id):
            raise ConfigError(f"The syndic's id {node.id!r} cannot be used: it may hold {ID_RULE}")
        addresses = parse_addresses(site.syndic_master, site.syndic_master_port)
        if len(addresses) == 1:  # one port cannot be meant for several parents
            addresses = parse_addresses(
                site.syndic_master, site.syndic_master_port, node.publish_port
            )
        fingers = site.syndic_finger
        trust = Trust(
            os.path.join(node.pki_dir, "syndic_master.curve"),
            [fingers] if isinstance(fingers, str) else fingers,
            len(addresses),
        )
        keys, salt_keys = own_key(node.pki_dir, "minion"), SaltKeys(node.pki_dir, "syndic_master")
        credentials = Credentials(node.id, "syndic", keys, trust, salt_keys)
        self._retry = Retry(
            node.recon_default / 1000, max(node.recon_default, node.recon_max) / 1000
        )
        self._upstreams = [
            Upstream(context, [a], credentials, self, self._retry, Origin.of(node))
            for a in addresses
        ]
        self._config, self._tasks = site, Tasks()
        self._pipes: dict[Upstream, tuple[asyncio.Task[None], Mailbox[Request]]] = {}
        self.packed_grains = b""

    async def run(self) -> None:
        failures, interval = 0, self._config.heartbeat_interval
        while True:
            try:
                async with _LocalMaster.connect(self._config) as master:
                    await master.ask(DescribeSite(), _timeout_for(interval))
                    failures = 0
                    for upstream in self._upstreams:
                        self._tasks.start(upstream.run())
                    await master.watch(interval)
            except (OSError, EOFError, SalternError) as error:
                if is_out_of_descriptors(error):
                    report_shortage("the master on this host cannot be reached")
                elif not failures:
                    log.warning(
                        "Waiting for the master on this host: %s", socket_path(self._config)
                    )
            finally:
                await self._tasks.close()
            await asyncio.sleep(backoff(failures, 0.1, 2, random.random()))
            failures += 1

    async def begin_session(self, upstream: Upstream) -> Greeting:
        timeout = _timeout_for(self._config.heartbeat_interval)
        try:
            async with _LocalMaster.connect(self._config) as master:
                answer = await master.ask(BeginSession(upstream.name), timeout)
        except (OSError, EOFError):
            raise LinkError("the master on this host does not answer") from None
        greeting: Greeting = unpack(answer, Greeting)
        return greeting

    def linked(self, upstream: Upstream, review: Review) -> None:
        if earlier := self._pipes.get(upstream):
            earlier[0].cancel()
        downward: Mailbox[Request] = Mailbox(_MAX_WAITING_BYTES, lambda request: len(pack(request)))
        pipe = self._tasks.start(self._pipe(upstream, review, downward))
        self._pipes[upstream] = (pipe, downward)

    def received(self, upstream: Upstream, message: Message) -> None:
        pipe, downward = self._pipes[upstream]
        if downward.size >= _MAX_WAITING_BYTES:
            pipe.cancel()
        elif isinstance(message, Assign | Inquire | Delivered):
            downward.put(FromParent(message))

    async def _pipe(self, upstream: Upstream, review: Review, downward: Mailbox[Request]) -> None:
        """Carry messages both ways. An error ends the session, so the parent asks again."""
        session = await upstream.ensure_linked()
        try:
            async with _LocalMaster.connect(self._config) as master:
                master.send(_STREAM, FollowUplink(upstream.name, review.store, review))
                forwarding = self._tasks.start(_forward_down(downward, master))
                try:
                    while session.is_open:
                        part = await master.next_of_stream()
                        for message in unpack(part, list[Deliver | Roster | Progress | Revealed]):
                            session.send(message)
                finally:
                    forwarding.cancel()
        except (OSError, EOFError, SalternError) as error:
            session.close(f"the master on this host failed: {str(error) or 'it has stopped'}")
        finally:
            session.close("the master on this host does not keep up")


async def _forward_down(downward: Mailbox[Request], master: _LocalMaster) -> None:
    with contextlib.suppress(OSError):  # the reading side reports it
        while True:
            for request in await downward.take():
                master.send(_NO_ANSWER_NEEDED, request)
            await master.drain()


async def serve(site: MasterConfig, node: MinionConfig, ready: Callable[[], None]) -> None:
    with zmq.Context() as context:
        syndic = Syndic(site, node, context)
        ready()
        await syndic.run()

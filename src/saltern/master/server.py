"""Running a master: opening its stores and sockets, and starting its periodic tasks."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial

import zmq
from msgspec.structs import replace

from saltern import __version__
from saltern.client.master import socket_path
from saltern.config import MasterConfig
from saltern.daemon import collector
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import serve_unix
from saltern.daemon.turns import run_steps
from saltern.errors import ConfigError, LinkError, StoreError, socket_fault
from saltern.host.kernel import map_large_blocks, release_free_memory
from saltern.host.tcp import bound_socket
from saltern.link.address import endpoint
from saltern.link.descriptors import ListeningSocket
from saltern.link.door import Door, Handover, busy_reply
from saltern.link.hub import Hub
from saltern.link.keys import own_key
from saltern.link.salt_keys import endorse
from saltern.logs import Log
from saltern.master.access.operators import Operator
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.presence import Presence
from saltern.master.requests.gate import Gate
from saltern.master.wiring import Master
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.door import DoorReply, Endorsement, Knock
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore, store_path
from saltern.store.recovery import restarting_if_damaged, until_damaged

log = Log(__name__)

_AGEING_INTERVAL = 300
_KNOCKS_IN_A_TURN = 64

# Starts the gateway for stock Salt minions. It is passed in because it is a layer above this one.
StartGateway = Callable[[Master, Presence, Gate], Awaitable[Handover]]


async def serve(
    config: MasterConfig,
    fork_server: ForkServer,
    ready: Callable[[], None],
    gateway: StartGateway | None = None,
) -> None:
    async with contextlib.AsyncExitStack() as stack:
        door_socket = stack.enter_context(_bind_door(config))
        master = Master(config, *_open_stores(config, stack), stack)
        stack.push_async_callback(master.tasks.close)  # in case start-up fails half-way
        presence, gate = master.start(fork_server)

        keys = own_key(config.pki_dir, "master")
        map_large_blocks()
        presence.transport = hub = Hub(stack.enter_context(zmq.Context()), keys, gate)
        stack.callback(hub.close)
        setting = "link_port" if gateway else "publish_port"
        handover = await gateway(master, presence, gate) if gateway else None
        endorsement = await _endorse(config, keys.public)
        hub.bind(config.interface, getattr(config, setting), setting)
        stack.callback(presence.stop)
        stack.push_async_callback(master.tasks.close)

        mode = 0o666 if config.publisher_acl or config.external_auth else 0o600
        await stack.enter_async_context(
            serve_unix(socket_path(config), mode, master.operator_requests, Operator)
        )
        reply = DoorReply("", keys.public, getattr(config, setting), PROTOCOL_VERSION)
        reply.endorsement, reply.has_gateway = endorsement, bool(gateway)
        door = Door(partial(_admit, master.keyring, reply), handover)
        listener = ListeningSocket(door_socket, busy_reply(reply))
        server = await asyncio.start_server(door.serve, sock=listener, backlog=_KNOCKS_IN_A_TURN)
        stack.callback(server.close)
        listener.listen(4096)  # asyncio's `backlog` sets this too

        _start_periodic_tasks(master, presence)
        if config.engines:
            master.start_engines(fork_server)
        log.info("Saltern %s is listening on %s", __version__, config.interface)
        ready()
        await until_damaged(master.store.db)


def _open_stores(
    config: MasterConfig, stack: contextlib.AsyncExitStack
) -> tuple[MasterStore, KeyStore]:
    stack.enter_context(restarting_if_damaged(store_path(config), "job store"))
    store = MasterStore.of(config)
    store.detect_lost_commits()
    keys = KeyStore(config.pki_dir, store.shared)
    for database in {store.db, keys.db}:
        database.defer = asyncio.get_running_loop().call_soon
        stack.callback(database.close)
    if not store.shared:  # a cluster's other masters go on
        stack.callback(store.epochs.close)
    return store, keys


def _start_periodic_tasks(master: Master, presence: Presence) -> None:
    config, tasks = master.config, master.tasks
    tasks.start(master.coordination.run())
    master.coordination.while_leading(partial(_count_uptime, master.store))
    tasks.every(1, lambda: run_steps(master.dispatcher.check_deadlines_in_steps()))
    tasks.every(
        config.heartbeat_interval, lambda: run_steps(master.dispatcher.inquire_again_in_steps())
    )
    tasks.every(config.heartbeat_interval, presence.drop_idle_connections)
    tasks.every(1, master.membership.end_contests)
    tasks.every(2, master.keyring.catch_up)
    tasks.every(collector.INTERVAL, collector.Collector(master.sessions).collect)
    tasks.every(10, release_free_memory)
    master.store.reserve_space()
    tasks.every(600, master.store.reserve_space)
    if keep := config.keep_jobs_seconds:  # 0 keeps them for ever, as in Salt
        tasks.every(min(60, max(1, keep / 2)), partial(prune_jobs, master.store, keep))


def _bind_door(config: MasterConfig) -> socket.socket:
    """Bind early, so that a port in use stops start-up at once. Listening starts last."""
    try:
        return bound_socket(config.interface, config.ret_port)
    except OSError as error:
        where = endpoint(config.interface, config.ret_port)
        raise LinkError(f"Cannot listen on {where} (ret_port): {socket_fault(error)}") from None


async def _endorse(config: MasterConfig, master_key: bytes) -> Endorsement | None:
    try:
        return await endorse(config.pki_dir, master_key)
    except ConfigError as error:
        log.warning("Minions that come from Salt cannot verify this master: %s", error)
        return None


async def _admit(keyring: KeyRing, template: DoorReply, knock: Knock, address: str) -> DoorReply:
    standing, reason = await keyring.admit(knock, address, template.master_key)
    return replace(template, standing=standing, reason=reason)


async def _count_uptime(store: MasterStore) -> None:
    while True:
        await asyncio.sleep(_AGEING_INTERVAL)
        with contextlib.suppress(StoreError):
            store.advance_age(_AGEING_INTERVAL, time.time())


async def prune_jobs(store: MasterStore, keep: float) -> None:
    await run_steps(store.jobs.prune_in_steps(time.time() - keep))
    await store.db.committed()

"""Putting a master together, and running it."""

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
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.memory import release_free_memory
from saltern.daemon.requests import Table, serve_unix
from saltern.errors import ConfigError, LinkError, StoreError, socket_fault
from saltern.link.door import Door, Handover
from saltern.link.heritage import endorse
from saltern.link.hub import Hub
from saltern.link.keys import own_key
from saltern.logs import Log
from saltern.master.core import Core
from saltern.master.features import event_return as returning
from saltern.master.features import health, mine, peers, reactor
from saltern.master.features import schedules as scheduling
from saltern.master.fleet.presence import Presence
from saltern.master.fleet.sessions import Session
from saltern.master.jobs.publishing import Publisher
from saltern.master.parts import Parts
from saltern.master.requests import runner_requests as runner_desk
from saltern.master.requests import uplink
from saltern.master.requests.files import FileService
from saltern.master.requests.gate import Gate
from saltern.master.requests.operators import Desk, Operator
from saltern.master.workers.pillar_pool import PillarPool
from saltern.master.workers.runner_pool import RunnerPool
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.door import DoorReply, Endorsement, Knock
from saltern.messages.link import FetchPillar
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore, store_path
from saltern.store.recovery import restarting_if_damaged, until_damaged

log = Log(__name__)

_AGEING_INTERVAL = 300


# Installs what serves stock Salt minions, which is a layer above this one.
Gateway = Callable[[Parts, Presence, Gate], Awaitable[Handover]]


async def serve(
    config: MasterConfig,
    fork_server: ForkServer,
    ready: Callable[[], None],
    gateway: Gateway | None = None,
) -> None:
    async with contextlib.AsyncExitStack() as stack:
        door_socket = stack.enter_context(_bind_door(config))
        core = _open_core(config, stack)
        stack.push_async_callback(core.tasks.close)  # in case start-up fails half-way
        files, pillar, publisher = (
            FileService(config),
            PillarPool(core, fork_server),
            Publisher(core),
        )
        stack.callback(files.close)
        stack.callback(pillar.workers.retire_idle, 0)

        from_nodes: Table[Session] = Table("master")
        from_nodes.add({FetchPillar: pillar.fetch, **files.handlers()})
        from_operators: Table[Operator] = Table("master")
        from_operators.add(Desk(core, publisher).handlers())

        runners = RunnerPool(fork_server)
        parts = Parts(core, publisher, runners, from_nodes, from_operators, stack)
        for feature in (runner_desk, uplink, peers, mine, health, scheduling, reactor, returning):
            feature.install(parts)
        if config.external_auth:
            from saltern.master.access import serving

            serving.install(parts, pillar)

        keys, presence = (
            own_key(config.pki_dir, "master"),
            Presence(core, files.may_have_custom_grains),
        )
        context = stack.enter_context(zmq.Context())
        gate = Gate(core, presence, from_nodes)
        presence.hub = hub = Hub(context, keys, gate)
        stack.callback(hub.close)
        setting = "link_port" if gateway else "publish_port"
        handover = await gateway(parts, presence, gate) if gateway else None
        endorsement = await _endorse(config, keys.public)
        hub.bind(config.interface, getattr(config, setting), setting)
        stack.callback(presence.stop)
        stack.push_async_callback(core.tasks.close)

        mode = 0o666 if config.publisher_acl else 0o600
        await stack.enter_async_context(
            serve_unix(socket_path(config), mode, from_operators, Operator)
        )
        reply = DoorReply("", keys.public, getattr(config, setting), PROTOCOL_VERSION)
        reply.endorsement, reply.has_gateway = endorsement, bool(gateway)
        door = Door(partial(_admit, core, reply), handover)
        server = await asyncio.start_server(door.serve, sock=door_socket, backlog=4096)
        stack.callback(server.close)

        core.tasks.start(presence.drop_silent_sessions())
        core.tasks.start(core.company.run())
        core.company.while_leading(partial(_grow_older, core.store))
        core.tasks.every(1, core.dispatcher.sweep)
        core.tasks.every(config.heartbeat_interval, core.dispatcher.ask_again)
        core.tasks.every(2, core.keyring.reload_if_changed)
        core.tasks.every(10, pillar.workers.retire_idle)
        core.tasks.every(10, release_free_memory)
        core.tasks.every(min(60, max(1, config.keep_jobs_seconds / 2)), partial(_prune, core))
        if config.gitfs_remotes:
            core.tasks.every(max(1, config.gitfs_update_interval), files.update_remotes)
        log.info("Saltern %s is listening on %s", __version__, config.interface)
        ready()
        await until_damaged(core.store.db)


def _open_core(config: MasterConfig, stack: contextlib.AsyncExitStack) -> Core:
    stack.enter_context(restarting_if_damaged(store_path(config), "job store"))
    store = MasterStore.of(config)
    store.keep_witness()
    keys = KeyStore(config.pki_dir, store.shared)
    for database in {store.db, keys.db}:
        database.defer = asyncio.get_running_loop().call_soon
        stack.callback(database.close)
    core = Core(config, store, keys)
    if store.shared:
        from saltern.master.cluster.clustered_master import Cluster

        core.company = Cluster(core, store.shared)
    else:
        core.dispatcher.recover()
    core.follow_keys()
    return core


def _bind_door(config: MasterConfig) -> socket.socket:
    """Bound first, so that a port in use stops start-up early, and listening last."""
    door = socket.socket(socket.AF_INET6 if ":" in config.interface else socket.AF_INET)
    door.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        door.bind((config.interface, config.ret_port))
    except OSError as error:
        door.close()
        where = f"{config.interface}:{config.ret_port}"
        raise LinkError(f"Cannot listen on {where} (ret_port): {socket_fault(error)}") from None
    return door


async def _endorse(config: MasterConfig, master_key: bytes) -> Endorsement | None:
    try:
        return await endorse(config.pki_dir, master_key)
    except ConfigError as error:
        log.warning("Minions that come from Salt cannot verify this master: %s", error)
        return None


async def _admit(core: Core, usual: DoorReply, knock: Knock, address: str) -> DoorReply:
    standing, reason = await core.keyring.admit(knock, address, usual.master_key)
    return replace(usual, standing=standing, reason=reason)


async def _grow_older(store: MasterStore) -> None:
    while True:
        await asyncio.sleep(_AGEING_INTERVAL)
        with contextlib.suppress(StoreError):
            store.grow_older(_AGEING_INTERVAL, time.time())


async def _prune(core: Core) -> None:
    if keep := core.config.keep_jobs_seconds:  # 0 keeps them for ever, as in Salt
        while core.store.jobs.prune(time.time() - keep, most=20):
            await core.store.db.committed()

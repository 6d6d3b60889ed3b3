"""Putting a minion together, and running it."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable
from functools import partial

import zmq

from saltern.config import MinionConfig
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import Table, serve_unix
from saltern.errors import CommandError, StoreError
from saltern.logs import Log
from saltern.messages.link import Role
from saltern.minion.agent import Agent, Executor
from saltern.minion.connection import socket_path
from saltern.minion.features import mine
from saltern.minion.features.beacons import supervisor as beacons
from saltern.minion.features.schedules import setup as schedules
from saltern.minion.first_grains import first_sync
from saltern.minion.jobs.executor import ProcessExecutor
from saltern.minion.requests import Caller, requests_table
from saltern.store.ballast import Ballast
from saltern.store.ledger import Ledger
from saltern.store.recovery import restarting_if_damaged, until_damaged

log = Log(__name__)

_AGEING_INTERVAL = 300
_BALLAST_INTERVAL = 60


async def serve(config: MinionConfig, fork_server: ForkServer, ready: Callable[[], None]) -> None:
    path, ballast = os.path.join(config.cachedir, "ledger.db"), Ballast(config.cachedir)
    try:
        ledger = Ledger.open(path, config.outbox_max_bytes)
    except StoreError:
        ballast.drop()
        ledger = Ledger.open(path, config.outbox_max_bytes)
    with restarting_if_damaged(path, "ledger"):
        await _serve(config, fork_server, ready, ledger, ballast)


async def _serve(
    config: MinionConfig,
    fork_server: ForkServer,
    ready: Callable[[], None],
    ledger: Ledger,
    ballast: Ballast,
) -> None:
    executor = ProcessExecutor(config, fork_server)
    executor.remove_stray_files({entry.jid for entry in ledger.unfinished()})
    table = requests_table()
    async with running_agent(
        config, "minion", ledger, executor, socket_path(config), table
    ) as agent:
        if agent.audiences:
            ledger.outbox.readdress(agent.audiences)
        agent.intake.make_room = ballast.drop
        agent.adopt_unfinished()
        ready()
        ballast.take_on()
        await _sync_own_grains(agent)
        await collect_first_grains(agent)
        for feature in (schedules, mine, beacons):
            feature.install(agent, table)
        agent.link()
        agent.tasks.every(_AGEING_INTERVAL, partial(ledger.grow_older, _AGEING_INTERVAL))
        agent.tasks.every(_BALLAST_INTERVAL, ballast.take_on)
        if config.grains_refresh_every:
            refresh = partial(agent.chore, "saltutil.refresh_grains")
            agent.tasks.every(config.grains_refresh_every * 60, refresh)
        await until_damaged(ledger.db)


@contextlib.asynccontextmanager
async def running_agent(
    config: MinionConfig,
    role: Role,
    ledger: Ledger,
    executor: Executor,
    path: str,
    table: Table[Caller],
) -> AsyncIterator[Agent]:
    """An agent that answers on a Unix socket, and is not linked yet."""
    ledger.db.defer = asyncio.get_running_loop().call_soon
    with contextlib.closing(ledger.db), zmq.Context() as context:
        agent = Agent(config, role, context, ledger, executor)
        try:
            async with serve_unix(path, 0o600, table, lambda _: Caller(agent)):
                yield agent
        finally:
            await agent.tasks.close()


async def _sync_own_grains(agent: Agent) -> None:
    if arguments := first_sync(agent.config):
        try:
            await agent.chore("saltutil.sync_grains", **arguments)
        except CommandError as error:
            log.error("%s", error)


async def collect_first_grains(agent: Agent) -> None:
    """Without grains a minion would get the wrong pillar, so it does not link until it has them."""
    while not agent.packed_grains:
        try:
            await agent.chore("saltutil.refresh_grains", refresh_pillar=False)
        except CommandError as error:
            log.error("Cannot link yet: %s", error)
            await asyncio.sleep(30)

"""Putting a minion together, and running it."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Coroutine

import zmq

from saltern.config import MinionConfig
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import Table, serve_unix
from saltern.errors import CommandError, StoreError
from saltern.logs import Log
from saltern.messages.link import Role
from saltern.minion.agent import Agent
from saltern.minion.features import wiring
from saltern.minion.features.restart import Restarter
from saltern.minion.jobs.executor import ProcessExecutor
from saltern.minion.jobs.order import Executor
from saltern.minion.requests import Client, requests_table
from saltern.store.disk_reserve import DiskReserve
from saltern.store.ledger import Ledger
from saltern.store.recovery import restarting_if_damaged, until_damaged

log = Log(__name__)

_AGEING_INTERVAL = 300
_RESERVE_INTERVAL = 60


async def serve(config: MinionConfig, fork_server: ForkServer, ready: Callable[[], None]) -> None:
    path, reserve = os.path.join(config.cachedir, "ledger.db"), DiskReserve(config.cachedir)
    try:
        ledger = Ledger.open(path, config.outbox_max_bytes)
    except StoreError:
        reserve.release()
        ledger = Ledger.open(path, config.outbox_max_bytes)
    with restarting_if_damaged(path, "ledger"):
        await _serve(config, fork_server, ready, ledger, reserve)


async def _serve(
    config: MinionConfig,
    fork_server: ForkServer,
    ready: Callable[[], None],
    ledger: Ledger,
    reserve: DiskReserve,
) -> None:
    executor = ProcessExecutor(config, fork_server)
    executor.remove_stray_files({entry.jid for entry in ledger.unfinished()})
    table = requests_table()
    async with running_agent(
        config, "minion", ledger, executor, config.minion_socket, table
    ) as agent:
        if agent.masters:
            ledger.outbox.readdress(agent.masters.names)
        agent.jobs.intake.make_room = reserve.release
        executor.before_wait, executor.after_wait = agent.jobs.enter_queue, agent.jobs.leave_queue
        agent.extra_slot = executor.queue.extra_slot
        agent.empty_queues = executor.empty_queues
        restarter = Restarter(agent, executor, table)
        agent.jobs.adopt_unfinished()
        ready()
        reserve.allocate()
        await _restore_files(config, agent)
        await agent.grains.sync_local()
        await agent.grains.collect_first()
        wiring.add_schedules(agent, table)
        wiring.add_startup_states(agent)
        wiring.add_mine(agent, table)
        wiring.add_beacons(agent, table)
        wiring.watch_saved_files(agent, table)
        wiring.add_revoking(agent, table)
        wiring.add_engines(agent)
        agent.link()
        agent.start_upkeep(_AGEING_INTERVAL)
        agent.tasks.every(_RESERVE_INTERVAL, reserve.allocate)
        try:
            await _until_one_ends(until_damaged(ledger.db), restarter.until_asked())
        finally:
            with contextlib.suppress(StoreError):  # they then end as interrupted
                for result in executor.empty_queues():
                    agent.jobs.intake.finish(result)


async def _until_one_ends(*waits: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(wait) for wait in waits]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()


async def _restore_files(config: MinionConfig, agent: Agent) -> None:
    """Mend what a crash left half written. A job does it, to keep the code out of the minion."""
    records = os.path.join(config.cachedir, "recovery")
    try:
        if os.path.isdir(records) and os.listdir(records):
            await agent.jobs.run_internal("file.restore_interrupted")
    except (CommandError, OSError) as error:
        log.error("%s", error)


@contextlib.asynccontextmanager
async def running_agent(
    config: MinionConfig,
    role: Role,
    ledger: Ledger,
    executor: Executor,
    path: str,
    table: Table[Client],
) -> AsyncIterator[Agent]:
    """An agent that answers on a Unix socket, and is not linked yet."""
    ledger.db.defer = asyncio.get_running_loop().call_soon
    with contextlib.closing(ledger), zmq.Context() as context:
        agent = Agent(config, role, context, ledger, executor)
        try:
            async with serve_unix(path, 0o600, table, lambda _: Client(agent)):
                yield agent
        finally:
            await agent.tasks.close()

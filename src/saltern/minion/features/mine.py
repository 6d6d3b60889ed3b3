"""Keeping a minion's part of the mine up to date."""

import asyncio
import contextlib
import random
from typing import Any

from msgspec import Raw

from saltern.daemon.requests import Table
from saltern.errors import CommandError, LinkError
from saltern.logs import Log
from saltern.messages.codec import pack
from saltern.messages.mine import ChangeMine
from saltern.minion.agent import Agent
from saltern.minion.features.pillar_key import follow_section
from saltern.minion.requests import Caller

log = Log(__name__)


def install(agent: Agent, table: Table[Caller]) -> None:
    if len(agent.masters) > 1:
        table.add({ChangeMine: _tell_every_master})
    if agent.config.mine_enabled:
        miner = Miner(agent)
        follow_section(agent, "mine_functions", miner.take_pillar)
        agent.on_linked.append(lambda _: miner.wake())


class Miner:
    """Runs `mine.update` at each link, when pillar's functions change, and at intervals."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._from_pillar: Any = ...  # not known yet
        self._due = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def take_pillar(self, functions: Any) -> None:
        if functions != self._from_pillar:
            self._from_pillar = functions
            self.wake()

    def wake(self) -> None:
        self._due.set()
        if self._has_work and (self._task is None or self._task.done()):
            self._task = self._agent.tasks.start(self._work())

    @property
    def _has_work(self) -> bool:
        in_pillar = self._from_pillar is not ... and self._from_pillar
        return bool(self._agent.config.mine_functions or in_pillar)

    async def _work(self) -> None:
        agent = self._agent
        while self._has_work:
            self._due.clear()
            if agent.config.is_masterless or any(m.upstream.is_linked for m in agent.masters):
                try:
                    await agent.chore("mine.update")
                except CommandError as error:
                    log.error("%s", error)
            # A fleet that started together drifts apart.
            pause = agent.config.mine_interval * 60 * random.uniform(0.9, 1)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), pause or None)


async def _tell_every_master(caller: Caller, change: ChangeMine) -> None:
    """The caller waits for its own master only, so that a dead one delays nothing."""
    agent, request = caller.agent, Raw(pack(change))
    for master in agent.masters:
        if master is not caller.master and master.upstream.is_linked:
            agent.tasks.start(master.upstream.call(request))
    try:
        async with asyncio.timeout(agent.config.request_channel_timeout):
            await caller.master.upstream.call(request)
    except TimeoutError:
        raise LinkError("The master did not answer within request_channel_timeout") from None

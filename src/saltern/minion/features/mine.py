"""Keeping a minion's part of the mine up to date."""

import asyncio
import random
from typing import Any

from saltern.config import MinionConfig
from saltern.daemon.running import Tasks
from saltern.errors import CommandError
from saltern.link.waiting import wait_until_set
from saltern.logs import Log
from saltern.minion.jobs.runner import JobRunner
from saltern.minion.masters import Masters

log = Log(__name__)


class MineUpdater:
    """Runs `mine.update` at each link, when pillar's functions change, and at intervals."""

    def __init__(
        self, config: MinionConfig, jobs: JobRunner, masters: Masters, tasks: Tasks
    ) -> None:
        self._config, self._jobs, self._masters, self._tasks = config, jobs, masters, tasks
        self._from_pillar: Any = ...  # not known yet
        self._due = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def take_pillar(self, functions: Any) -> None:
        if functions != self._from_pillar:
            self._from_pillar = functions
            self.update_soon()

    def update_soon(self) -> None:
        self._due.set()
        if self._has_functions and (self._task is None or self._task.done()):
            self._task = self._tasks.start(self._keep_updating())

    @property
    def _has_functions(self) -> bool:
        in_pillar = self._from_pillar is not ... and self._from_pillar
        return bool(self._config.mine_functions or in_pillar)

    async def _keep_updating(self) -> None:
        while self._has_functions:
            self._due.clear()
            if self._config.is_masterless or self._masters.linked:
                try:
                    await self._jobs.run_internal("mine.update")
                except CommandError as error:
                    log.error("%s", error)
            # The jitter keeps minions that started together from updating together.
            pause = self._config.mine_interval * 60 * random.uniform(0.9, 1)
            await wait_until_set(self._due, pause or None)

"""A minion's grains between jobs, and what it does while they are incomplete.

It then still links and runs jobs, so that it can be mended. Its masters are given only complete
grains, and are not asked for pillar, without which no state runs.
"""

import asyncio
import os
from collections.abc import Callable

from saltern.config import MinionConfig
from saltern.daemon.running import Tasks
from saltern.errors import CommandError, PillarError, incomplete_grains
from saltern.grains.last import read_last_grains
from saltern.link.pacing import backoff, clock
from saltern.link.waiting import wait_until_set
from saltern.logs import Log
from saltern.messages.codec import pack
from saltern.messages.link import GrainsChanged
from saltern.messages.local import GrainsFailed, SetGrains
from saltern.minion.faults import Faults
from saltern.minion.jobs.order import Inherited
from saltern.minion.jobs.runner import JobRunner
from saltern.minion.masters import Masters
from saltern.minion.node import GrainsFault

log = Log(__name__)

_FIRST_RETRY, _LONGEST_RETRY = 2.0, 30.0  # seconds


class GrainsKeeper:
    def __init__(
        self,
        config: MinionConfig,
        inherited: Inherited,
        jobs: JobRunner,
        masters: Masters,
        faults: Faults,
        tasks: Tasks,
    ) -> None:
        self._config, self._inherited, self._jobs = config, inherited, jobs
        self._masters, self._faults, self._tasks = masters, faults, tasks
        self.last_complete = b""
        self.are_complete = asyncio.Event()
        self.on_mended: Callable[[], object] = lambda: None
        self.has_report = asyncio.Event()
        self._newest = 0.0  # when the collection that counts began
        self._retrying: asyncio.Task[None] | None = None

    async def sync_local(self) -> None:
        """On a masterless host that has no custom grains yet, copy those of its own tree."""
        config, saltenv = self._config, self._config.saltenv or "base"
        is_offered = any(os.path.isdir(f"{r}/_grains") for r in config.file_roots.get(saltenv, ()))
        is_lacking = not os.path.isdir(f"{config.extension_modules}/grains")
        if config.is_masterless and config.autoload_dynamic_modules and is_offered and is_lacking:
            try:
                await self._jobs.run_internal(
                    "saltutil.sync_grains", saltenv=saltenv, refresh=False
                )
            except CommandError as error:
                log.error("%s", error)

    async def collect_first(self) -> None:
        """Wait for the first report. A device's job goes on after it has reported a hang."""
        self._tasks.start(self._collect())
        await self.has_report.wait()

    async def _collect(self) -> None:
        """The job reports its outcome, unless it cannot even run."""
        began = clock()
        try:
            await self._jobs.run_internal("saltutil.refresh_grains", refresh_pillar=False)
        except CommandError as error:
            self.take_fault(GrainsFailed(str(error), began=began))
        else:  # this is outdated, and so ignored, if the job's own report came
            self.take_fault(GrainsFailed("The job that collects them did not report", began=began))

    def require_complete(self) -> None:
        if fault := self._inherited.grains_fault:
            raise PillarError([incomplete_grains(fault.cause)])

    def take(self, report: SetGrains) -> None:
        if self._is_outdated(report.began):
            return
        was_incomplete, self._inherited.grains_fault = self._inherited.grains_fault, None
        self._inherited.grains = report.grains
        if report.grains != self.last_complete:
            self.last_complete = report.grains
            for master in self._masters:
                master.send(GrainsChanged(report.grains))
        self._faults.set("grains_incomplete", [])
        self._faults.set("grain_failed", report.warnings)
        self.are_complete.set()
        self.has_report.set()
        if was_incomplete:
            log.warning("The grains are complete again")
            self.on_mended()

    def take_fault(self, report: GrainsFailed) -> None:
        if self._is_outdated(report.began):
            return
        self.last_complete = self.last_complete or read_last_grains(self._config).grains
        self._inherited.grains = (
            self.last_complete or report.partial or pack({"id": self._config.id})
        )
        self._inherited.grains_fault = GrainsFault(report.cause, not self.last_complete)
        self._faults.set("grains_incomplete", [incomplete_grains(report.cause)])
        self.are_complete.clear()
        self.has_report.set()
        if self._retrying is None or self._retrying.done():
            self._retrying = self._tasks.start(self._retry())

    def _is_outdated(self, began: float) -> bool:
        """A collection that hung ends after a later one, which may have found it mended."""
        began = began or clock()
        self._newest = max(self._newest, began)
        return began < self._newest

    async def _retry(self) -> None:
        failures = 0
        while not self.are_complete.is_set():
            pause = backoff(failures, _FIRST_RETRY, _LONGEST_RETRY, 1)
            await wait_until_set(self.are_complete, pause)
            if not self.are_complete.is_set():
                await self._collect()
            failures += 1

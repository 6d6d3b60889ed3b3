"""The grains that a minion needs before it links. Without them it would get the wrong pillar."""

import asyncio
import os

from saltern.config import MinionConfig
from saltern.errors import CommandError
from saltern.logs import Log
from saltern.minion.jobs.order import Inherited
from saltern.minion.jobs.runner import JobRunner

log = Log(__name__)

_RETRY_INTERVAL = 30


async def sync_local_grains(config: MinionConfig, jobs: JobRunner) -> None:
    """On a masterless host that has no custom grains yet, copy those of its own tree."""
    saltenv = config.saltenv or "base"
    is_offered = any(os.path.isdir(f"{r}/_grains") for r in config.file_roots.get(saltenv, ()))
    is_lacking = not os.path.isdir(f"{config.extension_modules}/grains")
    if config.is_masterless and config.autoload_dynamic_modules and is_offered and is_lacking:
        try:
            await jobs.run_internal("saltutil.sync_grains", saltenv=saltenv, refresh=False)
        except CommandError as error:
            log.error("%s", error)


async def collect_first_grains(jobs: JobRunner, inherited: Inherited) -> None:
    while not inherited.grains:
        try:
            await jobs.run_internal("saltutil.refresh_grains", refresh_pillar=False)
        except CommandError as error:
            log.error("Cannot link yet: %s", error)
            await asyncio.sleep(_RETRY_INTERVAL)

"""`startup_states`: one state run for each start of the daemon."""

import asyncio
from typing import Any

from saltern.config import MinionConfig
from saltern.errors import ConfigError
from saltern.logs import Log
from saltern.messages.jobs import Job, Result, new_jid
from saltern.minion.jobs.runner import JobRunner
from saltern.minion.masters import Masters
from saltern.schedule.causes import cause_of
from saltern.store.database import Database

log = Log(__name__)


async def run_startup_states(
    config: MinionConfig, jobs: JobRunner, masters: Masters, db: Database, has_grains: asyncio.Event
) -> None:
    """With a master it waits for the link, however long: its key may not be accepted yet."""
    function, args = _what_to_run(config)
    if not config.is_masterless:
        linked = asyncio.Event()
        masters.on_linked.append(lambda _: linked.set())
        await linked.wait()
    await has_grains.wait()
    job = Job(function, args, {"queue": True}, new_jid(), user="startup_states")

    def log_failure(ended: Job, result: Result) -> None:
        if ended.jid == job.jid and not result.ok:
            log.error("startup_states failed as job %s: %s", job.jid, cause_of(result))

    jobs.on_result.append(log_failure)
    jobs.start_own(job)
    await db.committed()


def _what_to_run(config: MinionConfig) -> tuple[str, list[Any]]:
    match config.startup_states:
        case "sls" if config.sls_list:
            return "state.sls", [config.sls_list]
        case "top" if config.top_file:
            return "state.top", [config.top_file]
        case "highstate":
            return "state.highstate", []
    needed = "sls_list" if config.startup_states == "sls" else "top_file"
    raise ConfigError(f"No states ran: 'startup_states: {config.startup_states}' needs '{needed}'")

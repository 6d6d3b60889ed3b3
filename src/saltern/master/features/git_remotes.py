"""Fetching the remotes of gitfs and git pillar in the background, and reporting those that fail."""

import asyncio
import os
import time

from saltern.config import Config
from saltern.errors import ConfigError, TreeError
from saltern.logs import Log, Throttled
from saltern.pillar.sources.git import pillar_repositories
from saltern.tree.repository import Repository, start_fetches
from saltern.tree.sources import gitfs_repositories

log = Log(__name__)

_CHECK_INTERVAL = 5


def git_repositories(config: Config) -> list[Repository]:
    return [*gitfs_repositories(config), *pillar_repositories(config)]


def git_problems(config: Config) -> dict[str, str]:
    """By remote. A fault in the settings is left for the users of the tree to report."""
    try:
        return {copy.name: why for copy in git_repositories(config) if (why := copy.problem())}
    except ConfigError:
        return {}


async def keep_fetching(config: Config) -> None:
    """The fetches end when this does, or when the master dies."""
    lifeline, held = os.pipe()
    interval, failing = config.git_pillar_update_interval, set[str]()
    try:
        for_pillar = pillar_repositories(config) if interval else []  # at 0, each render fetches
        await asyncio.gather(
            _fetch_every(interval, for_pillar, lifeline, failing),
            _fetch_every(config.gitfs_update_interval, _gitfs_or_none(config), lifeline, failing),
        )
    finally:
        os.close(lifeline)
        os.close(held)


def _gitfs_or_none(config: Config) -> list[Repository]:
    try:
        return gitfs_repositories(config)
    except ConfigError as error:
        log.error("%s", error)
        return []


async def _fetch_every(
    interval: float, copies: list[Repository], lifeline: int, failing: set[str]
) -> None:
    interval, throttled_log = max(1, interval), Throttled(log, interval=3600)
    due = time.monotonic() + interval
    while copies:
        await asyncio.sleep(min(due - time.monotonic(), _CHECK_INTERVAL))
        for copy in copies:
            _log_change(copy, failing)
        if time.monotonic() >= due:
            due = time.monotonic() + interval
            try:
                start_fetches(copies, lifeline)
            except TreeError as error:
                throttled_log.error(str(error), "%s", error)


def _log_change(copy: Repository, failing: set[str]) -> None:
    problem = copy.problem()
    if problem and copy.url not in failing:
        failing.add(copy.url)
        fallback = " Its last good commits stay in use." if copy.stored_refs().fetched else ""
        log.error("%s.%s", problem, fallback)
    elif not problem and copy.url in failing:
        failing.remove(copy.url)
        log.warning("The git remote %s can be fetched again", copy.name)

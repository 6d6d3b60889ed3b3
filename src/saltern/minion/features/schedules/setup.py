"""Giving a minion a scheduler when it first has use for one, and running its `startup_states`."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from saltern.daemon.requests import Table
from saltern.messages import schedule as messages
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job
from saltern.minion.agent import Agent
from saltern.minion.masters import Master
from saltern.minion.requests import Caller
from saltern.schedule.book import saved_path

if TYPE_CHECKING:
    from saltern.minion.features.schedules.host import Schedules

_PILLAR_KEYS, _NONE = ("schedule", "whens"), pack(None)


def install(agent: Agent, table: Table[Caller]) -> None:
    @cache
    def schedules() -> "Schedules":
        from saltern.minion.features.schedules.host import Schedules

        return Schedules(agent)

    def take_pillar(_: Master) -> None:
        # Always the same master's, or two that disagree would take turns.
        pillar = next(master.pillar for master in agent.masters if master.pillar)
        found = unpack(pillar.data, dict[Any, Raw])
        keys = messages.PillarSchedules(*(unpack(found.get(key, _NONE)) for key in _PILLAR_KEYS))
        if keys.schedule or schedules.cache_info().currsize:
            schedules().take_pillar(keys, pillar.secrets)

    table.add(
        {
            messages.ListSchedules: lambda *_: schedules().listing(),
            messages.EditSchedules: lambda _, request: schedules().edit(request),
            messages.ReloadSchedules: lambda _, request: schedules().reload(request),
            messages.DescribeSchedule: lambda _, request: schedules().account(request.name),
            messages.RunSchedule: lambda _, request: schedules().run_now(request.name),
        }
    )
    config = agent.config
    if config.is_masterless:
        _follow_own_pillar(agent)
    else:
        agent.on_pillar.append(take_pillar)
    has_had_any = agent.ledger.note("schedule.accounts")
    if config.schedule or has_had_any or os.path.exists(saved_path(config)):
        schedules()
    if config.startup_states:
        from saltern.minion.features.startup_states import run_startup_states

        agent.tasks.start(run_startup_states(agent))


def _follow_own_pillar(agent: Agent) -> None:
    """Only jobs render a masterless pillar, so have one pass it on: now, and after state runs."""

    def look(job: Job | None = None, *_: object) -> None:
        if job is None or job.function.startswith(("state.", "saltutil.refresh_")):
            agent.tasks.start(agent.chore("schedule.reload", strict=False))

    agent.on_result.append(look)
    look()

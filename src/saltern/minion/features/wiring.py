"""Connecting each feature to the parts of a minion that it uses, and to the requests it answers."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from saltern.config.files import ConfigFiles
from saltern.daemon.requests import Table
from saltern.errors import ConfigError
from saltern.messages import schedule
from saltern.messages.beacons import AwaitBeaconTurn, ChangeBeacons, ListBeacons
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job
from saltern.messages.keys import RevokeKey
from saltern.messages.mine import ChangeMine
from saltern.minion.agent import Agent
from saltern.minion.features.beacons.supervisor import BeaconSupervisor
from saltern.minion.features.mine import MineUpdater
from saltern.minion.masters import Master
from saltern.minion.requests import Client, tell_every_master
from saltern.schedule.definitions import saved_path

if TYPE_CHECKING:
    from saltern.minion.features.schedules import Schedules

_REREAD_INTERVAL = 3.0


def add_beacons(agent: Agent, table: Table[Client]) -> None:
    beacons = BeaconSupervisor(
        agent.config.beacons,
        agent.executor,
        agent.masters,
        agent.inherited,
        agent.events,
        agent.tasks,
    )
    table.add(
        {
            ListBeacons: lambda *_: beacons.settings,
            ChangeBeacons: lambda _, request: beacons.change(request),
            AwaitBeaconTurn: lambda _, request: beacons.next_poll(request),
        }
    )
    follow_pillar_key(agent, "beacons", beacons.take_pillar)
    beacons.apply_settings()


def add_engines(agent: Agent) -> None:
    if agent.config.engines:
        from saltern.minion.features.engines import start_engines

        start_engines(agent)


def add_revoking(agent: Agent, table: Table[Client]) -> None:
    if len(agent.masters) > 1:
        table.add({RevokeKey: tell_every_master})


def add_mine(agent: Agent, table: Table[Client]) -> None:
    if len(agent.masters) > 1:
        table.add({ChangeMine: tell_every_master})
    if agent.config.mine_enabled:
        updater = MineUpdater(agent.config, agent.jobs, agent.masters, agent.tasks)
        follow_pillar_key(agent, "mine_functions", updater.take_pillar)
        agent.masters.on_linked.append(lambda _: updater.update_soon())


def add_schedules(agent: Agent, table: Table[Client]) -> None:
    """The scheduler takes memory, so it is imported and started only once it is needed."""
    config, masters = agent.config, agent.masters

    @cache
    def schedules() -> "Schedules":
        from saltern.minion.features.schedules import Schedules

        made = Schedules(config, agent.ledger, agent.jobs, masters, agent.inherited, agent.events)
        agent.tasks.start(made.run())
        return made

    def take_pillar(_: Master) -> None:
        keys = schedule.PillarSchedules(*masters.pillar_values("schedule", "whens"))
        if masters.pillar and (keys.schedule or schedules.cache_info().currsize):
            schedules().take_pillar(keys, masters.pillar)

    def reload(ended: Job | None = None, *_: object) -> None:
        may_have_changed = ended and ended.function.startswith(("state.", "saltutil.refresh_"))
        if ended is None or (may_have_changed and agent.grains.are_complete.is_set()):
            agent.tasks.start(reload_with_grains())

    async def reload_with_grains() -> None:
        await agent.grains.are_complete.wait()
        await agent.jobs.run_internal("schedule.reload", strict=False)

    table.add(
        {
            schedule.ListSchedules: lambda *_: schedules().listing(),
            schedule.EditSchedules: lambda _, request: schedules().edit(request),
            schedule.ReloadSchedules: lambda _, request: schedules().reload(request),
            schedule.DescribeSchedule: lambda _, request: schedules().account(request.name),
            schedule.RunSchedule: lambda _, request: schedules().run_now(request.name),
        }
    )
    if config.is_masterless:  # only a job can render its pillar: run one now, and after state runs
        agent.jobs.on_result.append(reload)
        reload()
    else:
        masters.on_pillar.append(take_pillar)
    has_had_any = agent.ledger.note("schedule.accounts")
    if config.schedule or has_had_any or os.path.exists(saved_path(config)):
        schedules()


def add_startup_states(agent: Agent) -> None:
    if agent.config.startup_states:
        from saltern.minion.features.startup_states import run_startup_states

        db, has_grains = agent.ledger.db, agent.grains.are_complete
        run = run_startup_states(agent.config, agent.jobs, agent.masters, db, has_grains)
        agent.tasks.start(run)


def watch_saved_files(agent: Agent, table: Table[Client]) -> None:
    """Name a broken `_schedule.conf` or `beacons.conf`, and read it once it is mended."""

    def read() -> ConfigFiles:
        return ConfigFiles(agent.config.conf_file, "minion.d/*.conf")

    def report(skipped: dict[str, str]) -> None:
        agent.faults.set("broken_file", [f"A file is ignored: {why}" for why in skipped.values()])

    async def watch(skipped: dict[str, str]) -> None:
        while skipped:
            await asyncio.sleep(_REREAD_INTERVAL)
            with contextlib.suppress(ConfigError):  # another file is being edited
                files = read()
                for path in skipped.keys() - files.skipped.keys():
                    beacons = ChangeBeacons(files.values.get("beacons") or {})
                    is_schedule = path.endswith("_schedule.conf")
                    request = schedule.ReloadSchedules() if is_schedule else beacons
                    table.dispatch(Client(agent), Raw(pack(request)))
                report(skipped := files.skipped)

    with contextlib.suppress(ConfigError):
        report(skipped := read().skipped)
        agent.tasks.start(watch(skipped))


def follow_pillar_key(agent: Agent, key: str, listener: Callable[[Any], object]) -> None:
    """Pass the value of a top-level key, or None, each time that pillar changes."""

    async def render() -> None:
        await agent.grains.are_complete.wait()
        listener(unpack(await agent.jobs.run_internal("pillar.get", key=key, default=None)))

    if agent.config.is_masterless:  # only a job can render its pillar, so it is read once
        agent.tasks.start(render())
    else:
        agent.masters.on_pillar.append(lambda _: listener(*agent.masters.pillar_values(key)))

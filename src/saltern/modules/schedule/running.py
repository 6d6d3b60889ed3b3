"""Looking at schedules and their records, and running or reloading them."""

import time
from datetime import datetime
from random import Random
from typing import Any

import msgspec

from saltern.config import MinionConfig
from saltern.errors import ArgumentError
from saltern.messages.local import RefreshPillar
from saltern.messages.schedule import (
    Account,
    DescribeSchedule,
    Record,
    ReloadSchedules,
    RunSchedule,
    Standing,
)
from saltern.modules.schedule.access import Schedules, own_pillar
from saltern.registry import Context, execution
from saltern.registry.running import run_function
from saltern.schedule.spec import SHARED_KEYS, Schedule, parse_schedules
from saltern.schedule.timetable import Timetable
from saltern.schedule.zones import local_zone

ISO_LAYOUT = "%Y-%m-%dT%H:%M:%S"


@execution("schedule.list", effect="reads", on="minion")
def list_(
    ctx: Context,
    show_all: bool = False,
    show_disabled: bool = True,
    where: str | None = None,
    return_yaml: bool = True,
    offline: bool = False,
) -> Any:
    """List the schedules. In the YAML form, a broken one has a `problem`.

    where: "pillar", or "opts" for all the others. show_all: also names that begin with `__`.

    Example: salt '*' schedule.list
    """
    if where not in (None, "opts", "pillar"):
        raise ArgumentError("'where' must be opts or pillar")
    schedules = Schedules(ctx, offline)
    listing = schedules.listing
    own = listing.config | listing.saved | listing.unsaved
    listed = {
        name: schedules.shown(name)
        for name in schedules.entries
        if (show_all or not name.startswith("__"))
        and (show_disabled or schedules.is_enabled(name))
        and (where is None or name in (listing.pillar if where == "pillar" else own))
    }
    shared = {key: schedules.section[key] for key in SHARED_KEYS if key in schedules.section}
    ctx.secrets.add_named(list(listed.values()))  # as text, the answer has no keys to judge by
    if not return_yaml:
        return shared | listed
    from saltern.dialect.dumping import dump_yaml

    problems = parse_schedules(schedules.section, listing.whens)[1]
    for name, entry in listed.items():
        notes = {"saved": name in listing.saved and name not in listing.unsaved}
        problem = {"problem": problems[name]} if name in problems else {}
        listed[name] = (entry if isinstance(entry, dict) else {}) | notes | problem
    return dump_yaml({"schedule": shared | listed}, default_flow_style=False)


@execution("schedule.is_enabled", effect="reads", on="minion")
def is_enabled(ctx: Context, name: str | None = None) -> Any:
    """Tell whether schedules run here at all or, given a name, show that one ({} if it is absent).

    Example: salt '*' schedule.is_enabled
    """
    schedules = Schedules(ctx)
    if not name:
        return schedules.section.get("enabled", True)
    return schedules.shown(name) if name in schedules.entries else {}


@execution("schedule.show_next_fire_time", effect="reads", on="minion")
def show_next_fire_time(ctx: Context, name: str, time_fmt: str = ISO_LAYOUT) -> dict[str, Any]:
    """Tell when a schedule is next due, in the minion's time zone; None if it never is.

    Example: salt '*' schedule.show_next_fire_time nightly
    """
    schedules = Schedules(ctx)
    try:
        schedules.parsed(name)
    except ArgumentError as error:
        return {"result": False, "comment": str(error)}
    due = _account(ctx, schedules, name).standing.next_due
    return {"result": True, "next_fire_time": _local(due, time_fmt)}


@execution("schedule.job_status", effect="reads", on="minion")
def job_status(ctx: Context, name: str, time_fmt: str = ISO_LAYOUT) -> dict[str, Any]:
    """Show a schedule with what became of its latest due times; {} if it is absent.

    Example: salt '*' schedule.job_status nightly
    """
    schedules = Schedules(ctx)
    if name not in schedules.entries:
        return {}
    account, entry = _account(ctx, schedules, name), schedules.shown(name)
    standing, runs = account.standing, [record.at for record in account.records if record.jid]
    return (
        (entry if isinstance(entry, dict) else {})
        | ({"problem": standing.problem} if standing.problem else {})
        | {
            "_next_fire_time": _local(standing.next_due, time_fmt),
            "_last_run": _local(max(runs, default=None), time_fmt),
            "running": standing.running,
            "failures": standing.failures,
            "records": [_shown(record, time_fmt) for record in account.records],
        }
    )


@execution("schedule.run_job", effect="writes", on="minion")
def run_job(ctx: Context, name: str, force: bool = False) -> dict[str, Any]:
    """Start a schedule's job now; with `force`, even a disabled one.

    With no running minion, it runs within this call.

    Example: salt '*' schedule.run_job nightly
    """
    schedules = Schedules(ctx)
    try:
        schedule = schedules.parsed(name)
    except ArgumentError as error:
        return {"result": False, "comment": str(error)}
    if not (force or schedules.is_enabled(name)):
        return {"result": False, "comment": f"Job {name} is disabled."}
    if not schedules.is_live:
        returned = run_function(ctx, schedule.function, schedule.args, schedule.kwargs)
        ctx.outputter = None
        return {"result": not returned.retcode, "comment": f"Ran {name}.", "return": returned.value}
    if jid := ctx.node.ask(RunSchedule(name)):
        return {"result": True, "comment": f"Scheduling Job {name} on minion.", "jid": jid}
    return {"result": False, "comment": f"Job {name} is already running (maxrunning)."}


@execution("schedule.reload", effect="writes", on="minion")
def reload(ctx: Context, strict: bool = True) -> dict[str, Any]:
    """Read the schedules in pillar and the config files again, and name the broken ones.

    strict=False succeeds even if there are any.

    Example: salt '*' schedule.reload
    """
    schedules = Schedules(ctx)
    if not schedules.is_live:
        problems = parse_schedules(schedules.section, schedules.listing.whens)[1]
        done = "No minion is running. It reads its schedules when it starts."
    else:
        is_masterless = isinstance(ctx.config, MinionConfig) and ctx.config.is_masterless
        if not is_masterless:
            ctx.node.ask(ReloadSchedules())  # the files count even if pillar then fails
            ctx.node.ask(RefreshPillar())
        problems = ctx.node.ask(ReloadSchedules(own_pillar(ctx) if is_masterless else None))
        done = "Reloaded schedule on minion."
    return {"result": not (strict and problems), "comment": [done, *problems.values()]}


def first_due(schedule: Schedule, now: float) -> float | None:
    """When it would first be due if it were added now."""
    timetable = Timetable(local_zone(), Random())
    timetable.load([schedule], now)
    return timetable.next_due(schedule.name)


def _account(ctx: Context, schedules: Schedules, name: str) -> Account:
    if schedules.is_live:
        return msgspec.convert(ctx.node.ask(DescribeSchedule(name)), Account)
    try:
        return Account(Standing(next_due=first_due(schedules.parsed(name), time.time())))
    except ArgumentError as error:
        return Account(Standing(problem=str(error)))


def _shown(record: Record, layout: str) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(record)
    return fields | {key: _local(fields[key], layout) for key in ("at", "last") if key in fields}


def _local(instant: float | None, layout: str) -> str | None:
    return (
        None if instant is None else datetime.fromtimestamp(instant, local_zone()).strftime(layout)
    )

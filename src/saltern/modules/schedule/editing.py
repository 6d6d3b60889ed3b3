"""Adding, changing and removing schedules."""

import time
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.schedule.desk import Desk
from saltern.modules.schedule.running import ISO_LAYOUT, first_due
from saltern.registry import ArgumentGroup, Context, execution
from saltern.schedule.spec import parse_schedule

Reply = dict[str, Any]


class Manner(ArgumentGroup, frozen=True, kw_only=True):
    persist: bool = True
    offline: bool = False
    test: bool = False


@execution("schedule.add", effect="writes", on="minion")
def add(ctx: Context, name: str, *, manner: Manner, **settings: Any) -> Reply:
    """Add a schedule. One whose time cannot be read is refused.

    persist=False keeps it only until the minion stops. offline=True changes only the file.

    Example: salt '*' schedule.add nightly function=state.apply when=02:00am splay=600
    """
    desk = Desk(ctx, manner.offline)
    if name in desk.entries:
        return _refusal(f"Job {name} already exists in schedule.")
    try:
        entry = desk.build(name, settings)
    except ArgumentError as error:
        return _refusal(str(error))
    if manner.test:
        return _reply(f"Job: {name} would be added to schedule.")
    desk.write({name: entry}, manner.persist)
    comment = f"Added job: {name} to schedule. {never_due(desk, name, entry)}"
    return _reply(comment.rstrip(), {name: "added"})


@execution("schedule.modify", effect="writes", on="minion")
def modify(ctx: Context, name: str, *, manner: Manner, **settings: Any) -> Reply:
    """Replace a schedule's settings with these. Only its function carries over.

    Example: salt '*' schedule.modify nightly when=03:00am
    """
    desk = Desk(ctx, manner.offline)
    if name not in desk.entries:
        return _refusal(f"Job {name} does not exist in schedule.")
    old = desk.shown(name)
    function = {"function": old.get("function")} if isinstance(old, dict) else {}
    try:
        entry = desk.build(name, function | settings)
    except ArgumentError as error:
        return _refusal(str(error))
    if desk.is_set(name, entry, manner.persist):
        return _reply(f"Job {name} in correct state")
    changes = {name: {"old": old, "new": entry}}
    if manner.test:
        return _reply(f"Job: {name} would be modified in schedule.", changes)
    desk.write({name: entry}, manner.persist)
    comment = f"Modified job: {name} in schedule. {never_due(desk, name, entry)}"
    return _reply(comment.rstrip(), changes)


@execution("schedule.build_schedule_item", effect="reads", on="minion")
def build_schedule_item(ctx: Context, name: str, *, manner: Manner, **settings: Any) -> Reply:
    """Check a schedule and give it as it would be stored, without adding it.

    Example: salt '*' schedule.build_schedule_item nightly function=state.apply cron='0 2 * * *'
    """
    try:
        return Desk(ctx, manner.offline).build(name, settings)
    except ArgumentError as error:
        return _refusal(str(error))


@execution("schedule.delete", effect="writes", on="minion")
def delete(ctx: Context, name: str, *, manner: Manner) -> Reply:
    """Remove a schedule. A run that is under way goes on.

    Example: salt '*' schedule.delete nightly
    """
    desk = Desk(ctx, manner.offline)
    if name not in desk.entries:
        return _refusal(f"Job {name} does not exist.")
    if manner.test:
        return _reply(f"Job: {name} would be deleted from schedule.")
    warning = desk.remove(name, manner.persist)
    return _reply(f"Deleted Job {name} from schedule.{warning}", {name: "removed"})


@execution("schedule.purge", effect="writes", on="minion")
def purge(ctx: Context, *, manner: Manner) -> Reply:
    """Remove every schedule. With no running minion, that is every saved one.

    Example: salt '*' schedule.purge
    """
    desk = Desk(ctx, manner.offline)
    names = [name for name in desk.entries if desk.is_live or not desk.defined_in(name)]
    if manner.test:
        return _reply([f"Job: {name} would be deleted from schedule." for name in names])
    comments = [f"Deleted job: {n} from schedule.{desk.remove(n, manner.persist)}" for n in names]
    return _reply(comments, dict.fromkeys(names, "removed"))


@execution("schedule.enable_job", effect="writes", on="minion")
def enable_job(ctx: Context, name: str, *, manner: Manner) -> Reply:
    """Let a disabled schedule run again.

    Example: salt '*' schedule.enable_job nightly
    """
    return _switch_job(ctx, name, "enabled", manner)


@execution("schedule.disable_job", effect="writes", on="minion")
def disable_job(ctx: Context, name: str, *, manner: Manner) -> Reply:
    """Stop a schedule from running, and keep it.

    Example: salt '*' schedule.disable_job nightly
    """
    return _switch_job(ctx, name, "disabled", manner)


@execution("schedule.enable", effect="writes", on="minion")
def enable(ctx: Context, *, manner: Manner) -> Reply:
    """Undo `schedule.disable`.

    Example: salt '*' schedule.enable
    """
    return _switch_all(ctx, "enabled", manner)


@execution("schedule.disable", effect="writes", on="minion")
def disable(ctx: Context, *, manner: Manner) -> Reply:
    """Stop all of this minion's schedules from running.

    Example: salt '*' schedule.disable
    """
    return _switch_all(ctx, "disabled", manner)


@execution("schedule.save", effect="writes", on="minion")
def save(ctx: Context, test: bool = False) -> Reply:
    """Write the changes that were made with persist=False to `_schedule.conf`.

    Example: salt '*' schedule.save
    """
    if test:
        return {"comment": "Schedule would be saved.", "result": True}
    from saltern.schedule.book import amended, is_amendment

    desk = Desk(ctx)
    entries = {
        name: amended(desk.listing, name, {}) if is_amendment(entry) else entry
        for name, entry in desk.listing.unsaved.items()
    }
    desk.write(entries, persist=True)
    return {"comment": "Schedule (non-pillar items) saved.", "result": True}


@execution("schedule.skip_job", effect="writes", on="minion")
def skip_job(
    ctx: Context, name: str, current_time: str, time_fmt: str = ISO_LAYOUT, *, manner: Manner
) -> Reply:
    """Skip one due time of a schedule.

    Example: salt '*' schedule.skip_job nightly 2030-01-31T02:00:00
    """
    times = {"skip_explicit": {"time": current_time, "time_fmt": time_fmt}}
    return _add_times(ctx, name, times, manner, "skipped", f"Added Skip Job {name} in schedule.")


@execution("schedule.postpone_job", effect="writes", on="minion")
def postpone_job(
    ctx: Context,
    name: str,
    current_time: str,
    new_time: str,
    time_fmt: str = ISO_LAYOUT,
    *,
    manner: Manner,
) -> Reply:
    """Move one due time of a schedule.

    Example: salt '*' schedule.postpone_job nightly 2030-01-31T02:00:00 2030-01-31T05:00:00
    """
    times = {
        "skip_explicit": {"time": current_time, "time_fmt": time_fmt},
        "run_explicit": {"time": new_time, "time_fmt": time_fmt},
    }
    return _add_times(ctx, name, times, manner, "postponed", f"Postponed Job {name} in schedule.")


def never_due(desk: Desk, name: str, entry: dict[str, Any]) -> str:
    """A warning for a schedule whose times have all passed; "" for any other."""
    schedule = parse_schedule(name, entry, desk.listing.whens)
    is_over = schedule.enabled and first_due(schedule, time.time()) is None
    return "Its time has passed, so it will never run." if is_over else ""


def _switch_job(ctx: Context, name: str, word: str, manner: Manner) -> Reply:
    desk = Desk(ctx, manner.offline)
    if name not in desk.entries:
        return _refusal(f"Job {name} does not exist.")
    if manner.test:
        return _reply(f"Job: {name} would be {word} in schedule.")
    desk.amend(name, {"enabled": word == "enabled"}, manner.persist)
    return _reply(f"{word.title()} Job {name} in schedule.", {name: word})


def _switch_all(ctx: Context, word: str, manner: Manner) -> Reply:
    if manner.test:
        return _reply(f"Schedule would be {word}.")
    Desk(ctx, manner.offline).write({"enabled": word == "enabled"}, manner.persist)
    return _reply(f"{word.title()} schedule on minion.", {"schedule": word})


def _add_times(
    ctx: Context, name: str, times: dict[str, Any], manner: Manner, word: str, comment: str
) -> Reply:
    desk = Desk(ctx, manner.offline)
    try:
        desk.parsed(name)
        entry = desk.entries[name]
        changes = {key: [*_listed(entry.get(key)), added] for key, added in times.items()}
        parse_schedule(name, entry | changes, desk.listing.whens)
    except ArgumentError as error:
        return _refusal(str(error))
    if manner.test:
        return _reply(f"Job: {name} would be {word} in schedule.")
    desk.amend(name, changes, manner.persist)
    return _reply(comment)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _reply(comment: str | list[str], changes: dict[str, Any] | None = None) -> Reply:
    return {"comment": comment, "result": True, "changes": changes or {}}


def _refusal(comment: str) -> Reply:
    return {"comment": comment, "result": False, "changes": {}}

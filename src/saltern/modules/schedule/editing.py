"""Adding, changing and removing schedules."""

import time
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.modules.schedule.access import Schedules
from saltern.modules.schedule.running import ISO_LAYOUT, first_due
from saltern.registry import ArgumentGroup, Context, execution
from saltern.schedule.spec import parse_schedule

Reply = dict[str, Any]


class EditOptions(ArgumentGroup, frozen=True, kw_only=True):
    persist: bool = True
    offline: bool = False
    test: bool = False


@execution("schedule.add", effect="writes", on="minion")
def add(ctx: Context, name: str, *, options: EditOptions, **settings: Any) -> Reply:
    """Add a schedule. One whose time cannot be read is refused.

    persist=False keeps it only until the minion stops. offline=True changes only the file.

    Example: salt '*' schedule.add nightly function=state.apply when=02:00am splay=600
    """
    schedules = Schedules(ctx, options.offline)
    if name in schedules.entries:
        return _refusal(f"Job {name} already exists in schedule.")
    try:
        entry = schedules.build(name, settings)
    except ArgumentError as error:
        return _refusal(str(error))
    if options.test:
        return _reply(f"Job: {name} would be added to schedule.")
    schedules.write({name: entry}, options.persist)
    comment = f"Added job: {name} to schedule. {_never_due(schedules, name, entry)}"
    return _reply(comment.rstrip(), {name: "added"})


@execution("schedule.modify", effect="writes", on="minion")
def modify(ctx: Context, name: str, *, options: EditOptions, **settings: Any) -> Reply:
    """Replace a schedule's settings with these. Only its function carries over.

    Example: salt '*' schedule.modify nightly when=03:00am
    """
    schedules = Schedules(ctx, options.offline)
    if name not in schedules.entries:
        return _refusal(f"Job {name} does not exist in schedule.")
    old = schedules.shown(name)
    function = {"function": old.get("function")} if isinstance(old, dict) else {}
    try:
        entry = schedules.build(name, function | settings)
    except ArgumentError as error:
        return _refusal(str(error))
    if schedules.is_set(name, entry, options.persist):
        return _reply(f"Job {name} in correct state")
    changes = {name: {"old": old, "new": entry}}
    if options.test:
        return _reply(f"Job: {name} would be modified in schedule.", changes)
    schedules.write({name: entry}, options.persist)
    comment = f"Modified job: {name} in schedule. {_never_due(schedules, name, entry)}"
    return _reply(comment.rstrip(), changes)


@execution("schedule.build_schedule_item", effect="reads", on="minion")
def build_schedule_item(ctx: Context, name: str, *, options: EditOptions, **settings: Any) -> Reply:
    """Check a schedule and give it as it would be stored, without adding it.

    Example: salt '*' schedule.build_schedule_item nightly function=state.apply cron='0 2 * * *'
    """
    try:
        return Schedules(ctx, options.offline).build(name, settings)
    except ArgumentError as error:
        return _refusal(str(error))


@execution("schedule.check", effect="reads", on="minion")
def check(ctx: Context, name: str, *, options: EditOptions, **settings: Any) -> Reply:
    """Give a `warning` if these settings are never due, and tell if `name` has `unsaved` changes.

    Example: salt '*' schedule.check once function=test.ping once=2030-01-31T02:00:00
    """
    schedules = Schedules(ctx, options.offline)
    warning = _never_due(schedules, name, schedules.build(name, settings))
    return {"unsaved": name in schedules.listing.unsaved, "warning": warning}


@execution("schedule.delete", effect="writes", on="minion")
def delete(ctx: Context, name: str, *, options: EditOptions) -> Reply:
    """Remove a schedule. A run that is under way goes on.

    Example: salt '*' schedule.delete nightly
    """
    schedules = Schedules(ctx, options.offline)
    if name not in schedules.entries:
        return _refusal(f"Job {name} does not exist.")
    if options.test:
        return _reply(f"Job: {name} would be deleted from schedule.")
    warning = schedules.remove(name, options.persist)
    return _reply(f"Deleted Job {name} from schedule.{warning}", {name: "removed"})


@execution("schedule.purge", effect="writes", on="minion")
def purge(ctx: Context, *, options: EditOptions) -> Reply:
    """Remove every schedule. With no running minion, that is every saved one.

    Example: salt '*' schedule.purge
    """
    schedules = Schedules(ctx, options.offline)
    names = [
        name for name in schedules.entries if schedules.is_live or not schedules.defined_in(name)
    ]
    if options.test:
        return _reply([f"Job: {name} would be deleted from schedule." for name in names])
    comments = [
        f"Deleted job: {n} from schedule.{schedules.remove(n, options.persist)}" for n in names
    ]
    return _reply(comments, dict.fromkeys(names, "removed"))


@execution("schedule.enable_job", effect="writes", on="minion")
def enable_job(ctx: Context, name: str, *, options: EditOptions) -> Reply:
    """Let a disabled schedule run again.

    Example: salt '*' schedule.enable_job nightly
    """
    return _switch_job(ctx, name, "enabled", options)


@execution("schedule.disable_job", effect="writes", on="minion")
def disable_job(ctx: Context, name: str, *, options: EditOptions) -> Reply:
    """Stop a schedule from running, and keep it.

    Example: salt '*' schedule.disable_job nightly
    """
    return _switch_job(ctx, name, "disabled", options)


@execution("schedule.enable", effect="writes", on="minion")
def enable(ctx: Context, *, options: EditOptions) -> Reply:
    """Undo `schedule.disable`.

    Example: salt '*' schedule.enable
    """
    return _switch_all(ctx, "enabled", options)


@execution("schedule.disable", effect="writes", on="minion")
def disable(ctx: Context, *, options: EditOptions) -> Reply:
    """Stop all of this minion's schedules from running.

    Example: salt '*' schedule.disable
    """
    return _switch_all(ctx, "disabled", options)


@execution("schedule.save", effect="writes", on="minion")
def save(ctx: Context, test: bool = False) -> Reply:
    """Write the changes that were made with persist=False to `_schedule.conf`.

    Example: salt '*' schedule.save
    """
    if test:
        return {"comment": "Schedule would be saved.", "result": True}
    from saltern.schedule.definitions import amended, is_amendment

    schedules = Schedules(ctx)
    entries = {
        name: amended(schedules.listing, name, {}) if is_amendment(entry) else entry
        for name, entry in schedules.listing.unsaved.items()
    }
    schedules.write(entries, persist=True)
    return {"comment": "Schedule (non-pillar items) saved.", "result": True}


@execution("schedule.skip_job", effect="writes", on="minion")
def skip_job(
    ctx: Context, name: str, current_time: str, time_fmt: str = ISO_LAYOUT, *, options: EditOptions
) -> Reply:
    """Skip one due time of a schedule.

    Example: salt '*' schedule.skip_job nightly 2030-01-31T02:00:00
    """
    times = {"skip_explicit": {"time": current_time, "time_fmt": time_fmt}}
    return _add_times(ctx, name, times, options, "skipped", f"Added Skip Job {name} in schedule.")


@execution("schedule.postpone_job", effect="writes", on="minion")
def postpone_job(
    ctx: Context,
    name: str,
    current_time: str,
    new_time: str,
    time_fmt: str = ISO_LAYOUT,
    *,
    options: EditOptions,
) -> Reply:
    """Move one due time of a schedule.

    Example: salt '*' schedule.postpone_job nightly 2030-01-31T02:00:00 2030-01-31T05:00:00
    """
    times = {
        "skip_explicit": {"time": current_time, "time_fmt": time_fmt},
        "run_explicit": {"time": new_time, "time_fmt": time_fmt},
    }
    return _add_times(ctx, name, times, options, "postponed", f"Postponed Job {name} in schedule.")


def _never_due(schedules: Schedules, name: str, entry: dict[str, Any]) -> str:
    """A warning for a schedule whose times have all passed; "" for any other."""
    schedule = parse_schedule(name, entry, schedules.listing.whens)
    is_over = schedule.enabled and first_due(schedule, time.time()) is None
    return "Its time has passed, so it will never run." if is_over else ""


def _switch_job(ctx: Context, name: str, word: str, options: EditOptions) -> Reply:
    schedules = Schedules(ctx, options.offline)
    if name not in schedules.entries:
        return _refusal(f"Job {name} does not exist.")
    if options.test:
        return _reply(f"Job: {name} would be {word} in schedule.")
    schedules.amend(name, {"enabled": word == "enabled"}, options.persist)
    return _reply(f"{word.title()} Job {name} in schedule.", {name: word})


def _switch_all(ctx: Context, word: str, options: EditOptions) -> Reply:
    if options.test:
        return _reply(f"Schedule would be {word}.")
    Schedules(ctx, options.offline).write({"enabled": word == "enabled"}, options.persist)
    return _reply(f"{word.title()} schedule on minion.", {"schedule": word})


def _add_times(
    ctx: Context, name: str, times: dict[str, Any], options: EditOptions, word: str, comment: str
) -> Reply:
    schedules = Schedules(ctx, options.offline)
    try:
        schedules.parsed(name)
        entry = schedules.entries[name]
        changes = {key: [*as_list(entry.get(key)), added] for key, added in times.items()}
        parse_schedule(name, entry | changes, schedules.listing.whens)
    except ArgumentError as error:
        return _refusal(str(error))
    if options.test:
        return _reply(f"Job: {name} would be {word} in schedule.")
    schedules.amend(name, changes, options.persist)
    return _reply(comment)


def _reply(comment: str | list[str], changes: dict[str, Any] | None = None) -> Reply:
    return {"comment": comment, "result": True, "changes": changes or {}}


def _refusal(comment: str) -> Reply:
    return {"comment": comment, "result": False, "changes": {}}

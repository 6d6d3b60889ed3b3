"""A minion's schedules."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from saltern.modules.schedule.desk import Desk
from saltern.modules.schedule.editing import never_due
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan


class _Edit(Struct, frozen=True):
    make: Callable[[], str | None]  # may return something to add to the comment
    would: str
    did: str
    changes: dict[str, Any]

    def predict(self) -> Change:
        return Change(self.would, self.changes)

    def apply(self) -> Change:
        return Change(self.did + (self.make() or ""), self.changes)


@state("schedule.present", on="minion")
def present(
    ctx: Context, name: str, persist: bool = True, offline: bool = False, **settings: Any
) -> Plan:
    """Have a schedule with exactly these settings, which are those of `schedule.add`.

    Example:
        nightly:
          schedule.present:
            - function: state.apply
            - when: 02:00am
            - splay: 600
    """
    desk = Desk(ctx, offline)
    entry = desk.build(name, settings)
    if desk.is_set(name, entry, persist):
        return Plan(comment=f"Job {name} in correct state")
    write = partial(desk.write, {name: entry}, persist)
    if name in desk.entries:
        would, did = "would be modified in schedule.", f"Modifying job {name} in schedule"
        change: Any = {"old": desk.shown(name), "new": entry}
    else:
        would, did = "would be added to schedule.", f"Adding new job {name} to schedule"
        change = "added"
    warning = never_due(desk, name, entry)
    step = _Edit(write, f"Job: {name} {would}", did, {name: change})
    return Plan([step], warnings=[warning] if warning else [])


@state("schedule.absent", on="minion")
def absent(
    ctx: Context, name: str, persist: bool = True, offline: bool = False, **ignored: Any
) -> Plan:
    """Have no schedule of this name.

    Example:
        nightly:
          schedule.absent
    """
    desk = Desk(ctx, offline)
    if name not in desk.entries:
        return Plan(comment=f"Job {name} not present in schedule")
    would, did = f"Job: {name} would be deleted from schedule.", f"Removed job {name} from schedule"
    return Plan([_Edit(partial(desk.remove, name, persist), would, did, {name: "removed"})])


@state("schedule.enabled", on="minion")
def enabled(
    ctx: Context, name: str, persist: bool = True, offline: bool = False, **ignored: Any
) -> Plan:
    """Have a schedule enabled, if it exists.

    Example:
        nightly:
          schedule.enabled
    """
    return _switch(Desk(ctx, offline), name, "enabled", persist)


@state("schedule.disabled", on="minion")
def disabled(
    ctx: Context, name: str, persist: bool = True, offline: bool = False, **ignored: Any
) -> Plan:
    """Have a schedule disabled, if it exists.

    Example:
        nightly:
          schedule.disabled
    """
    return _switch(Desk(ctx, offline), name, "disabled", persist)


def _switch(desk: Desk, name: str, word: str, persist: bool) -> Plan:
    if name not in desk.entries:
        return Plan(comment=f"Job {name} not present in schedule")
    if desk.is_enabled(name) == (word == "enabled"):
        return Plan(comment=f"Job {name} is already {word}")
    amend = partial(desk.amend, name, {"enabled": word == "enabled"}, persist)
    would = f"Job: {name} would be {word} in schedule."
    return Plan([_Edit(amend, would, f"{word.title()} job {name} from schedule", {name: word})])

"""A minion's schedules."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.schedule.access import is_enabled
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.schedule.spec import SHARED_KEYS
from saltern.states._sealed import sealed_step


@state("schedule.present", on="minion")
def present(
    ctx: ReadContext, name: str, persist: bool = True, offline: bool = False, **settings: Any
) -> Plan:
    """Have a schedule with exactly these settings, which are those of `schedule.add`.

    Example:
        nightly:
          schedule.present:
            - function: state.apply
            - when: 02:00am
            - splay: 600
    """
    settings.pop("test", None)  # the functions would take it for a dry run
    where = {"offline": True} if offline else {}
    entry = ctx.call("schedule.build_schedule_item", name, **where, **settings)
    if entry.get("result") is False:
        raise StateError(entry["comment"])
    current, expect = _read(ctx, name, offline)
    checked = ctx.call("schedule.check", name, **where, **settings)
    if current == entry and not (persist and checked["unsaved"]):
        return Plan(comment=f"Job {name} in correct state")
    change: dict[str, Any]
    if current is None:
        function, change = "add", {name: "added"}
        would, did = "would be added to schedule.", f"Adding new job {name} to schedule"
    else:
        function, change = "modify", {name: {"old": current, "new": entry}}
        would, did = "would be modified in schedule.", f"Modifying job {name} in schedule"
    op = _edit(function, name, persist, offline).with_secrets(ctx.contents, **settings)
    step = sealed_step(ctx, op, expect, Change(f"Job: {name} {would}", change), Change(did, change))
    return Plan([step], warnings=[checked["warning"]] if checked["warning"] else [])


@state("schedule.absent", on="minion")
def absent(
    ctx: ReadContext, name: str, persist: bool = True, offline: bool = False, **ignored: Any
) -> Plan:
    """Have no schedule of this name.

    Example:
        nightly:
          schedule.absent
    """
    current, expect = _read(ctx, name, offline)
    if current is None:
        return Plan(comment=f"Job {name} not present in schedule")
    predicted = Change(f"Job: {name} would be deleted from schedule.", {name: "removed"})
    op = _edit("delete", name, persist, offline)
    return Plan([Step(op=op, expect=expect, predicted=predicted, done=_removed(name))])


@state("schedule.enabled", on="minion")
def enabled(
    ctx: ReadContext, name: str, persist: bool = True, offline: bool = False, **ignored: Any
) -> Plan:
    """Have a schedule enabled, if it exists.

    Example:
        nightly:
          schedule.enabled
    """
    return _switch(ctx, name, "enabled", persist, offline)


@state("schedule.disabled", on="minion")
def disabled(
    ctx: ReadContext, name: str, persist: bool = True, offline: bool = False, **ignored: Any
) -> Plan:
    """Have a schedule disabled, if it exists.

    Example:
        nightly:
          schedule.disabled
    """
    return _switch(ctx, name, "disabled", persist, offline)


def _switch(ctx: ReadContext, name: str, word: str, persist: bool, offline: bool) -> Plan:
    current, expect = _read(ctx, name, offline)
    if current is None:
        return Plan(comment=f"Job {name} not present in schedule")
    if is_enabled(current) == (word == "enabled"):
        return Plan(comment=f"Job {name} is already {word}")
    step = Step(
        op=_edit("enable_job" if word == "enabled" else "disable_job", name, persist, offline),
        expect=expect,
        predicted=Change(f"Job: {name} would be {word} in schedule.", {name: word}),
        done=Change(f"{word.title()} job {name} from schedule", {name: word}),
    )
    return Plan([step])


def _read(ctx: ReadContext, name: str, offline: bool) -> tuple[Any, Answer]:
    """The schedule of this name or None, and the expectation that no schedule has changed."""
    keywords = {"show_all": True, "return_yaml": False} | ({"offline": True} if offline else {})
    listed = ctx.call("schedule.list", **keywords)
    current = None if name in SHARED_KEYS else listed.get(name)
    return current, Call.of("schedule.list", **keywords).answering(listed)


def _edit(function: str, name: str, persist: bool, offline: bool) -> Call:
    keywords = ({} if persist else {"persist": False}) | ({"offline": True} if offline else {})
    return Call.of(f"schedule.{function}", name, **keywords)


@reporter
def _removed(ctx: ReadContext, reply: Any, name: str) -> Change:
    if not reply["result"]:
        raise StateError(reply["comment"])
    warning = str(reply["comment"]).partition(" from schedule.")[2]  # if it will be back
    return Change(f"Removed job {name} from schedule{warning}", {name: "removed"})

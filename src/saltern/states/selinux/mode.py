"""The mode of SELinux, and its booleans."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.selinux.mode import parse_mode, parse_value
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._readiness import once_ready


@state("selinux.mode")
def mode(ctx: ReadContext, name: Any) -> Plan:
    """Keep SELinux `enforcing`, `permissive` or `disabled`, now and for later boots.

    Only a reboot enables or disables it. Until then `disabled` is permissive, and the others fail.

    Example:
        enforcing: selinux.mode
    """
    wanted = parse_mode(name)
    now, at_boot = ctx.call("selinux.getenforce"), ctx.call("selinux.getconfig")
    if now == wanted and (at_boot or "Disabled") == wanted:
        return Plan(comment=f"SELinux is already in {wanted} mode")
    if at_boot == wanted == "Disabled" and now == "Permissive":
        return Plan(comment="SELinux will be Disabled after a reboot")
    if at_boot == wanted and now == "Disabled":
        raise StateError(_needs_reboot(wanted))
    is_reached = now == wanted or (wanted, now) == ("Disabled", "Permissive")
    changes = {"old": at_boot if is_reached else now, "new": wanted}
    step = Step(
        op=Call.of("selinux.setenforce", wanted),
        expect=Call.of("selinux.getenforce").answering(now),
        predicted=Change(f"SELinux mode is set to be changed to {wanted}", changes),
        done=_mode_set(wanted, changes),
        failed=f"Failed to set SELinux to {wanted} mode",
    )
    return Plan([step])


@reporter
def _mode_set(ctx: ReadContext, now: Any, wanted: str, changes: dict[str, Any]) -> Change:
    if now == wanted:
        return Change(f"SELinux has been set to {wanted} mode", changes)
    if wanted == "Disabled":
        return Change("SELinux will be Disabled after a reboot", changes)
    raise StateError(_needs_reboot(wanted), changes)


def _needs_reboot(wanted: str) -> str:
    return f"SELinux is disabled. It is configured to be {wanted}, which needs a reboot"


@state("selinux.boolean")
def boolean(
    ctx: ReadContext, name: str, value: Any = None, booleans: Any = None, persist: bool = False
) -> Plan:
    """Keep a boolean at `value`; with `persist`, for later boots too.

    `booleans` sets several at once: a mapping, or a list of names and mappings.

    Example:
        httpd_can_network_connect:
          selinux.boolean:
            - value: True
            - persist: True
    """
    given: dict[str, Any] = {}
    for item in as_list(booleans or name):
        given |= item if isinstance(item, dict) else {item: value}
    wanted = {key: parse_value(key, each) for key, each in given.items()}
    fields = ["State", "Default"] if persist else ["State"]

    def plan() -> Plan:
        known = ctx.call("selinux.list_sebool")
        changes = {}
        for key, new in wanted.items():
            if key not in known:
                raise NotReadyError(f"Boolean {key} is not available")
            if set(old := [known[key][field] for field in fields]) != {new}:
                changes[key] = (
                    {"old": old, "new": [new, new]} if persist else {"old": old[0], "new": new}
                )
        if not changes:
            return Plan(comment=_naming("were in the correct state", wanted))
        step = Step(
            op=Call.of("selinux.setsebools", {key: wanted[key] for key in changes}, persist),
            expect=Call.of("selinux.list_sebool").answering(known),
            predicted=Change(_naming("would be changed", changes), changes),
            done=Change(_naming("have been changed", changes), changes),
            failed=f"Failed to set the following booleans: {', '.join(changes)}",
        )
        return Plan([step])

    return once_ready(plan, _naming("would be changed", wanted))


def _naming(what: str, booleans: dict[str, Any]) -> str:
    return f"The following booleans {what}: {', '.join(sorted(booleans))}"

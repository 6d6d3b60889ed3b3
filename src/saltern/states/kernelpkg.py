"""The states of the Linux kernel's packages."""

from typing import Any

from saltern.errors import StateError
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import given


@state("kernelpkg.latest_installed")
def latest_installed(ctx: ReadContext, name: str) -> Plan:
    """Keep the newest kernel installed. It does not reboot.

    Example:
        newest-kernel:
          kernelpkg.latest_installed
    """
    installed, latest = ctx.call("kernelpkg.list_installed"), ctx.call("kernelpkg.latest_available")
    if latest is None:
        raise StateError("No kernel package is installed or available")
    if latest in installed:
        return Plan(comment=f"The latest kernel package is already installed: {latest}")
    step = Step(
        op=Call.of("kernelpkg.upgrade"),
        expect=Call.of("kernelpkg.list_installed").answering(installed),
        predicted=Change(f"The latest kernel package will be installed: {latest}"),
        done=_upgraded(latest),
    )
    return Plan([step])


@reporter
def _upgraded(ctx: ReadContext, result: Any, latest: str) -> Change:
    if latest not in ctx.call("kernelpkg.list_installed"):
        raise StateError(f"Kernel {latest} was not installed", result["upgrades"])
    comment = f"The latest kernel package has been installed, but not activated: {latest}"
    return Change(comment, result["upgrades"])


@state("kernelpkg.latest_active")
def latest_active(ctx: ReadContext, name: str, at_time: str | None = None) -> Plan:
    """Reboot, now or in `at_time` minutes, if a newer kernel is installed than the one that runs.

    Example:
        boot-newest-kernel:
          kernelpkg.latest_active:
            - at_time: 1
    """
    active = ctx.call("kernelpkg.active")
    if not ctx.call("kernelpkg.needs_reboot"):
        return Plan(comment=f"The latest installed kernel package is active: {active}")
    changes = {"kernel": {"old": active, "new": ctx.call("kernelpkg.latest_installed")}}
    step = Step(
        op=Call.of("system.reboot", **given(at_time=at_time)),
        expect=Call.of("kernelpkg.needs_reboot").answering(True),
        predicted=Change("The system will be booted to activate the new kernel", changes),
        done=Change("The system is being booted to activate the new kernel", changes),
    )
    return Plan([step])

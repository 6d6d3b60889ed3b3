"""The states of block devices."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.disk.devices import check_settings, find_mkfs, require_empty, setting_as_fact
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath
from saltern.states._calls import ask, given, set_only
from saltern.states._readiness import once_ready

# The names under which a file system is recognised, where `mkfs` has others too.
_RECOGNISED_AS = {"fat": "vfat", "msdos": "vfat"}


@state("blockdev.formatted")
def formatted(
    ctx: ReadContext,
    name: AbsolutePath,
    fs_type: str = "ext4",
    force: bool = False,
    inode_size: int | None = None,
    lazy_itable_init: int | None = None,
    fat: int | None = None,
) -> Plan:
    """Keep a file system of this type on a device. Other data is overwritten only with `force`.

    The other arguments are those of `disk.format`.

    Example:
        /dev/data/logs:
          blockdev.formatted:
            - fs_type: xfs
    """
    due = f"Changes to {name} will be applied"

    def plan() -> Plan:
        held = ask(ctx, look := Call.of("disk.signatures", name))
        if _RECOGNISED_AS.get(fs_type, fs_type) in held:
            return Plan(comment=f"{name} already formatted with {fs_type}")
        if held and not force:
            require_empty(ctx, [name])
        find_mkfs(fs_type)
        options = given(inode_size=inode_size, lazy_itable_init=lazy_itable_init, fat=fat)
        changes = {"new": fs_type, "old": ", ".join(held)}
        step = Step(
            op=Call.of("disk.format", name, fs_type, **options, **set_only(force=force)),
            expect=look.answering(held),
            predicted=Change(due, changes),
            done=Change(f"{name} has been formatted with {fs_type}", changes),
            failed=f"Failed to format {name}",
        )
        return Plan([step])

    return once_ready(plan, due)


@state("blockdev.tuned")
def tuned(ctx: ReadContext, name: AbsolutePath, **settings: Any) -> Plan:
    """Keep the settings of `disk.tune`, such as `read-ahead` and `read-only`, as given.

    Example:
        /dev/sdb:
          blockdev.tuned:
            - read-ahead: 1024
    """
    check_settings(settings)
    due = f"Changes to {name} will be applied"

    def plan() -> Plan:
        ctx.call("disk.signatures", name)  # an earlier state may have yet to make the device
        facts = ask(ctx, look := Call.of("disk.dump", name))
        if not facts:
            raise StateError(f"Changes to {name} cannot be applied. Not a block device.")
        changes = {}
        for setting, value in settings.items():
            fact, wanted = setting_as_fact(setting, value)
            if facts[fact] != wanted:
                old = str(value) != "True" if fact == "getro" else facts[fact]
                changes[setting] = f"Changed from {old} to {value}"
        if not changes:
            return Plan(comment=f"Block device {name} already in correct state")
        step = Step(
            op=Call.of("disk.tune", name, **settings),
            expect=look.answering(facts),
            predicted=Change(due, changes),
            done=Change(f"Block device {name} successfully modified", changes),
            failed=f"Failed to modify block device {name}",
        )
        return Plan([step])

    return once_ready(plan, due)

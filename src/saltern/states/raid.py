"""The states of software RAID arrays."""

import shlex
from typing import Any

from saltern.errors import StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.disk.devices import require_empty
from saltern.modules.raid import MISSING, create_arguments, find_array
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath, Names
from saltern.states._calls import set_only
from saltern.states._readiness import once_ready

# The others describe a new array, or are `force`, which would start one from stale members.
_ASSEMBLY_OPTIONS = ("homehost", "readonly", "run")


@state("raid.present")
def present(
    ctx: ReadContext, name: AbsolutePath, level: Any, devices: Names, **kwargs: Any
) -> Plan:
    """Keep an array running on these devices, and recorded in `mdadm.conf`.

    If any of them belongs to an array, that is assembled, and the empty ones are added to it.
    Other data is overwritten only with `force`. Further arguments are those of `raid.create`.

    Example:
        /dev/md0:
          raid.present:
            - level: 1
            - devices: [/dev/sdb, /dev/sdc]
    """
    forced = set_only(force=kwargs.get("force"))

    def plan() -> Plan:
        arrays = ctx.call("raid.list")
        array = find_array(arrays, name)
        members, new, missing = _sort_devices(ctx, devices, array)
        if not forced:
            require_empty(ctx, new)
        if array:
            steps = []
        elif members:
            options = {key: kwargs[key] for key in _ASSEMBLY_OPTIONS if key in kwargs}
            call = Call.of("raid.assemble", name, members, **options)
            steps = _start(name, "assembled", call, ["-A", name, *members], arrays)
        elif lacking := [device for device in missing if device != MISSING]:
            raise NotReadyError(f"{lacking[0]} does not exist")
        else:
            call = Call.of("raid.create", name, level, devices, **kwargs)
            words = create_arguments(name, level, devices, **kwargs)
            return Plan(_start(name, "created", call, words, arrays))
        steps += [
            Step(
                op=Call.of("raid.add", name, device, **forced),
                expect=Call.of("raid.examine", device, quiet=True).answering({}),
                predicted=Change(f"New device {device} will be added to {name}."),
                done=Change(f"Added new device {device} to {name}.", {"added": [device]}),
                failed=f"Unable to add {device} to {name}",
            )
            for device in new
        ]
        lacks = f" Missing devices: {missing}" if missing else ""
        return Plan(steps, f"Raid {name} already present.{lacks}")

    return once_ready(plan, f"Raid {name} will be created")


@state("raid.absent")
def absent(ctx: ReadContext, name: AbsolutePath) -> Plan:
    """Destroy an array with its data. One that is in use is refused.

    Example:
        /dev/md0: raid.absent
    """
    arrays = ctx.call("raid.list")
    if not find_array(arrays, name):
        return Plan(comment=f"Raid {name} already absent")
    changes = {"destroyed": name}
    step = Step(
        op=Call.of("raid.destroy", name),
        expect=Call.of("raid.list").answering(arrays),
        predicted=Change(f"Raid {name} is set to be destroyed", changes),
        done=Change(f"Raid {name} has been destroyed", changes),
        failed=f"Raid {name} failed to be destroyed",
    )
    return Plan([step])


def _sort_devices(
    ctx: ReadContext, devices: Names, array: dict[str, str] | None
) -> tuple[list[str], list[str], list[str]]:
    """Those that belong to the array, those that belong to none, and those that are missing."""
    missing = [device for device in devices if device == MISSING or not _exists(ctx, device)]
    uuids = {
        device: ctx.call("raid.examine", device, quiet=True).get("MD_UUID")
        for device in devices
        if device not in missing
    }
    seen = sorted(set(filter(None, uuids.values())))
    if len(seen) > 1:
        raise StateError(f"Devices are a mix of RAID constituents with multiple MD_UUIDs: {seen}.")
    if array and seen and seen != [array["uuid"]]:
        raise StateError(
            f"Devices MD_UUIDs: {seen[0]} differs from present RAID uuid {array['uuid']}."
        )
    return [d for d in uuids if uuids[d]], [d for d in uuids if not uuids[d]], missing


def _exists(ctx: ReadContext, device: str) -> bool:
    try:
        ctx.call("disk.signatures", device)
    except NotReadyError:
        return False
    return True


def _start(name: str, verb: str, call: Call, words: list[str], arrays: Any) -> list[Step]:
    step = Step(
        op=call,
        expect=Call.of("raid.list").answering(arrays),
        predicted=Change(f"Raid will be {verb} with: mdadm {shlex.join(words)}"),
        done=_started(name, verb),
        failed=f"Raid {name} failed to be {verb}",
    )
    return [step, Step(op=Call.of("raid.save_config"), failed="Failed to record the array")]


@reporter
def _started(ctx: ReadContext, said: Any, name: str, verb: str) -> Change:
    if not (array := find_array(ctx.call("raid.list"), name)):
        raise StateError(f"Raid {name} failed to be {verb}: {said}")
    return Change(f"Raid {name} {verb}.", array)

"""The states of LVM's physical volumes, volume groups and logical volumes."""

import math
import re
from fractions import Fraction
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.modules.disk.devices import require_empty
from saltern.modules.lvm.groups import PV_SIGNATURE
from saltern.modules.lvm.volumes import REDUCING_NEEDS_FORCE, volume_path
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath, Names
from saltern.states._calls import ask, same_answer, set_only
from saltern.states._readiness import once_ready

_BYTES = {"s": 512} | {unit: 1024**power for power, unit in enumerate("bkmgtpe")}
_NO_GROUP = ("", "#orphans_lvm2")


@state("lvm.pv_present")
def pv_present(ctx: ReadContext, name: AbsolutePath, force: bool = False, **kwargs: Any) -> Plan:
    """Keep a device a physical volume. Data on it is overwritten only with `force`.

    Further arguments are those of `lvm.pvcreate`.

    Example:
        /dev/sdb: lvm.pv_present
    """
    subject = f"Physical Volume {name}"

    def plan() -> Plan:
        if ask(ctx, look := Call.of("lvm.pvdisplay", name, quiet=True)):
            return Plan(comment=f"{subject} already present")
        if not force:
            require_empty(ctx, [name])
        create = Call.of("lvm.pvcreate", name, **kwargs, **set_only(force=force))
        return _change(subject, "create", create, look, {})

    return once_ready(plan, f"{subject} is set to be created")


@state("lvm.pv_absent")
def pv_absent(ctx: ReadContext, name: AbsolutePath) -> Plan:
    """Keep a device from being a physical volume. One that belongs to a group is refused.

    Example:
        /dev/sdb: lvm.pv_absent
    """
    subject = f"Physical Volume {name}"
    if not (found := ask(ctx, look := Call.of("lvm.pvdisplay", name, quiet=True))):
        return Plan(comment=f"{subject} does not exist")
    return _change(subject, "remove", Call.of("lvm.pvremove", name), look, found)


@state("lvm.vg_present")
def vg_present(
    ctx: ReadContext, name: str, devices: Names = (), force: bool = False, **kwargs: Any
) -> Plan:
    """Keep a volume group, with at least these devices. Data is overwritten only with `force`.

    Further arguments are those of `lvm.vgcreate`.

    Example:
        data:
          lvm.vg_present:
            - devices: [/dev/sdb, /dev/sdc]
    """
    subject, forced = f"Volume Group {name}", set_only(force=force)

    def plan() -> Plan:
        found = ask(ctx, look := Call.of("lvm.vgdisplay", name, quiet=True))
        if not (found or devices):
            raise ArgumentError(f"{subject} does not exist, and no 'devices' are given")
        new = [device for device in devices if not _is_in_group(ctx, device, name)]
        if not force:
            require_empty(ctx, new, allowed=[PV_SIGNATURE])
        if not found:
            create = Call.of("lvm.vgcreate", name, devices, **kwargs, **forced)
            return _change(subject, "create", create, look, found)
        if not new:
            return Plan(comment=f"{subject} already present")
        changes = dict.fromkeys(new, f"added to {name}")
        step = Step(
            op=Call.of("lvm.vgextend", name, ",".join(new), **forced),
            expect=look.answering(found),
            predicted=Change(f"{subject} is set to be extended", changes),
            done=Change(f"Extended {subject}", changes),
            failed=f"Failed to extend {subject}",
        )
        return Plan([step])

    return once_ready(plan, f"{subject} is set to be created")


@state("lvm.vg_absent")
def vg_absent(ctx: ReadContext, name: str, force: bool = False) -> Plan:
    """Remove a volume group. If it has logical volumes, `force` must be set, and they are lost.

    Example:
        data: lvm.vg_absent
    """
    subject = f"Volume Group {name}"
    if not (found := ask(ctx, look := Call.of("lvm.vgdisplay", name, quiet=True))):
        return Plan(comment=f"{subject} already absent")
    # Volumes are looked for only when the step runs, since earlier states may remove them.
    remove = Call.of("lvm.vgremove", name, **set_only(force=force))
    return _change(subject, "remove", remove, look, found)


@state("lvm.lv_present")
def lv_present(
    ctx: ReadContext,
    name: str,
    vgname: str,
    size: Any = None,
    extents: Any = None,
    snapshot: str | None = None,
    force: bool = False,
    resizefs: bool = False,
    **kwargs: Any,
) -> Plan:
    """Keep a logical volume of this `size` (in MiB unless it has a unit), or these `extents`.

    It grows when they do, with its file system if `resizefs` is set, and shrinks only with `force`.
    A share such as `100%FREE` counts only at creation. With `snapshot`, the volume to keep is a
    snapshot of that name of the volume `name`. Further arguments are those of `lvm.lvcreate`.

    Example:
        logs:
          lvm.lv_present:
            - vgname: data
            - size: 10G
            - resizefs: True
    """
    if size and extents:
        raise ArgumentError("Only one of extents or size can be specified.")
    wanted_bytes = _in_bytes(size) if size else None
    name, origin = (snapshot, name) if snapshot else (name, None)
    subject, path = f"Logical Volume {name}", volume_path(vgname, name)
    common = set_only(size=size, extents=extents, force=force)

    def plan() -> Plan:
        if not (found := ask(ctx, look := Call.of("lvm.lvdisplay", path, quiet=True))):
            more = kwargs | set_only(snapshot=origin)
            create = Call.of("lvm.lvcreate", name, vgname, **common, **more)
            return _change(subject, "create", create, look, found)
        (facts,) = found.values()
        # A snapshot reports the size of its origin.
        growth = 0 if origin else _growth(facts, wanted_bytes, extents, kwargs.get("stripes"))
        if not growth:
            return Plan(comment=f"{subject} already present")
        if growth < 0 and not force:
            raise StateError(REDUCING_NEEDS_FORCE)
        resize = Call.of("lvm.lvresize", lvpath=path, **common, **set_only(resizefs=resizefs))
        return _change(subject, "resize", resize, look, found)

    return once_ready(plan, f"{subject} is set to be created")


@state("lvm.lv_absent")
def lv_absent(ctx: ReadContext, name: str, vgname: str) -> Plan:
    """Remove a logical volume with its data. One that is in use is refused.

    Example:
        logs:
          lvm.lv_absent:
            - vgname: data
    """
    subject, look = (
        f"Logical Volume {name}",
        Call.of("lvm.lvdisplay", volume_path(vgname, name), quiet=True),
    )
    if not (found := ask(ctx, look)):
        return Plan(comment=f"{subject} already absent")
    return _change(subject, "remove", Call.of("lvm.lvremove", name, vgname), look, found)


def _change(subject: str, verb: str, call: Call, look: Call, found: Any) -> Plan:
    step = Step(
        op=call,
        expect=(seen := look.answering(found)),
        predicted=Change(f"{subject} is set to be {verb}d"),
        done=_changed(subject, verb, seen),
        failed=f"Failed to {verb} {subject}",
    )
    return Plan([step])


@reporter
def _changed(ctx: ReadContext, answer: Any, subject: str, verb: str, before: Answer) -> Change:
    if same_answer(ctx, before.call) == before:  # Salt's functions return the text of an error
        raise StateError(f"Failed to {verb} {subject}: {answer}")
    return Change(f"{verb.capitalize()}d {subject}", {f"{verb}d": answer})


def _is_in_group(ctx: ReadContext, device: str, vgname: str) -> bool:
    volumes = ctx.call("lvm.pvdisplay", device, quiet=True).values()
    group = next((facts["Volume Group Name"] for facts in volumes), "")
    if group not in (vgname, *_NO_GROUP):
        raise StateError(f"{device} is part of {group}")
    return bool(group == vgname)


def _growth(facts: dict[str, str], size: Fraction | None, extents: Any, stripes: Any) -> int:
    """By how many extents a volume must grow. LVM rounds up to a whole one on each stripe."""
    old = int(facts["Current Logical Extents Associated"])
    if size:
        wanted = size * old / (int(facts["Logical Volume Size"]) * _BYTES["s"])
    elif not extents or "%" in str(extents):
        return 0
    elif str(extents).isdecimal():
        wanted = Fraction(extents)
    else:
        raise ArgumentError(f"Extents {extents} are invalid.")
    unit = int(stripes or 1)
    return math.ceil(wanted / unit) * unit - old


def _in_bytes(size: Any) -> Fraction:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)(?:([kmgtpe])i?b?|([bs]))?", str(size).lower())):
        raise ArgumentError(f"Size {size} is invalid.")
    return Fraction(match[1]) * _BYTES[match[2] or match[3] or "m"]

"""The mount states."""

from typing import Any

from msgspec import structs

from saltern.errors import StateError
from saltern.host.logins import hide_logins
from saltern.modules.mount import entries
from saltern.modules.mount.entries import Entry
from saltern.modules.mount.functions import FSTAB
from saltern.modules.mount.options import IgnoredDifferences
from saltern.modules.mount.provider import native_entry
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath
from saltern.states.mount.fstab import Fstab
from saltern.states.mount.mounting import MountPoint


@state("mount.mounted")
def mounted(
    ctx: ReadContext,
    name: str,
    device: str,
    fstype: str,
    *,
    mkmnt: bool = False,
    opts: Any = "defaults",
    dump: int = 0,
    pass_num: int = 0,
    config: AbsolutePath = FSTAB,
    persist: bool = True,
    mount: bool = True,
    user: str | None = None,
    match_on: Any = "auto",
    bind_mount_copy_active_opts: bool = True,
    ignored: IgnoredDifferences,
) -> Plan:
    """Keep a device mounted at `name` and, unless `persist` is off, in the fstab.

    Other options lead to a remount, and another device to an unmount first; `hidden_opts` and
    `device_name_regex` say which differences do not count. `mkmnt` makes the folder, and with
    `mount` off only the fstab is kept. A bind mount's entry has only the options that are given,
    whatever `bind_mount_copy_active_opts` says.

    Example:
        /srv/data:
          mount.mounted:
            - device: LABEL=data
            - fstype: ext4
            - opts: noatime
            - mkmnt: True
    """
    entry = native_entry(ctx, entries.make_entry(name, device, fstype, opts, dump, pass_num))
    point = MountPoint(ctx, entry.name, user, mkmnt)
    fstab = Fstab(ctx, config) if persist else None
    if not mount:
        steps, comment = point.make_folder(), f"{entry.name} not mounted"
    elif point.found:
        old = entries.counterparts(fstab.entries, entry, match_on) if fstab else []
        steps = point.correct(point.found, entry, old[-1].opts if old else (), ignored)
        comment = "Target was already mounted"
    else:
        steps, comment = [point.mount(entry)], ""
    is_left_mounted = mount and not steps
    if fstab:
        steps += _keep_in_fstab(fstab, entry, match_on)
        comment += ". Entry already exists in the fstab."
    return Plan(steps, comment, needs_mod_watch=is_left_mounted)


def _keep_in_fstab(fstab: Fstab, entry: Entry, match_on: Any) -> list[Step]:
    status = entries.entry_status(entries.counterparts(fstab.entries, entry, match_on), entry)
    subject = entry.device if entry.fstype == "swap" else entry.name
    if status == "present":
        return []
    if status == "new":
        predicted = Change(f"{subject} needs to be written to the fstab.")
        done = Change("Added new entry to the fstab.", {"persist": "new"})
    else:
        predicted = Change(f"The {subject} fstab entry must be updated.")
        done = Change("Updated the entry in the fstab.", {"persist": "update"})
    return [fstab.set_step(entry, match_on, predicted, done)]


@state("mount.unmounted")
def unmounted(
    ctx: ReadContext,
    name: str,
    device: str | None = None,
    config: AbsolutePath = FSTAB,
    persist: bool = False,
    user: str | None = None,
    **others: Any,
) -> Plan:
    """Keep nothing, or not `device`, mounted at `name`. `persist` removes its fstab entry too.

    Example:
        /mnt/old:
          mount.unmounted:
            - persist: True
    """
    path, steps = entries.read_point(name), []
    point = MountPoint(ctx, path, user)
    if point.found and (not device or ctx.call("mount.has_device", path, device)):
        predicted = Change(f"Mount point {name} is mounted but should not be")
        done = Change("Target was successfully unmounted", {"umount": True})
        steps.append(point.unmount_step(predicted, done))
    if not persist:
        return Plan(steps, "Target was already unmounted")
    fstab = Fstab(ctx, config)
    predicted = Change(f"Mount point {name} needs to be purged from {config}")
    done = Change("Removed target from fstab", {"persist": "purged"})
    steps += fstab.remove_steps(entries.entries_at(fstab.entries, path, device), predicted, done)
    return Plan(steps, "Target was already unmounted. fstab entry not found")


@state("mount.swap")
def swap(ctx: ReadContext, name: str, persist: bool = True, config: AbsolutePath = FSTAB) -> Plan:
    """Keep swapping to a device or file and, unless `persist` is off, keep it in the fstab.

    Example:
        /swapfile:
          mount.swap: []
    """
    steps, device = [], ctx.call("mount.device_name", name)
    if _swap_statistics(ctx, name) is None:
        activation = Step(
            op=Call.of("mount.swapon", name),
            expect=Call.of("mount.device_name", name).answering(device),
            predicted=Change(f"Swap {name} is set to be activated"),
            done=_activated(name),
        )
        steps.append(activation)
    if persist:
        fstab, entry = (
            Fstab(ctx, config),
            native_entry(ctx, entries.make_entry("none", name, "swap", "defaults")),
        )
        # An entry that is there may have options, such as a priority, which this state cannot give.
        if not any(old.fstype == "swap" for old in entries.counterparts(fstab.entries, entry)):
            steps += _keep_in_fstab(fstab, entry, "auto")
    return Plan(steps, f"Swap {name} already active")


def _swap_statistics(ctx: ReadContext, name: str) -> Any:
    device = ctx.call("mount.device_name", name)
    return ctx.call("mount.swaps").get(ctx.host.real_path(device)) if device else None


@reporter
def _activated(ctx: ReadContext, _: Any, name: str) -> Change:
    if (statistics := _swap_statistics(ctx, name)) is None:
        raise StateError(f"Swap {name} failed to activate")
    return Change(f"Swap {name} activated", statistics)


@state("mount.fstab_present")
def fstab_present(
    ctx: ReadContext,
    name: str,
    fs_file: str,
    fs_vfstype: str,
    fs_mntops: Any = "defaults",
    fs_freq: int = 0,
    fs_passno: int = 0,
    mount_by: str | None = None,
    config: AbsolutePath = FSTAB,
    mount: bool = True,
    match_on: Any = "auto",
    not_change: bool = False,
) -> Plan:
    """Keep an fstab entry for the device `name`. A new one is mounted, unless `mount` is off.

    `mount_by` writes the device as its uuid, label, partuuid, partlabel or device path.

    Example:
        /dev/sdb1:
          mount.fstab_present:
            - fs_file: /srv/data
            - fs_vfstype: ext4
            - mount_by: uuid
    """
    device, fstab = _device_by(ctx, name, mount_by), Fstab(ctx, config)
    entry = native_entry(
        ctx, entries.make_entry(fs_file, device, fs_vfstype, fs_mntops, fs_freq, fs_passno)
    )
    status = entries.entry_status(entries.counterparts(fstab.entries, entry, match_on), entry)
    if status == "present" or (status == "change" and not_change):
        return Plan(comment=f"{entry.name} entry was already in {config}.")
    verb = "added" if status == "new" else "updated"
    predicted = Change(f"{entry.name} entry will be {verb} in {config}.")
    done = Change(f"{entry.name} entry {verb} in {config}.", {"persist": status})
    steps = [fstab.set_step(entry, match_on, predicted, done)]
    if mount and status == "new" and entry.fstype != "swap":
        point, place = MountPoint(ctx, entry.name, None), f"{hide_logins(name)} on {entry.name}"
        if not point.found:
            step = point.mount_step(
                entry, Change(f"Will mount {place}"), Change(f"Mounted {place}")
            )
            # After a conflict the entry would no longer be new, and so would stay unmounted.
            steps.append(structs.replace(step, expect=None))
    return Plan(steps)


@state("mount.fstab_absent")
def fstab_absent(
    ctx: ReadContext,
    name: str,
    fs_file: str,
    mount_by: str | None = None,
    config: AbsolutePath = FSTAB,
) -> Plan:
    """Keep the entry for the device `name` at `fs_file` out of the fstab. Nothing is unmounted.

    Example:
        /dev/sdb1:
          mount.fstab_absent:
            - fs_file: /srv/data
    """
    fstab = Fstab(ctx, config)
    unwanted = entries.entries_at(fstab.entries, fs_file, None)
    if unwanted:  # only then need the device still exist, to tell its UUID
        unwanted = entries.entries_at(unwanted, fs_file, _device_by(ctx, name, mount_by))
    predicted = Change(f"{fs_file} entry will be removed from {config}.")
    done = Change(f"{fs_file} entry removed from {config}.", {"persist": "removed"})
    steps = fstab.remove_steps(unwanted, predicted, done)
    return Plan(steps, f"{fs_file} entry is already missing in {config}.")


def _device_by(ctx: ReadContext, device: str, mount_by: str | None) -> str:
    if not mount_by:
        return device
    if converted := ctx.call("mount.device_name", device, mount_by):
        return str(converted)
    raise StateError(f"Device {device} cannot be converted to {mount_by}")


@state("mount.mod_watch")
def mod_watch(
    ctx: ReadContext,
    name: str,
    sfun: str = "",
    device: str = "",
    fstype: str = "",
    opts: Any = "defaults",
    user: str | None = None,
    mount: bool = True,
    **others: Any,
) -> Plan:
    """Remount what mount.mounted keeps, when a state that it watches has changed.

    Example:
        /srv/share:
          mount.mounted:
            - device: //files/share
            - fstype: cifs
            - watch:
              - file: /etc/cifs-credentials
    """
    if sfun != "mounted" or not mount:
        return Plan(comment=f"mount.{sfun} has nothing to do on a watch")
    entry = native_entry(ctx, entries.make_entry(name, device, fstype, opts))
    predicted, done = Change(f"{name} would be remounted"), Change(f"{name} remounted")
    return Plan([MountPoint(ctx, entry.name, user).remount_step(entry, predicted, done)])

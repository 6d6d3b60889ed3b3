"""The states of mounts, swap and the fstab."""

import os
from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import StateError
from saltern.modules.file.edits.text import compile_pattern
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.mount import entries, kernel
from saltern.modules.mount import functions as tools
from saltern.modules.mount.entries import Entry
from saltern.modules.mount.functions import FSTAB
from saltern.modules.mount.options import Leniency, stale_options
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states.file.steps import Action, Discovery


@state("mount.mounted")
def mounted(
    ctx: Context,
    name: str,
    device: str,
    fstype: str,
    *,
    mkmnt: bool = False,
    opts: Any = "defaults",
    dump: int = 0,
    pass_num: int = 0,
    config: str = FSTAB,
    persist: bool = True,
    mount: bool = True,
    user: str | None = None,
    match_on: Any = "auto",
    bind_mount_copy_active_opts: bool = True,
    leniency: Leniency,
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
    entry = entries.make_entry(name, device, fstype, opts, dump, pass_num)
    mounting = Mounting(ctx, entry, mkmnt, user)
    fstab = SystemFile(config) if persist else None
    if not mount:
        steps, comment = mounting.folder_only(), f"{entry.name} not mounted"
    elif found := kernel.mount_at(entry.name):
        old = entries.counterparts(fstab.text, entry, match_on) if fstab else []
        former = old[-1].opts if old else ()
        steps, comment = mounting.correct(found, former, leniency), "Target was already mounted"
    else:
        steps, comment = [mounting.fresh()], ""
    if fstab:
        steps += _keep_in_fstab(fstab, entry, match_on)
        comment += ". Entry already exists in the fstab."
    return Plan(steps, comment)


class Mounting(Struct, frozen=True):
    ctx: Context
    entry: Entry
    mkmnt: bool
    user: str | None

    def fresh(self) -> Step:
        point = self.entry.name
        if os.path.exists(point):
            prediction = f"{point} would be mounted"
        elif self.mkmnt:
            prediction = f"{point} would be created and mounted"
        else:
            prediction = f"{point} does not exist and would not be created"
        done = Change("Target was successfully mounted", {"mount": True})
        return Action(Change(prediction), done, self._mount)

    def folder_only(self) -> list[Step]:
        point = self.entry.name
        if not self.mkmnt or os.path.exists(point):
            return []
        predicted = Change(f"{point} would be created, but not mounted")
        done = Change(f"{point} was created, not mounted")
        return [Action(predicted, done, lambda: tools.make_mount_point(point, self.user))]

    def correct(
        self, found: kernel.Mount, former: tuple[str, ...], leniency: Leniency
    ) -> list[Step]:
        entry = self.entry
        patterns = [compile_pattern(str(each)) for each in as_list(leniency.device_name_regex)]
        is_excused = any(pattern.match(found.device) for pattern in patterns)
        if not is_excused and not kernel.holds_device(found, entry):
            reason = f"devices don't match. Wanted: {entry.device}, current: {found.device}"
            predicted = Change(f"An umount would have been forced because {reason}")
            done = Change("", {"umount": f"Forced unmount because {reason}"})
            return [Action(predicted, done, self._unmount), self.fresh()]
        if not (stale := stale_options(entry, found, former, leniency)):
            return []
        reason = f"because options ({','.join(stale)}) changed"
        predicted = Change(f"Remount would be forced {reason}")
        if entry.fstype.startswith(("nfs", "cvfs", "fuse")):  # a remount changes little of these
            done = Change("", {"umount": f"Forced unmount and mount {reason}"})
            again = Action(Change(), Change("Target was remounted"), self._mount)
            return [Action(predicted, done, self._unmount), again]
        done = Change("Target was remounted", {"umount": f"Forced remount {reason}"})
        return [Action(predicted, done, self.remount)]

    def remount(self) -> None:
        entry = self.entry
        tools.remount(
            self.ctx, entry.name, entry.device, False, entry.fstype, entry.opts, self.user
        )

    def _mount(self) -> None:
        entry = self.entry
        if not self.mkmnt and not os.path.exists(entry.name):
            raise StateError("Mount directory is not present")
        tools.mount(
            self.ctx, entry.name, entry.device, self.mkmnt, entry.fstype, entry.opts, self.user
        )
        if not kernel.mount_at(entry.name):  # with `nofail`, mount succeeds without the device
            raise StateError(f"mount succeeded, but nothing is mounted at {entry.name}")

    def _unmount(self) -> None:
        tools.umount(self.ctx, self.entry.name, user=self.user)


def _keep_in_fstab(fstab: SystemFile, entry: Entry, match_on: Any) -> list[Step]:
    text, status = entries.with_entry(fstab.text, entry, match_on)
    subject = entry.device if entry.fstype == "swap" else entry.name
    if status == "present":
        return []
    if status == "new":
        predicted = Change(f"{subject} needs to be written to the fstab.")
        done = Change("Added new entry to the fstab.", {"persist": "new"})
    else:
        predicted = Change(f"The {subject} fstab entry must be updated.")
        done = Change("Updated the entry in the fstab.", {"persist": "update"})
    return [Action(predicted, done, lambda: fstab.update(text))]


@state("mount.unmounted")
def unmounted(
    ctx: Context,
    name: str,
    device: str | None = None,
    config: str = FSTAB,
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
    point, steps = entries.read_point(name), []
    if (found := kernel.mount_at(point)) and tools.is_device(found, point, device):
        predicted = Change(f"Mount point {name} is mounted but should not be")
        done = Change("Target was successfully unmounted", {"umount": True})
        steps.append(Action(predicted, done, lambda: tools.umount(ctx, point, user=user)))
    if not persist:
        return Plan(steps, "Target was already unmounted")
    fstab = SystemFile(config)
    if (text := entries.without_entries(fstab.text, point, device)) != fstab.text:
        predicted = Change(f"Mount point {name} needs to be purged from {config}")
        done = Change("Removed target from fstab", {"persist": "purged"})
        steps.append(Action(predicted, done, lambda: fstab.update(text)))
    return Plan(steps, "Target was already unmounted. fstab entry not found")


@state("mount.swap")
def swap(ctx: Context, name: str, persist: bool = True, config: str = FSTAB) -> Plan:
    """Keep swapping to a device or file and, unless `persist` is off, keep it in the fstab.

    Example:
        /swapfile:
          mount.swap: []
    """

    def activate() -> Change:
        return Change(f"Swap {name} activated", tools.swapon(ctx, name)["stats"])

    steps: list[Step] = []
    if not tools.swap_in_use(name):
        steps.append(Discovery(Change(f"Swap {name} is set to be activated"), activate))
    if persist:
        fstab, entry = SystemFile(config), entries.make_entry("none", name, "swap", "defaults")
        # An entry that is there may have options, such as a priority, which this state cannot give.
        if not any(old.fstype == "swap" for old in entries.counterparts(fstab.text, entry)):
            steps += _keep_in_fstab(fstab, entry, "auto")
    return Plan(steps, f"Swap {name} already active")


@state("mount.fstab_present")
def fstab_present(
    ctx: Context,
    name: str,
    fs_file: str,
    fs_vfstype: str,
    fs_mntops: Any = "defaults",
    fs_freq: int = 0,
    fs_passno: int = 0,
    mount_by: str | None = None,
    config: str = FSTAB,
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
    device, fstab = kernel.device_by(name, mount_by), SystemFile(config)
    entry = entries.make_entry(fs_file, device, fs_vfstype, fs_mntops, fs_freq, fs_passno)
    text, status = entries.with_entry(fstab.text, entry, match_on)
    if status == "present" or (status == "change" and not_change):
        return Plan(comment=f"{entry.name} entry was already in {config}.")
    verb = "added" if status == "new" else "updated"
    predicted = Change(f"{entry.name} entry will be {verb} in {config}.")
    done = Change(f"{entry.name} entry {verb} in {config}.", {"persist": status})
    steps = [Action(predicted, done, lambda: fstab.update(text))]
    if mount and status == "new" and entry.fstype != "swap" and not kernel.mount_at(entry.name):
        place = f"{name} on {entry.name}"
        work = Mounting(ctx, entry, mkmnt=False, user=None).fresh().apply
        steps.append(Action(Change(f"Will mount {place}"), Change(f"Mounted {place}"), work))
    return Plan(steps)


@state("mount.fstab_absent")
def fstab_absent(
    ctx: Context, name: str, fs_file: str, mount_by: str | None = None, config: str = FSTAB
) -> Plan:
    """Keep the entry for the device `name` at `fs_file` out of the fstab. Nothing is unmounted.

    Example:
        /dev/sdb1:
          mount.fstab_absent:
            - fs_file: /srv/data
    """
    fstab = SystemFile(config)
    text = entries.without_entries(fstab.text, fs_file, None)
    if text != fstab.text:  # only then need the device still exist, to tell its UUID
        text = entries.without_entries(fstab.text, fs_file, kernel.device_by(name, mount_by))
    if text == fstab.text:
        return Plan(comment=f"{fs_file} entry is already missing in {config}.")
    predicted = Change(f"{fs_file} entry will be removed from {config}.")
    done = Change(f"{fs_file} entry removed from {config}.", {"persist": "removed"})
    return Plan([Action(predicted, done, lambda: fstab.update(text))])


@state("mount.mod_watch")
def mod_watch(
    ctx: Context,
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
    mounting = Mounting(ctx, entries.make_entry(name, device, fstype, opts), False, user)
    predicted, done = Change(f"{name} would be remounted"), Change(f"{name} remounted")
    return Plan([Action(predicted, done, mounting.remount)])

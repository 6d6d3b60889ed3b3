"""The mount functions."""

import os
from typing import Any

from msgspec import convert, structs

from saltern.errors import CommandError
from saltern.host.accounts import uid_of
from saltern.host.files import make_folders
from saltern.host.inputs import one_word
from saltern.host.providers import is_freebsd
from saltern.host.tools import run_tool
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.mount import entries, freebsd, kernel, provider
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import AbsolutePath

FSTAB = "/etc/fstab"


@execution("mount.active", effect="reads")
def active(ctx: Context, extended: bool = False) -> dict[str, dict[str, Any]]:
    """Describe what is mounted, by mount point. `extended` adds the kernel's other columns.

    Example: salt '*' mount.active
    """
    described = {}
    for point, found in provider.active_mounts(ctx).items():
        shared = [each for each in found.superopts if each not in ("rw", *found.opts)]
        brief = {"device": found.device, "fstype": found.fstype, "opts": found.opts + shared}
        facts = structs.asdict(found) if extended else brief
        described[entries.escape(point)] = facts | {"alt_device": found.device}
    return described


def find_mount(ctx: ReadContext, mounts: dict[str, Any], point: str) -> kernel.Mount | None:
    """Look in an extended answer of `mount.active`."""
    keys = (entries.escape(path) for path in (point, ctx.host.real_path(point)))
    return next((convert(mounts[key], kernel.Mount) for key in keys if key in mounts), None)


@execution("mount.is_mounted", effect="reads")
def is_mounted(ctx: Context, name: str) -> bool:
    """Tell whether something is mounted at a path.

    Example: salt '*' mount.is_mounted /srv
    """
    return provider.mount_at(ctx, entries.read_point(name)) is not None


@execution("mount.get_mount_from_path", effect="reads")
def get_mount_from_path(ctx: Context, path: AbsolutePath) -> str:
    """Name the mount point of the file system that holds a path.

    Example: salt '*' mount.get_mount_from_path /var/log/syslog
    """
    mounts, point = provider.active_mounts(ctx), os.path.realpath(path)
    while point not in mounts and point != "/":
        point = os.path.dirname(point)
    return point


@execution("mount.get_device_from_path", effect="reads")
def get_device_from_path(ctx: Context, path: AbsolutePath) -> str | None:
    """Name the device of the file system that holds a path.

    Example: salt '*' mount.get_device_from_path /var/log/syslog
    """
    found = provider.mount_at(ctx, get_mount_from_path(ctx, path))
    return found.device if found else None


@execution("mount.mount", effect="writes", unsupported=("util",))
def mount(
    ctx: Context,
    name: str,
    device: Any = False,
    mkmnt: bool = False,
    fstype: str = "",
    opts: Any = "defaults",
    user: str | None = None,
) -> bool:
    """Mount a device or, without one, what the fstab has for `name`. `mkmnt` makes the folder.

    Example: salt '*' mount.mount /mnt/backup /dev/sdb1 mkmnt=True opts=ro
    """
    point = entries.read_point(name)
    if is_freebsd(ctx.grains):
        opts = list(freebsd.native_options(entries.read_options(opts), fstype))
    arguments, env = mount_arguments(point, device, fstype, opts)
    if mkmnt:
        _make_mount_point(point, user)
    run_tool("mount", *arguments, env=env, runas=user)
    return True


def mount_arguments(
    point: str, device: Any, fstype: str, opts: Any
) -> tuple[list[str], dict[str, str]]:
    """The arguments and environment for mount(8). A share's password goes in the second."""
    if not device:
        return ["--", point], {}
    options, env = [], {}
    for option in entries.read_options(opts):
        key, _, value = option.partition("=")
        if fstype in ("cifs", "smb3") and key in ("password", "pass"):
            env["PASSWD"] = value.replace(",,", ",")
        else:
            options.append(option)
    kind = ["-t", one_word(fstype, "file system type")] if fstype else []
    joined = ",".join(options) or "defaults"
    return ["-o", joined, *kind, "--", entries.read_device(device), point], env


def _make_mount_point(point: str, user: str | None) -> None:
    if not os.path.exists(point):
        make_folders(os.path.dirname(point))
        make_folders(point, uid=uid_of(user) if user else None)


@execution("mount.remount", effect="writes")
def remount(
    ctx: Context,
    name: str,
    device: str,
    mkmnt: bool = False,
    fstype: str = "",
    opts: Any = "defaults",
    user: str | None = None,
) -> bool:
    """Give a mount new options; if it is not mounted, mount it.

    Example: salt '*' mount.remount /mnt/backup /dev/sdb1 opts=rw
    """
    options = [each for each in entries.read_options(opts) if each != "remount"]
    if is_mounted(ctx, name):
        options = ["remount", *("bind" if each == "rbind" else each for each in options)]
    return mount(ctx, name, device, mkmnt, fstype, options, user)


@execution("mount.umount", effect="writes", unsupported=("util",))
def umount(
    ctx: Context, name: str, device: str | None = None, user: str | None = None, lazy: bool = False
) -> bool:
    """Unmount what is at a path; with `device`, only if it is that. `lazy` detaches a busy one.

    Example: salt '*' mount.umount /mnt/backup
    """
    point = entries.read_point(name)
    found = provider.mount_at(ctx, point)
    if found is None or (device and not _has_device(found, point, device)):
        raise CommandError(f"{name} does not have {device or 'anything'} mounted")
    if lazy and is_freebsd(ctx.grains):
        raise CommandError("FreeBSD cannot unmount lazily")
    run_tool("umount", *(["-l"] if lazy else []), "--", point, runas=user)
    return True


@execution("mount.has_device", effect="reads")
def has_device(
    ctx: Context, name: str, device: str, fstype: str = "", bind: bool | None = None
) -> bool:
    """Tell whether what is mounted at a path is `device`, under any of its names.

    With `bind`, which is the default for a folder, `device` is the source of a bind mount.

    Example: salt '*' mount.has_device /srv/data LABEL=data
    """
    point = entries.read_point(name)
    found = find_mount(ctx, ctx.call_internal("mount.active", extended=True), point)
    return found is not None and _has_device(found, point, device, fstype, bind)


def _has_device(
    found: kernel.Mount, point: str, device: str, fstype: str = "", bind: bool | None = None
) -> bool:
    opts = "bind" if bind or (bind is None and os.path.isdir(device)) else "defaults"
    return kernel.holds_device(
        found, entries.make_entry(point, device, fstype or found.fstype, opts)
    )


@execution("mount.device_name", effect="reads")
def device_name(ctx: Context, device: str, mount_by: str = "device") -> str | None:
    """Name a device by its device path, uuid, label, partuuid or partlabel; None if it has none.

    Example: salt '*' mount.device_name /dev/sdb1 uuid
    """
    return kernel.device_by(entries.read_device(device), mount_by)


@execution("mount.fstab", effect="reads")
def fstab(ctx: Context, config: str = FSTAB) -> dict[str, dict[str, Any]]:
    """Give the fstab as data, by mount point. One that recurs gets a "_" each time.

    Example: salt '*' mount.fstab
    """
    described: dict[str, dict[str, Any]] = {}
    for entry in entries.parse_fstab(SystemFile(config).text):
        key = entries.escape(entry.name)
        while key in described:
            key += "_"
        described[key] = {
            "device": entries.escape(entry.device),
            "fstype": entry.fstype,
            "opts": list(entry.opts),
            "dump": entry.dump,
            "pass": entry.pass_num,
        }
    return described


@execution("mount.set_fstab", effect="writes")
def set_fstab(
    ctx: Context,
    name: str,
    device: str,
    fstype: str,
    opts: Any = "defaults",
    dump: int = 0,
    pass_num: int = 0,
    config: str = FSTAB,
    test: bool = False,
    match_on: Any = "auto",
    not_change: bool = False,
) -> str:
    """Add or change an entry of the fstab. The answer is "new", "change" or "present".

    `match_on` names the fields by which an old entry is known; `not_change` leaves one as it is.

    Example: salt '*' mount.set_fstab /mnt/backup /dev/sdb1 ext4
    """
    entry = provider.native_entry(
        ctx, entries.make_entry(name, device, fstype, opts, dump, pass_num)
    )
    with SystemFile.locked(ctx, config) as file:
        text, status = entries.with_entry(file.text, entry, match_on)
        if not_change and status == "change":
            return "present"
        if not test:
            file.store(ctx, text)
    return status


@execution("mount.rm_fstab", effect="writes")
def rm_fstab(ctx: Context, name: str, device: str | None, config: str = FSTAB) -> bool:
    """Remove the fstab's entries for a mount point and device.

    Example: salt '*' mount.rm_fstab /mnt/backup /dev/sdb1
    """
    with SystemFile.locked(ctx, config) as file:
        file.store(ctx, entries.without_entries(file.text, name, device))
    return True


@execution("mount.swaps", effect="reads")
def swaps(ctx: Context) -> dict[str, dict[str, str]]:
    """Describe the swap that is in use, by device.

    Example: salt '*' mount.swaps
    """
    return provider.active_swaps(ctx)


def _swap_in_use(ctx: Context, name: str) -> dict[str, str] | None:
    device = kernel.find_device(entries.read_device(name))
    return provider.active_swaps(ctx).get(os.path.realpath(device)) if device else None


@execution("mount.swapon", effect="writes")
def swapon(ctx: Context, name: str, priority: int | None = None) -> dict[str, Any]:
    """Start to swap to a device or file.

    Example: salt '*' mount.swapon /swapfile
    """
    if is_new := not _swap_in_use(ctx, name):
        options = [] if priority is None else ["-p", priority]
        run_tool("swapon", *options, "--", entries.read_device(name))
    return {"stats": _swap_in_use(ctx, name) or {}, "new": is_new}


@execution("mount.swapoff", effect="writes")
def swapoff(ctx: Context, name: str) -> bool | None:
    """Stop swapping to a device or file; None if it was not in use.

    Example: salt '*' mount.swapoff /swapfile
    """
    if not _swap_in_use(ctx, name):
        return None
    run_tool("swapoff", "--", entries.read_device(name))
    return True

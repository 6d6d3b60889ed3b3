"""`salt.utils.fsutils`."""

import os
import shlex
import stat
from collections.abc import Mapping
from typing import Any

from saltern.compat.adapters.exceptions import CommandExecutionError


def verify_run(out: Mapping[str, Any], cmd: str | None = None) -> None:
    """Raise if a result of `cmd.run_all` is a failure that says why."""
    if out.get("retcode") and out.get("stderr"):
        raise CommandExecutionError(out["stderr"])


def is_device(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISBLK(os.stat(path).st_mode)


def get_mounts(fs_type: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """Where each device is mounted."""
    import psutil

    mounts: dict[str, list[dict[str, Any]]] = {}
    for each in psutil.disk_partitions(all=True):
        if fs_type in (None, each.fstype):
            found = {"mount_point": each.mountpoint, "options": each.opts.split(",")}
            mounts.setdefault(each.device, []).append(found)
    return mounts


def blkid_output(out: str, fs_type: str | None = None) -> dict[str, dict[str, Any]]:
    """The devices in the output of `blkid -o export`. With `fs_type`, also their mounts."""
    devices: dict[str, dict[str, Any]] = {}
    for block in filter(str.strip, out.split("\n\n")):
        pairs = (word.partition("=") for word in shlex.split(block))
        device = {key.lower(): value for key, _, value in pairs}
        if "type" in device and fs_type in (None, device["type"]):
            devices[device.pop("devname")] = device
    for name, mounts in get_mounts(fs_type).items() if fs_type else ():
        if name in devices:
            devices[name]["mounts"] = mounts
    return devices

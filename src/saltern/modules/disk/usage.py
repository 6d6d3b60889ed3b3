"""How full file systems are, and of which type."""

import os
from contextlib import suppress
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.host.process import run
from saltern.host.readiness import find_tool
from saltern.registry import Context, execution


@execution("disk.usage", effect="reads")
def usage(ctx: Context, args: str = "") -> dict[str, dict[str, str]]:
    """Give the use of each mounted file system in KiB, as `df` counts it.

    `args` may hold `a`, to include file systems without a size, and `l`, for local ones alone.

    Example: salt '*' disk.usage
    """
    return {path: space_of(device, size) for path, (device, size) in _mounted(args).items()}


@execution("disk.inodeusage", effect="reads")
def inodeusage(ctx: Context, args: str = "") -> dict[str, dict[str, str]]:
    """Do as `disk.usage`, for inodes.

    Example: salt '*' disk.inodeusage
    """
    return {
        path: {
            "inodes": str(size.f_files),
            "used": str(size.f_files - size.f_ffree),
            "free": str(size.f_ffree),
            "use": _share(size.f_files - size.f_ffree, size.f_ffree),
            "filesystem": device,
        }
        for path, (device, size) in _mounted(args).items()
    }


@execution("disk.percent", effect="reads")
def percent(ctx: Context, args: str = "") -> dict[str, str] | str:
    """Tell how full each file system is, or the one that is mounted at `args`.

    Example: salt '*' disk.percent /var
    """
    shares = {path: space["capacity"] for path, space in usage(ctx).items()}
    return shares.get(args, {}) if args else shares


@execution("disk.blkid", effect="reads")
def blkid(
    ctx: Context, device: str | None = None, token: str | None = None
) -> dict[str, dict[str, str]]:
    """Give the UUID, label and type of each block device, of one, or of those that have `token`.

    Example: salt '*' disk.blkid token=TYPE=ext4
    """
    chosen = [operand(device, "device")] if device else [f"--match-token={token}"] if token else []
    finished = run([find_tool("blkid"), *chosen])
    if finished.retcode not in (0, 2):  # 2: nothing was found
        raise CommandError(f"blkid failed: {finished.stderr.strip()}")
    import shlex

    lines = (line.partition(": ") for line in finished.stdout.splitlines())
    return {
        name: dict(word.partition("=")[::2] for word in shlex.split(tags))
        for name, _, tags in lines
    }


@execution("disk.fstype", effect="reads")
def fstype(ctx: Context, device: str) -> str:
    """Give the type of the file system on a device; "" if it has none.

    Example: salt '*' disk.fstype /dev/sda1
    """
    import psutil

    for mount in psutil.disk_partitions(all=True):
        if os.path.realpath(device) in (mount.device, os.path.realpath(mount.device)):
            return mount.fstype
    return next((tags.get("TYPE", "") for tags in blkid(ctx, device).values()), "")


@execution("disk.get_fstype_from_path", effect="reads")
def get_fstype_from_path(ctx: Context, path: str) -> str:
    """Give the type of the file system that holds `path`.

    Example: salt '*' disk.get_fstype_from_path /var/log
    """
    import psutil

    types = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    path = os.path.realpath(path, strict=True)
    while path not in types and path != "/":
        path = os.path.dirname(path)
    return types.get(path, "")


def space_of(device: str, size: os.statvfs_result) -> dict[str, str]:
    used = size.f_blocks - size.f_bfree
    blocks = {"1K-blocks": size.f_blocks, "used": used, "available": size.f_bavail}
    kibibytes = {name: str(-(-count * size.f_frsize // 1024)) for name, count in blocks.items()}
    return {"filesystem": device, **kibibytes, "capacity": _share(used, size.f_bavail)}


def _share(used: int, available: int) -> str:
    """Rounded up, and not counting the space that is reserved for root."""
    return f"{-(-100 * used // (used + available))}%" if used + available else "-"


def _mounted(flags: str) -> dict[str, tuple[str, os.statvfs_result]]:
    import psutil

    if unknown := set(flags) - set("alkPv"):
        raise ArgumentError(f"Saltern does not support the flag '{min(unknown)}'; use 'a' or 'l'")
    found: dict[str, Any] = {}
    for mount in psutil.disk_partitions(all=True):
        is_remote = ":" in mount.device or mount.device.startswith("//")
        # To look at an automounter's folder is to mount it.
        if mount.fstype == "autofs" or (is_remote and "l" in flags):
            continue
        with suppress(OSError):
            size = os.statvfs(mount.mountpoint)
            if size.f_blocks or "a" in flags:
                found[mount.mountpoint] = (mount.device or "none", size)
    return found

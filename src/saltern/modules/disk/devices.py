"""Formatting, wiping and tuning block devices."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word, operand
from saltern.host.readiness import NotReadyError, find_tool
from saltern.host.tools import run_tool
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Names

_FACTS = "ro sz ss pbsz iomin ioopt alignoff maxsect size size64 ra fra"
_READ_AHEAD = {"read-ahead": "ra", "filesystem-read-ahead": "fra"}


@execution("disk.signatures", effect="reads")
def signatures(ctx: ReadContext, device: str) -> list[str]:
    """List what a device holds: file systems, partition tables, and parts of LVM, RAID or LUKS.

    Example: salt '*' disk.signatures /dev/sdb
    """
    said = run_tool(find_tool("wipefs"), "--parsable", operand(device, "device"), check=False)
    if said.retcode and "No such file" in said.stderr:
        raise NotReadyError(f"{device} does not exist")
    if said.retcode:
        raise CommandError(f"Cannot tell what {device} holds: {said.stderr.strip()}")
    lines = (line for line in said.stdout.splitlines() if not line.startswith("#"))
    return sorted({line.rpartition(",")[2] for line in lines})


def require_empty(ctx: ReadContext, devices: Iterable[str], allowed: Collection[str] = ()) -> None:
    """Refuse to go on if any of the devices holds data."""
    for device in devices:
        if held := [kind for kind in signatures(ctx, device) if kind not in allowed]:
            raise CommandError(
                f"{device} holds data ({', '.join(held)}). To overwrite it, set force=True"
            )


@execution("disk.format", effect="writes")
def format_(
    ctx: Context,
    device: str,
    fs_type: str = "ext4",
    inode_size: int | None = None,
    lazy_itable_init: int | None = None,
    fat: int | None = None,
    force: bool = False,
) -> bool:
    """Make a file system. A device that holds any data is refused unless `force` is set.

    `inode_size` is for ext and XFS; on ext, 1024 or more means bytes per inode. `lazy_itable_init`
    is for ext, and `fat` (12, 16 or 32) for FAT.

    Example: salt 'db1' disk.format /dev/sdb1 xfs
    """
    mkfs = find_mkfs(fs_type)
    options: list[object] = []
    if fs_type.startswith("ext"):
        options.append("-F")  # old versions ask before they use a whole disk
        if inode_size:
            options += ["-I" if int(inode_size) < 1024 else "-i", inode_size]
        if lazy_itable_init is not None:
            options += ["-E", f"lazy_itable_init={int(lazy_itable_init)}"]
    elif fs_type == "xfs" and inode_size:
        options += ["-i", f"size={inode_size}"]
    elif fs_type.endswith("fat") and fat:
        options += ["-F", fat]
    if force:
        wipe(ctx, device)
    else:
        require_empty(ctx, [device])
    run_tool(mkfs, *options, device)
    return True


def find_mkfs(fs_type: str) -> str:
    return find_tool(f"mkfs.{one_word(fs_type, 'fs_type', '/')}")


@execution("disk.wipe", effect="writes")
def wipe(ctx: Context, device: str) -> bool:
    """Erase the signatures of all that a device holds. One that is in use is refused.

    Example: salt 'db1' disk.wipe /dev/sdb1
    """
    run_tool("wipefs", "--all", operand(device, "device"))
    return True


@execution("disk.resize2fs", effect="writes")
def resize2fs(ctx: Context, device: str) -> bool:
    """Grow an ext file system to the size of its device.

    Example: salt '*' disk.resize2fs /dev/sda1
    """
    run_tool("resize2fs", operand(device, "device"))
    return True


@execution("disk.dump", effect="reads")
def dump(ctx: ReadContext, device: str, args: Names = ()) -> dict[str, str]:
    """Give what `blockdev` knows of a device, or only the facts in `args`, such as `getra`.

    Example: salt '*' disk.dump /dev/sda
    """
    known = [f"get{fact}" for fact in _FACTS.split()]
    if unknown := set(args) - set(known):
        raise ArgumentError(f"'{min(unknown)}' is not one of {', '.join(known)}")
    facts = args or known
    said = run_tool("blockdev", *(f"--{fact}" for fact in facts), operand(device, "device"))
    return dict(zip(facts, said.stdout.split(), strict=True))


@execution("disk.tune", effect="writes")
def tune(ctx: Context, device: str, **settings: Any) -> dict[str, str]:
    """Set `read-ahead` or `filesystem-read-ahead` (in sectors), `read-only` or `read-write`.

    They last until the next boot.

    Example: salt '*' disk.tune /dev/sda read-ahead=1024
    """
    wanted = dict(setting_as_fact(*setting) for setting in settings.items())
    options = []
    for fact, value in wanted.items():
        if fact == "getro":
            options.append("--setro" if value == "1" else "--setrw")
        else:
            options += [f"--set{fact.removeprefix('get')}", value]
    if options:
        check_settings(settings)
        run_tool("blockdev", *options, operand(device, "device"))
    return dump(ctx, device, list(wanted))


def check_settings(settings: Mapping[str, Any]) -> None:
    if len(facts := {setting_as_fact(*setting) for setting in settings.items()}) > len(dict(facts)):
        raise ArgumentError("'read-only' and 'read-write' contradict each other")


def setting_as_fact(name: str, value: Any) -> tuple[str, str]:
    """What `disk.dump` shows once a setting of `disk.tune` holds."""
    if name in _READ_AHEAD and str(value).isdecimal():
        return f"get{_READ_AHEAD[name]}", str(value)
    if name in ("read-only", "read-write") and str(value) in ("True", "False"):
        return "getro", str(int((str(value) == "True") == (name == "read-only")))
    raise ArgumentError(f"Invalid keyword arguments: {name}={value}")

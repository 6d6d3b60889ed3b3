"""What Linux has mounted, and which devices it swaps to."""

import os
import stat

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.files import look_at
from saltern.host.tools import run_tool
from saltern.modules.mount.entries import Entry, split_options, unescape

_TAGS = ("UUID=", "LABEL=", "PARTUUID=", "PARTLABEL=")
# For these the device is only a word, and to replace one would lose what it holds.
_DEVICELESS = ("tmpfs", "ramfs", "proc", "sysfs", "devtmpfs", "devpts", "cgroup2", "hugetlbfs")


class Mount(Struct, frozen=True):
    """Every field has a default, as a user's `mount.active` may not give them all."""

    mountid: str = ""
    parentid: str = ""
    major: str = ""
    minor: str = ""
    root: str = ""
    opts: list[str] = []  # of this mount point
    fstype: str = ""
    device: str = ""
    superopts: list[str] = []  # of the file system, wherever it is mounted


def parse_mountinfo(text: str) -> dict[str, Mount]:
    """By mount point. Of several in one place, the last hides the others."""
    mounts = {}
    for line in filter(None, text.split("\n")):
        own, _, shared = line.partition(" - ")
        mountid, parentid, number, root, point, opts = map(unescape, own.split(" ")[:6])
        fstype, device, superopts = map(unescape, shared.split(" ", 2))
        major, minor = number.split(":")
        place = (mountid, parentid, major, minor, root)
        mounts[point] = Mount(*place, opts.split(","), fstype, device, [*split_options(superopts)])
    return mounts


def parse_swaps(text: str) -> dict[str, dict[str, str]]:
    rows = (line.split() for line in text.splitlines()[1:])
    columns = ("type", "size", "used", "priority")
    return {unescape(row[0]): dict(zip(columns, row[1:], strict=False)) for row in rows}


def active_mounts() -> dict[str, Mount]:
    return parse_mountinfo(_read("/proc/self/mountinfo"))


def active_swaps() -> dict[str, dict[str, str]]:
    return parse_swaps(_read("/proc/swaps")) if os.path.exists("/proc/swaps") else {}


def find_device(device: str) -> str | None:
    """Follow a UUID, a label or a link to the device; None if nothing has that UUID or label."""
    if device.upper().startswith(_TAGS):
        tag, _, value = device.partition("=")
        query = ("-l", "-o", "device", "-t", f"{tag.upper()}={value}")
        if not (device := run_tool("blkid", *query, check=False).stdout.strip()):
            return None
    return os.path.realpath(device) if device.startswith("/dev/") else device


def device_by(device: str, mount_by: str) -> str | None:
    """Name a device by its "device" path, "uuid", "label", "partuuid" or "partlabel"."""
    tag = mount_by.upper()
    if device.startswith(f"{tag}="):
        return device
    path = find_device(device)
    if path and tag == "DEVICE":
        return device if device.startswith("/") else path
    if path and f"{tag}=" in _TAGS:
        query = ("-o", "value", "-s", tag, "--", path)
        if value := run_tool("blkid", *query, check=False).stdout.strip():
            return f"{tag}={value}"
    return None


def holds_device(found: Mount, wanted: Entry) -> bool:
    """Whether what is mounted is the device that is wanted, under any of its names."""
    if wanted.is_bind:
        if not os.path.exists(wanted.device):
            raise CommandError(f"{wanted.device} does not exist")
        return os.path.samefile(wanted.device, wanted.name)
    if wanted.fstype in _DEVICELESS:
        return found.fstype == wanted.fstype
    program, mark, rest = wanted.device.partition("#")  # FUSE's old "sshfs#host:/path"
    device = find_device(rest if mark and program.isalnum() else wanted.device)
    if device is None:  # or a mistyped name would unmount the right device
        raise CommandError(f"Unable to find the device {wanted.device}")
    if device.rstrip("/") == found.device.rstrip("/") or device == find_device(found.device):
        return True
    number = f"{found.major}:{found.minor}"
    node = look_at(device) if device.startswith("/") and not device.startswith("//") else None
    if node and stat.S_ISBLK(node.st_mode):
        return number == f"{os.major(node.st_rdev)}:{os.minor(node.st_rdev)}"
    backing = f"/sys/dev/block/{number}/loop/backing_file"
    return os.path.exists(backing) and _read(backing).strip() == os.path.realpath(device)


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        return file.read()

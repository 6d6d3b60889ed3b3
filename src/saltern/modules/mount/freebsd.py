"""What FreeBSD has mounted, and how its options differ from those of Linux."""

from collections.abc import Sequence

from saltern.host.tools import run_tool
from saltern.modules.mount.entries import parse_fstab
from saltern.modules.mount.kernel import Mount

# Every line of its fstab must have one of these.
_KINDS = {"rw", "rq", "ro", "sw", "xx"}


def active_mounts() -> dict[str, Mount]:
    return {
        entry.name: Mount(opts=list(entry.opts), fstype=entry.fstype, device=entry.device)
        for entry in parse_fstab(run_tool("mount", "-p").stdout)
    }


def active_swaps() -> dict[str, dict[str, str]]:
    rows = (line.split() for line in run_tool("swapinfo", "-k").stdout.splitlines())
    return {
        row[0]: {"type": "partition", "size": row[1], "used": row[2], "priority": "0"}
        for row in rows
        if row and row[0].startswith("/")
    }


def native_options(opts: Sequence[str], fstype: str) -> tuple[str, ...]:
    """It has no `defaults`, and says `update` for `remount`."""
    own = ["update" if each == "remount" else each for each in opts if each != "defaults"]
    return tuple(own if _KINDS.intersection(own) else ["sw" if fstype == "swap" else "rw", *own])

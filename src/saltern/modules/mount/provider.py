"""Choosing between the ways of Linux and of FreeBSD."""

import os

from msgspec.structs import replace

from saltern.host.providers import is_freebsd
from saltern.modules.mount import freebsd, kernel
from saltern.modules.mount.entries import Entry
from saltern.registry import ReadContext


def active_mounts(ctx: ReadContext) -> dict[str, kernel.Mount]:
    return freebsd.active_mounts() if is_freebsd(ctx.grains) else kernel.active_mounts()


def mount_at(ctx: ReadContext, point: str) -> kernel.Mount | None:
    mounts = active_mounts(ctx)
    return mounts.get(point) or mounts.get(os.path.realpath(point))


def active_swaps(ctx: ReadContext) -> dict[str, dict[str, str]]:
    return freebsd.active_swaps() if is_freebsd(ctx.grains) else kernel.active_swaps()


def native_entry(ctx: ReadContext, entry: Entry) -> Entry:
    """The entry as this system's fstab must have it."""
    if is_freebsd(ctx.grains):
        return replace(entry, opts=freebsd.native_options(entry.opts, entry.fstype))
    return entry

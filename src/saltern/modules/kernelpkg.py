"""The Linux kernel's packages on Debian, Red Hat and their relatives.

A kernel is named by its release, as `uname -r` prints it.
"""

import re
from collections.abc import Iterable
from functools import cmp_to_key
from typing import Any

from saltern.errors import CommandError
from saltern.registry import Context, ReadContext, execution

_DEBIAN_NUMBER = r"\d[^-]*(?:-\d[^-]*)?"  # 6.1.0-17, or 6.12.38+deb13


@execution("kernelpkg.active", effect="reads")
def active(ctx: ReadContext) -> str:
    """Name the kernel that runs.

    Example: salt '*' kernelpkg.active
    """
    release = str(ctx.grains["kernelrelease"])
    return release if _is_debian(ctx) else release.removesuffix(f".{ctx.grains['cpuarch']}")


@execution("kernelpkg.list_installed", effect="reads")
def list_installed(ctx: ReadContext) -> list[str]:
    """List the installed kernels of the running one's flavour, oldest first.

    Example: salt '*' kernelpkg.list_installed
    """
    installed = ctx.call("pkg.list_pkgs", versions_as_list=True)
    if not _is_debian(ctx):
        return _ordered(ctx, installed.get(_main_package(ctx), ()))
    pattern = rf"linux-image-({_DEBIAN_NUMBER}-{re.escape(_flavour(ctx))})"
    return _ordered(ctx, (found[1] for name in installed if (found := re.fullmatch(pattern, name))))


@execution("kernelpkg.latest_installed", effect="reads")
def latest_installed(ctx: ReadContext) -> str | None:
    """Name the newest installed kernel; None if there is none, as in a container.

    Example: salt '*' kernelpkg.latest_installed
    """
    return next(reversed(list_installed(ctx)), None)


@execution("kernelpkg.latest_available", effect="reads")
def latest_available(ctx: ReadContext) -> str | None:
    """Name the newest kernel that is installed or can be.

    Example: salt '*' kernelpkg.latest_available
    """
    package = _main_package(ctx)
    offered = ctx.call("pkg.latest_version", package)
    if offered and _is_debian(ctx):  # the version of a metapackage does not tell the release
        from saltern.modules.pkg.tools import run_unattended

        record = run_unattended(["apt-cache", "show", f"{package}={offered}"]).stdout
        image = re.search(r"(?m)^Depends:.*\blinux-image-(\d[^\s,]+)", record)
        offered = image[1] if image else ""
    return next(reversed(_ordered(ctx, filter(None, [offered, *list_installed(ctx)]))), None)


@execution("kernelpkg.upgrade_available", effect="reads")
def upgrade_available(ctx: ReadContext) -> bool:
    """Tell whether the repositories have a newer kernel than any that is installed.

    Example: salt '*' kernelpkg.upgrade_available
    """
    return latest_available(ctx) != latest_installed(ctx)


@execution("kernelpkg.needs_reboot", effect="reads")
def needs_reboot(ctx: ReadContext) -> bool:
    """Tell whether a newer kernel is installed than the one that runs.

    Example: salt '*' kernelpkg.needs_reboot
    """
    latest = latest_installed(ctx)
    return latest is not None and ctx.call("pkg.version_cmp", active(ctx), latest) < 0


@execution("kernelpkg.upgrade", effect="writes")
def upgrade(ctx: Context, reboot: bool = False, at_time: str | None = None) -> dict[str, Any]:
    """Install the newest kernel. `reboot` then starts it if need be: now, or in `at_time` minutes.

    Example: salt '*' kernelpkg.upgrade reboot=True at_time=1
    """
    upgrades = ctx.call_internal("pkg.install", _main_package(ctx), refresh=True)
    is_required = needs_reboot(ctx)
    result = {
        "upgrades": upgrades,
        "active": active(ctx),
        "latest_installed": latest_installed(ctx),
        "reboot_requested": reboot,
        "reboot_required": is_required,
    }
    if reboot and is_required:
        ctx.call_internal("system.reboot", at_time=at_time)
    return result


@execution("kernelpkg.remove", effect="writes")
def remove(ctx: Context, release: str) -> dict[str, list[str]]:
    """Remove a kernel, unless it is the one that runs.

    Example: salt '*' kernelpkg.remove 6.1.0-17-amd64
    """
    if release not in list_installed(ctx):
        raise CommandError(f"Kernel release '{release}' is not installed")
    if release == active(ctx):
        raise CommandError("Active kernel cannot be removed")
    if _is_debian(ctx):
        ctx.call_internal("pkg.purge", package := f"linux-image-{release}")
        return {"removed": [package]}
    # From RHEL 8 on, `kernel` is empty and `kernel-core` has the files.
    main = _main_package(ctx)
    ctx.call_internal("pkg.remove", pkgs=[{main: release}, {f"{main}-core": release}])
    return {"removed": [f"{main}-{release}"]}


@execution("kernelpkg.cleanup", effect="writes")
def cleanup(ctx: Context, keep_latest: bool = True) -> dict[str, list[str]]:
    """Remove every kernel but the one that runs and, with `keep_latest`, the newest.

    Example: salt '*' kernelpkg.cleanup
    """
    installed = list_installed(ctx)
    kept = {active(ctx), *(installed[-1:] if keep_latest else ())}
    if installed and kept.isdisjoint(installed):
        raise CommandError("The running kernel is not installed, so none would be left to boot")
    removed = (remove(ctx, release)["removed"] for release in installed if release not in kept)
    return {"removed": [package for packages in removed for package in packages]}


def _is_debian(ctx: ReadContext) -> bool:
    family = ctx.grains.get("os_family")
    if family not in ("Debian", "RedHat"):
        raise CommandError(f"kernelpkg needs the os_family Debian or RedHat, not {family!r}")
    return bool(family == "Debian")


def _flavour(ctx: ReadContext) -> str:
    """Such as `generic` or `cloud-amd64`."""
    return re.sub(rf"^{_DEBIAN_NUMBER}-", "", active(ctx))


def _main_package(ctx: ReadContext) -> str:
    if _is_debian(ctx):
        return f"linux-image-{_flavour(ctx)}"
    return "kernel-uek" if "uek" in active(ctx) else "kernel"


def _ordered(ctx: ReadContext, releases: Iterable[str]) -> list[str]:
    def compare(one: str, other: str) -> int:
        return int(ctx.call("pkg.version_cmp", one, other))

    return sorted(releases, key=cmp_to_key(compare))

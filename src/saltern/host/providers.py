"""Choosing among the implementations of a subject, such as `pkg`, by Salt's names for them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from saltern.errors import CommandError

T = TypeVar("T")

_PACKAGES_BY_FAMILY = {
    "Debian": "aptpkg",
    "RedHat": "yumpkg",
    "Suse": "zypperpkg",
    "Arch": "pacmanpkg",
    "Alpine": "apkpkg",
    "FreeBSD": "pkgng",
}
_SERVICES_BY_FAMILY = {  # where the init system is not systemd
    "Debian": "debian_service",
    "RedHat": "rh_service",
    "Suse": "rh_service",
    "Alpine": "openrc",
    "Gentoo": "openrc",
}
# Each subject's provider on Linux, and on FreeBSD.
_BY_KERNEL = {
    "user": ("useradd", "pw_user"),
    "group": ("groupadd", "pw_group"),
    "shadow": ("linux_shadow", "bsd_shadow"),
    "sysctl": ("linux_sysctl", "freebsd_sysctl"),
    "kmod": ("kmod", "freebsdkmod"),
    "mount": ("mount", "mount"),
    "timezone": ("timezone", "timezone"),
    "locale": ("localemod", "localemod"),
}


def providers_for(grains: Mapping[str, Any]) -> dict[str, str | None]:
    """Each subject's provider on a platform with these grains; None where there is none.

    It does not look at this host. On the platform itself, the installed tools can decide otherwise.
    """
    family, freebsd = str(grains.get("os_family", "")), is_freebsd(grains)
    is_known = freebsd or family in _PACKAGES_BY_FAMILY or grains.get("kernel") == "Linux"
    packages = _PACKAGES_BY_FAMILY.get("FreeBSD" if freebsd else family)
    found = {subject: names[freebsd] if is_known else None for subject, names in _BY_KERNEL.items()}
    if family == "Alpine":
        found["user"] = "busybox"  # which groups and passwords follow
    services = _service_provider(grains) if is_known else None
    return {"pkg": packages, "pkgrepo": packages, "service": services, **found}


def is_freebsd(grains: Mapping[str, Any]) -> bool:
    return "FreeBSD" in (grains.get("kernel"), grains.get("os_family"))


def _service_provider(grains: Mapping[str, Any]) -> str | None:
    family, init = str(grains.get("os_family", "")), grains.get("init", "unknown")
    if is_freebsd(grains):
        return "freebsdservice"
    if init in ("openrc", "openrc-init"):
        return "openrc"
    usually_systemd = family in ("Debian", "RedHat", "Suse", "Arch")
    if init == "systemd" or (init == "unknown" and usually_systemd):
        return "systemd"
    return _SERVICES_BY_FAMILY.get(family)


def choose_provider(
    subject: str,
    configured: Mapping[str, str],
    known: Mapping[str, T],
    detect: Callable[[], str],
    looked_for: str = "",
) -> T:
    """The one that the config's `providers` names, or else the one that `detect` names."""
    name = configured.get(subject) or detect()
    if name in known:
        return known[name]
    cause = f"There is no provider '{name}' for {subject}."
    if not name:
        search = f": looked for {looked_for}" if looked_for else ""
        cause = f"This system has no provider for {subject}{search}."
    raise CommandError(f"{cause} 'providers' in the config may name one of: {', '.join(known)}")

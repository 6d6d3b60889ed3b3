"""The host's time zone, and whether its hardware clock keeps UTC.

The zone is read from and written to /etc/localtime, which systemd watches. That also works where
timedatectl is installed but has nothing to talk to, as in a container.
"""

import os

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.providers import is_freebsd
from saltern.host.tools import run_tool, systemd_is_running
from saltern.modules.file.edits.settings import with_setting
from saltern.modules.file.systemfile import SystemFile
from saltern.ops import Link, Remove, WriteFile
from saltern.registry import Context, execution

_ZONES = "/usr/share/zoneinfo/"
_LOCALTIME = "/etc/localtime"
_DEBIAN_NAME = "/etc/timezone"
_OLD_RHEL_NAME = "/etc/sysconfig/clock"
_ADJTIME = "/etc/adjtime"
_FREEBSD_NAME = "/var/db/zoneinfo"
_FREEBSD_LOCAL_CLOCK = "/etc/wall_cmos_clock"  # it only has to exist


def zone_file(timezone: str) -> str:
    if {"", ".", ".."} & set(one_word(timezone, "time zone").split("/")):
        raise ArgumentError(f"Invalid time zone {timezone!r}")
    return _ZONES + timezone


def with_clock(adjtime: str, clock: str) -> str:
    """The first two lines of /etc/adjtime record the clock's drift."""
    lines = adjtime.splitlines()[:2]
    lines += ["0.0 0 0.0", "0"][len(lines) :]
    return "\n".join([*lines, "UTC" if clock == "UTC" else "LOCAL", ""])


def _name_file(ctx: Context) -> str:
    return _FREEBSD_NAME if is_freebsd(ctx.grains) else _DEBIAN_NAME


def _linked_zone() -> str | None:
    if not os.path.islink(_LOCALTIME):
        return None
    return os.readlink(_LOCALTIME).partition("zoneinfo/")[2] or None


def _rules(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return None
    return data if data.startswith(b"TZif") else None


@execution("timezone.get_zone", effect="reads")
def get_zone(ctx: Context) -> str:
    """Name the host's time zone.

    Example: salt '*' timezone.get_zone
    """
    if linked := _linked_zone():
        return linked
    if not os.path.exists(_LOCALTIME):
        return "UTC"
    from zoneinfo import available_timezones

    rules = _rules(_LOCALTIME)  # a copy, which several names may share
    for name in (*SystemFile(_name_file(ctx)).text.split(), *sorted(available_timezones())):
        if rules and name != "localtime" and _rules(_ZONES + name) == rules:
            return name
    raise CommandError(f"{_LOCALTIME} matches no zone in {_ZONES}")


@execution("timezone.zone_compare", effect="reads")
def zone_compare(ctx: Context, timezone: str) -> bool:
    """Tell whether the host is in this zone, by every file that names one.

    Example: salt '*' timezone.zone_compare Europe/Oslo
    """
    path = zone_file(timezone)
    if SystemFile(_name_file(ctx)).text.strip() not in ("", timezone):
        return False
    if linked := _linked_zone():
        return linked == timezone
    return (rules := _rules(path)) is not None and rules == _rules(_LOCALTIME)


@execution("timezone.set_zone", effect="writes")
def set_zone(ctx: Context, timezone: str) -> bool:
    """Set the host's time zone. Programs that are running may keep the old one.

    Example: salt '*' timezone.set_zone Europe/Oslo
    """
    path = zone_file(timezone)
    if not _rules(path):
        raise CommandError(f"Zone does not exist: {path}")
    family = ctx.grains.get("os_family")
    with ctx.applier.hold(_LOCALTIME):  # to the end, so that all the files name one zone
        ctx.applier.apply(Link(_LOCALTIME, path))
        with SystemFile.locked(ctx, _name_file(ctx)) as file:
            if file.exists or family in ("Debian", "FreeBSD"):
                file.store(ctx, f"{timezone}\n")
        with SystemFile.locked(ctx, _OLD_RHEL_NAME) as file:
            if file.exists:
                key = "TIMEZONE" if family == "Suse" else "ZONE"
                file.store(ctx, with_setting(file.text, key, f'"{timezone}"'))
    return True


@execution("timezone.get_zonecode", effect="reads")
def get_zonecode(ctx: Context) -> str:
    """Give the zone's abbreviation at this moment, such as CET.

    Example: salt '*' timezone.get_zonecode
    """
    return run_tool("date", "+%Z").stdout.strip()  # this process keeps the zone it started in


@execution("timezone.get_offset", effect="reads")
def get_offset(ctx: Context) -> str:
    """Give the zone's offset from UTC at this moment, such as +0100.

    Example: salt '*' timezone.get_offset
    """
    return run_tool("date", "+%z").stdout.strip()


@execution("timezone.get_hwclock", effect="reads")
def get_hwclock(ctx: Context) -> str:
    """Tell what the hardware clock keeps: "UTC" or "localtime".

    Example: salt '*' timezone.get_hwclock
    """
    if is_freebsd(ctx.grains):
        return "localtime" if os.path.exists(_FREEBSD_LOCAL_CLOCK) else "UTC"
    return "localtime" if "LOCAL" in SystemFile(_ADJTIME).text.split() else "UTC"


@execution("timezone.set_hwclock", effect="writes")
def set_hwclock(ctx: Context, clock: str) -> bool:
    """Say what the hardware clock keeps: "UTC" or "localtime".

    Example: salt '*' timezone.set_hwclock UTC
    """
    if clock not in ("UTC", "localtime"):
        raise ArgumentError(f"The clock keeps 'UTC' or 'localtime', not {clock!r}")
    if is_freebsd(ctx.grains):
        marker = _FREEBSD_LOCAL_CLOCK
        with ctx.applier.hold(marker):
            if get_hwclock(ctx) != clock:
                empty = WriteFile(marker, ctx.contents.add(b""))
                ctx.applier.apply(Remove(marker) if clock == "UTC" else empty)
    elif systemd_is_running():  # which also resets the clock; SysV does that at shutdown
        run_tool("timedatectl", "set-local-rtc", "false" if clock == "UTC" else "true")
    else:
        with SystemFile.locked(ctx, _ADJTIME) as file:
            file.store(ctx, with_clock(file.text, clock))
    return True

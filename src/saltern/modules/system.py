"""Stopping and restarting the host, its clock, and its name."""

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line, operand
from saltern.host.process import run, which
from saltern.host.readiness import find_tool
from saltern.modules.file.edits.settings import read_settings, with_setting
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, execution

_MACHINE_INFO = "/etc/machine-info"
_TIME_FORMATS = ("%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M")
_DATE_FORMATS = ("%Y-%m-%d", "%m-%d-%Y", "%m-%d-%y", "%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d")


@execution("system.reboot", effect="writes")
def reboot(ctx: Context, at_time: str | None = None) -> str:
    """Restart the host: now, or in `at_time` minutes, or at a quoted time such as '23:30'.

    Example: salt web01 system.reboot 5
    """
    return _run("shutdown", "-r", _moment(at_time))


@execution("system.shutdown", effect="writes")
def shutdown(ctx: Context, at_time: str | None = None) -> str:
    """Shut the host down and switch it off. `at_time` is as for `system.reboot`.

    Example: salt web01 system.shutdown 5
    """
    return _run("shutdown", "-p" if os.uname().sysname.endswith("BSD") else "-h", _moment(at_time))


@execution("system.poweroff", effect="writes")
def poweroff(ctx: Context) -> str:
    """Switch the host off.

    Example: salt web01 system.poweroff
    """
    return _run("poweroff")


@execution("system.halt", effect="writes")
def halt(ctx: Context) -> str:
    """Halt the host.

    Example: salt web01 system.halt
    """
    return _run("halt")


@execution("system.init", effect="writes")
def init(ctx: Context, runlevel: str) -> str:
    """Change to another runlevel.

    Example: salt web01 system.init 3
    """
    return _run("init", operand(runlevel, "runlevel"))


@execution("system.get_system_time", effect="reads")
def get_system_time(ctx: Context, utc_offset: Any = None) -> str:
    """Give the time on a 12-hour clock: locally, or at an offset such as '+0530'.

    Example: salt '*' system.get_system_time
    """
    return _now(utc_offset).strftime("%I:%M:%S %p")


@execution("system.get_system_date", effect="reads")
def get_system_date(ctx: Context, utc_offset: Any = None) -> str:
    """Give the weekday, and the date as month/day/year.

    Example: salt '*' system.get_system_date
    """
    return _now(utc_offset).strftime("%a %m/%d/%Y")


@execution("system.get_system_date_time", effect="reads")
def get_system_date_time(ctx: Context, utc_offset: Any = None) -> str:
    """Give the date and time as YYYY-MM-DD hh:mm:ss.

    Example: salt '*' system.get_system_date_time "'+0000'"
    """
    return _now(utc_offset).strftime("%Y-%m-%d %H:%M:%S")


@execution("system.set_system_date_time", effect="writes")
def set_system_date_time(
    ctx: Context,
    years: int | None = None,
    months: int | None = None,
    days: int | None = None,
    hours: int | None = None,
    minutes: int | None = None,
    seconds: int | None = None,
    utc_offset: Any = None,
) -> bool:
    """Set the given parts of the clock, and then the hardware clock if there is one.

    Example: salt web01 system.set_system_date_time 2030 5 12 11 37 53 "'-0500'"
    """
    now = _now(utc_offset)
    given = (years, months, days, hours, minutes, seconds)
    names = ("year", "month", "day", "hour", "minute", "second")
    parts: dict[str, Any] = {k: v for k, v in zip(names, given, strict=True) if v is not None}
    try:
        moment = now.replace(**parts).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"That is not a date and time: {error}") from None
    layout = "%m%d%H%M%Y.%S" if os.uname().sysname == "Linux" else "%Y%m%d%H%M.%S"
    _run("date", "-u", moment.strftime(layout))
    if has_settable_hwclock(ctx):
        _run("hwclock", "--systohc")
    return True


@execution("system.set_system_time", effect="writes")
def set_system_time(ctx: Context, newtime: str, utc_offset: Any = None) -> bool:
    """Set the time of day, given as hh:mm or hh:mm:ss, with or without AM or PM.

    Example: salt web01 system.set_system_time "'11:20'"
    """
    new = _parse(newtime, _TIME_FORMATS, "time")
    return set_system_date_time(ctx, None, None, None, new.hour, new.minute, new.second, utc_offset)


@execution("system.set_system_date", effect="writes")
def set_system_date(ctx: Context, newdate: str, utc_offset: Any = None) -> bool:
    """Set the date, given as year-month-day or month-day-year, with dashes or slashes.

    Example: salt web01 system.set_system_date 2030-05-12
    """
    new = _parse(newdate, _DATE_FORMATS, "date")
    return set_system_date_time(ctx, new.year, new.month, new.day, utc_offset=utc_offset)


@execution("system.has_settable_hwclock", effect="reads")
def has_settable_hwclock(ctx: Context) -> bool:
    """Tell whether there is a hardware clock that can be set.

    Example: salt '*' system.has_settable_hwclock
    """
    hwclock = which("hwclock")
    return hwclock is not None and run([hwclock, "--test", "--systohc"]).retcode == 0


@execution("system.get_computer_name", effect="reads")
def get_computer_name(ctx: Context) -> Any:
    """As `network.get_hostname`.

    Example: salt '*' system.get_computer_name
    """
    return ctx.call("network.get_hostname")


@execution("system.set_computer_name", effect="writes")
def set_computer_name(ctx: Context, hostname: str) -> Any:
    """As `network.mod_hostname`.

    Example: salt web01 system.set_computer_name web01.example.com
    """
    return ctx.call_internal("network.mod_hostname", hostname)


@execution("system.get_computer_desc", effect="reads")
def get_computer_desc(ctx: Context) -> str | bool:
    """Give the host's description, which systemd calls its pretty name; False if it has none.

    Example: salt '*' system.get_computer_desc
    """
    value = read_settings(SystemFile(_MACHINE_INFO).text).get("PRETTY_HOSTNAME")
    return re.sub(r"""^["']|["']$|\\(.)""", r"\1", value) if value else False


@execution("system.set_computer_desc", effect="writes")
def set_computer_desc(ctx: Context, desc: str) -> bool:
    """Set the host's description in /etc/machine-info.

    Example: salt web01 system.set_computer_desc "Web server, rack 4"
    """
    escaped = re.sub(r'([\\"$`])', r"\\\1", one_line(desc, "the description"))
    with SystemFile.locked(ctx, _MACHINE_INFO) as file:
        file.store(ctx, with_setting(file.text, "PRETTY_HOSTNAME", f'"{escaped}"'))
    return True


def _run(program: str, *words: str) -> str:
    return run([find_tool(program), *words], merge_stderr=True, check=True).stdout.strip()


def _moment(at_time: str | None) -> str:
    if not at_time or at_time in ("0", "now"):
        return "now"
    if not re.fullmatch(r"\+?[0-9]+|[0-9]{1,2}:[0-9]{2}", at_time):
        raise ArgumentError(f"'at_time' must be a number of minutes or hh:mm, not {at_time!r}")
    return f"+{at_time}" if at_time.isdecimal() else at_time  # to BSD, bare digits are a date


def _now(utc_offset: Any) -> datetime:
    if utc_offset is None:
        return datetime.now()
    text = f"{utc_offset:+05}" if isinstance(utc_offset, int) else str(utc_offset)
    if not (found := re.fullmatch(r"([+-]?)([01][0-9]|2[0-3])([0-5][0-9])", text)):
        raise ArgumentError(f"Invalid UTC offset {utc_offset!r}: write it as in '+0530'")
    offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
    return datetime.now(timezone(-offset if found[1] == "-" else offset))


def _parse(text: str, formats: Iterable[str], what: str) -> datetime:
    for layout in formats:
        try:
            return datetime.strptime(text, layout)
        except ValueError:
            continue
    raise ArgumentError(f"Invalid {what} format: {text!r}")

"""This host's time zone, with all its rules."""

import io
import os
import struct
import zoneinfo
from contextlib import suppress
from datetime import UTC, tzinfo

from saltern.logs import Log

log = Log(__name__)

_DEFAULT_RULES = ",M3.2.0,M11.1.0"  # what the C library assumes of `AAA5BBB`


def local_zone(localtime: str = "/etc/localtime") -> tzinfo:
    """The zone that `date` would use: from TZ (a name, a file or a POSIX rule), or `localtime`."""
    name = os.environ.get("TZ", localtime).removeprefix(":")
    if not name:
        return UTC
    with suppress(OSError, ValueError, struct.error, zoneinfo.ZoneInfoNotFoundError):
        if not os.path.isabs(name):
            return zoneinfo.ZoneInfo(name)
        with open(name, "rb") as file:
            return zoneinfo.ZoneInfo.from_file(file, name)
    for rule in (name, name + _DEFAULT_RULES):
        with suppress(ValueError):
            return _from_posix_rule(rule)
    if name not in (localtime, "UTC"):
        log.warning("TZ=%s is not a time zone, so schedules follow UTC", name)
    return UTC


def zone_file_stamp(localtime: str = "/etc/localtime") -> tuple[int, ...] | None:
    """Changes when the file that `local_zone` reads is replaced, rewritten or linked elsewhere."""
    try:
        found = os.stat(os.environ.get("TZ", localtime).removeprefix(":"))
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_ctime_ns


def _from_posix_rule(rule: str) -> tzinfo:
    """`zoneinfo` reads such a rule only as the footer of a file, so make an empty one for it."""
    header = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 1)
    block = header + bytes(6) + b"\0"  # one type of local time, with no name
    return zoneinfo.ZoneInfo.from_file(io.BytesIO(block + block + f"\n{rule}\n".encode()), rule)

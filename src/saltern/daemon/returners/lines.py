"""The returners that write a line for each result or event."""

import fcntl
import os
from typing import Any

from saltern.config.loading import under_root
from saltern.daemon.returners.common import Records, as_json, option
from saltern.dialect.values import as_names
from saltern.errors import ArgumentError
from saltern.registry import Context


def local(ctx: Context, function: str, records: Records) -> None:
    for record in records:
        print(record, flush=True)


def rawfile_json(ctx: Context, function: str, records: Records) -> None:
    default = under_root(ctx.config.root_dir, "/var/log/salt/events")
    path = os.path.abspath(str(option(ctx, "rawfile_json", "filename", default)))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # jobs end at once, and a long line takes several writes
        file.writelines(f"{as_json(record)}\n" for record in records)


def syslog(ctx: Context, function: str, records: Records) -> None:
    import syslog

    def constant(name: Any) -> int:
        value = getattr(syslog, str(name), None)
        if not isinstance(value, int):
            raise ArgumentError(f"syslog has no level, facility or option '{name}'")
        return value

    level = constant(option(ctx, "syslog", "level", "LOG_INFO"))
    facility = constant(option(ctx, "syslog", "facility", "LOG_USER"))
    options = sum(set(map(constant, as_names(option(ctx, "syslog", "options", [])))))
    syslog.openlog(str(option(ctx, "syslog", "tag", f"salt-{ctx.opts['__role']}")), options)
    for record in records:
        syslog.syslog(facility | level, as_json(record))
    syslog.closelog()

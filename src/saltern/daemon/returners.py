"""Handing results and events to returners: `syslog`, `rawfile_json` and users' `_returners`."""

import fcntl
import json
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from saltern.compat.standalone import Standalone
from saltern.config.loading import under_root
from saltern.daemon.results import return_event
from saltern.dialect.values import as_names
from saltern.errors import ArgumentError, PillarError, describe_os_error, did_you_mean
from saltern.logs import Log
from saltern.messages.jobs import Job, Result
from saltern.registry import Context
from saltern.registry.context import JobInfo

log = Log(__name__)

_TIMEOUT = 20.0  # seconds that a result waits for its returners

Records = list[dict[str, Any]]


def split_returners(*settings: str | list[str]) -> list[str]:
    return list(dict.fromkeys(name for each in settings for name in as_names(each)))


def return_result(node: Standalone, names: list[str], job: Job, result: Result) -> None:
    """Each returner gets its own copy, and a thread, so that one that hangs can be abandoned.

    `job` and `result` are the redacted ones.
    """

    def hand_over(name: str) -> None:
        record = return_event(job, result) | {"id": node.config.id}
        ctx = Context(node.config, node, JobInfo(job.jid, job.function, job.user))
        if problem := call_returner(ctx, name, "returner", [record]):
            log.error("The returner %s failed for job %s: %s", name, job.jid, problem)

    deadline = time.time() + _TIMEOUT
    # Stop early, or the job would be killed before it has sent its result.
    if job.time_limit and result.started:
        deadline = min(deadline, result.started + job.time_limit - 2)
    threads = {
        name: threading.Thread(target=hand_over, args=(name,), daemon=True) for name in names
    }
    # One at a time, since they share the node; but each waits only for its share of the time.
    for number, thread in enumerate(threads.values()):
        thread.start()
        thread.join(max((deadline - time.time()) / (len(threads) - number), 0.5))
    for name, thread in threads.items():
        thread.join(max(deadline - time.time(), 0))
        if thread.is_alive():
            log.error("The returner %s did not finish in time for job %s", name, job.jid)


def call_returner(ctx: Context, name: str, function: str, records: Records) -> str:
    """Call a `returner` with a result, or `event_return` with events. Return the error, if any."""
    if name in ctx.config.disable_returners:
        return "disable_returners disables it."
    try:
        if own := ctx.extensions.find("returners", f"{name}.{function}"):
            own.call(ctx, [records] if function == "event_return" else records, {})
        elif name in BUILT_IN:
            BUILT_IN[name](ctx, [json.dumps(_plain(each), default=str) for each in records])
        else:
            hint = did_you_mean(name, BUILT_IN)
            return f"it is not built in, and no synced _returners module has {function}().{hint}"
    except OSError as error:
        return describe_os_error(error)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - users' code may raise anything
        return str(error) or type(error).__name__
    return ""


def _rawfile_json(ctx: Context, lines: list[str]) -> None:
    default = under_root(ctx.config.root_dir, "/var/log/salt/events")
    path = os.path.abspath(str(_option(ctx, "rawfile_json", "filename", default)))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # jobs end at once, and a long line takes several writes
        file.writelines(f"{line}\n" for line in lines)


def _syslog(ctx: Context, lines: list[str]) -> None:
    import syslog

    def constant(name: Any) -> int:
        value = getattr(syslog, str(name), None)
        if not isinstance(value, int):
            raise ArgumentError(f"syslog has no level, facility or option '{name}'")
        return value

    level = constant(_option(ctx, "syslog", "level", "LOG_INFO"))
    facility = constant(_option(ctx, "syslog", "facility", "LOG_USER"))
    options = sum(set(map(constant, as_names(_option(ctx, "syslog", "options", [])))))
    syslog.openlog(str(_option(ctx, "syslog", "tag", f"salt-{ctx.opts['__role']}")), options)
    for line in lines:
        syslog.syslog(facility | level, line)
    syslog.closelog()


BUILT_IN: dict[str, Callable[[Context, list[str]], None]] = {
    "rawfile_json": _rawfile_json,
    "syslog": _syslog,
}


def _option(ctx: Context, returner: str, name: str, default: Any) -> Any:
    """`returner.name`, or `name` in a mapping `returner`: in the config, grains or pillar."""
    for source in ("opts", "grains", "pillar"):
        try:
            settings = getattr(ctx, source)
        except PillarError:  # a result that reports broken pillar must still be returned
            break
        group = settings.get(returner)
        nested = group.get(name) if isinstance(group, dict) else None
        if (value := settings.get(f"{returner}.{name}", nested)) is not None:
            return value
    return default


def _plain(value: Any) -> Any:
    """JSON has neither bytes, nor keys other than text."""
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value

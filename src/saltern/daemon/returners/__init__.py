"""Handing results and events to returners: the built-in ones, and users' `_returners`."""

import threading
import time
from importlib import import_module

from saltern.compat.standalone import Standalone
from saltern.daemon.results import return_event
from saltern.daemon.returners.common import Records
from saltern.dialect.merging import copy_data
from saltern.dialect.values import as_names
from saltern.errors import ArgumentError, CommandError, describe_os_error, did_you_mean
from saltern.logs import Log
from saltern.messages.jobs import Job, Result
from saltern.registry import Context
from saltern.registry.context import JobInfo

log = Log(__name__)

_TIMEOUT = 20.0  # seconds that a result waits for its returners

# Name -> its module in this package, which has a function of that name.
BUILT_IN = {
    "highstate": ".highstate",
    "local": ".lines",
    "multi_returner": ".",
    "pgjsonb": ".postgresql",
    "postgres": ".postgresql",
    "rawfile_json": ".lines",
    "syslog": ".lines",
}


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
            getattr(import_module(BUILT_IN[name], __name__), name)(ctx, function, records)
        else:
            hint = did_you_mean(name, BUILT_IN)
            return f"it is not built in, and no synced _returners module has {function}().{hint}"
    except OSError as error:
        return describe_os_error(error)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - users' code may raise anything
        return str(error) or type(error).__name__
    return ""


def multi_returner(ctx: Context, function: str, records: Records) -> None:
    """Hand them to each returner in the setting of this name, even if one fails."""
    names = [name for name in ctx.config.multi_returner if name != "multi_returner"]
    if not names:
        raise ArgumentError("the setting multi_returner names no other returner")
    problems = {name: call_returner(ctx, name, function, copy_data(records)) for name in names}
    if any(problems.values()):
        raise CommandError("; ".join(f"{name}: {why}" for name, why in problems.items() if why))

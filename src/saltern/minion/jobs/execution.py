"""Running one job in this process, and making a result of it."""

import time

from msgspec import Struct

from saltern.compat.standalone import Standalone
from saltern.config import MinionConfig
from saltern.daemon.results import hide_secrets, make_result
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.registry.running import Returned, run_function


class Execution(Struct):
    result: Result  # to store, with its secrets hidden
    shown: Returned  # for the operator who asked
    revealed: bytes  # the shown value, packed, if it differs from the stored one


def execute(node: Standalone, job: Job) -> Execution:
    ctx = Context(node.config, node, JobInfo(job.jid, job.function, job.user, job.wants_progress))
    started = time.time()
    returned = run_function(ctx, job.function, job.args, job.kwargs)
    shown, stored = hide_secrets(ctx, node, returned)
    result = make_result(job, stored, started)
    revealed = pack(shown.value) if shown is not stored else b""
    _pass_to_returners(node, job, result)
    return Execution(result, shown, revealed)


def _pass_to_returners(node: Standalone, job: Job, result: Result) -> None:
    """Give a result to the job's returners and the minion's. Nothing they do can change it."""
    always = node.config.returners if isinstance(node.config, MinionConfig) else []
    if job.returners or always:
        from saltern.daemon.returners import return_result, split_returners

        return_result(node, split_returners(job.returners, always), job, result)

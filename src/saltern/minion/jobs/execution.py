"""Running one job in this process, and making a result of it."""

from msgspec import Struct

from saltern.compat.standalone import Standalone
from saltern.config import MinionConfig
from saltern.daemon.results import MAX_RESULT_BYTES, run_job
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.registry.running import Returned
from saltern.secrecy.arguments import redact_job


class Execution(Struct):
    job: Job  # to store, with its secrets hidden
    result: Result  # likewise
    shown: Returned  # for the operator who asked
    revealed: bytes  # the shown value, packed, if it differs from the stored one


def execute(node: Standalone, job: Job) -> Execution:
    info = JobInfo(job.jid, job.function, job.user, job.wants_progress, job.metadata)
    ctx = Context(node.config, node, info)
    shown, result = run_job(ctx, job)
    revealed = pack(shown.value) if result.is_redacted else b""
    kept = redact_job(job, node.secrets)
    _pass_to_returners(node, kept, result)
    return Execution(kept, result, shown, revealed if len(revealed) <= MAX_RESULT_BYTES else b"")


def _pass_to_returners(node: Standalone, job: Job, result: Result) -> None:
    """Give a result to the job's returners and the minion's. Nothing they do can change it."""
    always = node.config.returners if isinstance(node.config, MinionConfig) else []
    if job.returners or always:
        from saltern.daemon.returners import return_result, split_returners

        return_result(node, split_returners(job.returners, always), job, result)

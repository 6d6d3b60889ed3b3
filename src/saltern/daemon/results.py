"""From what a function returned to the result that is stored."""

import time
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from saltern.messages.base import MAX_MESSAGE_BYTES, Request
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, State, TreeUsed
from saltern.registry import Context
from saltern.registry.functions import Kind
from saltern.registry.running import Returned, run_function
from saltern.secrecy.arguments import add_arguments
from saltern.secrecy.known import Secrets
from saltern.secrecy.names import secret_values_of, text_of

MAX_RESULT_BYTES = MAX_MESSAGE_BYTES - 2**20
LARGE_VALUE = 2**16  # bytes; a larger value is given up if the disk has no room for it


# Given the name of a key, these give its value.
_LOOKUPS = (
    *("pillar.", "config.", "grains.", "environ.", "sdb.", "schedule."),
    *("mine.get", "cache.pillar", "publish.runner", "test.get_opts", "test.opts_pkg"),
)
_SINGLE_LOOKUPS = (".get", ".fetch", ".option")


def run_job(ctx: Context, job: Job, kind: Kind = "modules") -> tuple[Returned, Result]:
    """Give the real answer, for the caller, and the redacted result, for everyone else."""
    started, secrets = time.time(), ctx.secrets
    is_event = job.function.startswith("event.")  # its caller chose to broadcast its arguments
    if not is_event:
        add_job_arguments(ctx, job, kind, secrets)
    returned = run_function(ctx, job.function, job.args, job.kwargs, kind)
    if is_event:
        add_job_arguments(ctx, job, kind, secrets)
    is_under_key = _add_answer(ctx, job, returned)
    if not secrets or returned.value is None or isinstance(returned.value, bool):
        return returned, make_result(job, returned, started, ctx.tree_used)
    stored = replace(returned, value=secrets.redact(returned.value, is_under_key))
    result = make_result(job, stored, started, ctx.tree_used)
    if stored.value is returned.value:
        return returned, result
    if job.function.startswith("state."):
        returned = stored if returned.raised else _without_decrypted(ctx, returned)
    result.is_redacted = pack(returned.value) != pack(stored.value)
    return replace(returned, kept=result.value if result.is_redacted else b""), result


def add_job_arguments(ctx: Context, job: Job, kind: Kind, secrets: Secrets) -> None:
    function = ctx.find(job.function, kind) if job.args else None
    add_arguments(secrets, job, function.keywords() if function else ())


def redact_event(request: Request, secrets: Secrets) -> Request:
    """An event without its secrets; any other request as it is."""
    if not secrets:
        return request
    from saltern.messages.local import SendEvent

    if not isinstance(request, SendEvent):
        return request
    return SendEvent(secrets.redact(request.tag), secrets.redact(request.data))


def _add_answer(ctx: Context, job: Job, returned: Returned) -> bool:
    """Note the secrets that a lookup gave, and tell whether all of its answer is secret."""
    secrets, value = ctx.secrets, returned.value
    is_store = job.function.partition(".")[0] in ctx.config.secret_stores
    if returned.raised or not (is_store or job.function.startswith(_LOOKUPS)):
        return False
    keys = [*job.args, job.kwargs.get("key")]
    is_single = job.function.endswith(_SINGLE_LOOKUPS)
    is_one_secret = is_single and any(key in secrets.names for key in keys)
    if is_store or is_one_secret:
        secrets.add(secret_values_of(value))
    secrets.add_named(value)
    return is_store or is_one_secret or text_of(value) in secrets.decrypted


def _without_decrypted(ctx: Context, report: Returned) -> Returned:
    """Whoever may apply states is not thereby given what was encrypted."""
    from saltern.secrecy.redaction import redact

    return replace(report, value=redact(report.value, ctx.secrets.decrypted))


def make_result(
    job: Job, returned: Returned, started: float, tree: TreeUsed | None = None
) -> Result:
    value, retcode = pack(returned.value), returned.retcode
    if len(value) > MAX_RESULT_BYTES:
        value = pack(
            f"ERROR: {job.function} ran, but its result of {len(value)} bytes is over the limit of "
            f"{MAX_RESULT_BYTES}"
        )
        retcode = retcode or 1
    retcode = retcode if isinstance(retcode, int) and abs(retcode) < 2**31 else 1
    state: State = "failed" if retcode else "succeeded"
    result = Result(job.jid, state, "", value, int(retcode), returned.outputter)
    result.started, result.finished, result.tree = started, time.time(), tree
    return result


def without_value(job: Job, result: Result) -> Result:
    """What to store in place of a result that the disk cannot hold."""
    from saltern.messages.sizes import verdict_of

    text = (
        f"ERROR: {job.function} ran and {result.state}, but its result of {len(result.value)} "
        "bytes was dropped: there is not enough free space on the minion's disk"
    )
    return replace(verdict_of(result, text), state="failed", retcode=result.retcode or 1)


def return_event(job: Job, result: Result) -> dict[str, Any]:
    """A result as Salt's events and returners have it, with Saltern's `state` added."""
    optional = {"out": result.outputter, "schedule": job.schedule, "metadata": job.metadata}
    optional["tree"] = to_builtins(result.tree)
    return {
        "cmd": "_return",
        "id": result.minion,
        "jid": result.jid,
        "fun": job.function,
        "fun_args": job.salt_arguments,
        "user": job.user,
        "return": result.shown(),
        "retcode": result.retcode or int(not result.ok),
        "success": result.ok,
        "state": result.state,
    } | {key: value for key, value in optional.items() if value}

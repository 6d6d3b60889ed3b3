"""Running one job in this process, and making a result of it."""

import time

from saltern.compat.standalone import Standalone
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, State
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.registry.running import Returned, run_function

MAX_RESULT_BYTES = MAX_MESSAGE_BYTES - 2**20


def execute(node: Standalone, job: Job) -> tuple[Result, bytes]:
    """Return the result to store and, if secrets were hidden in it, the value with them."""
    ctx = Context(node.config, node, JobInfo(job.jid, job.function, job.user, job.wants_progress))
    started = time.time()
    returned = run_function(ctx, job.function, job.args, job.kwargs)
    shown, stored = hide_secrets(ctx, node, returned)
    result = make_result(job, stored, started)
    return result, pack(shown.value) if shown is not stored else b""


def hide_secrets(ctx: Context, node: Standalone, returned: Returned) -> tuple[Returned, Returned]:
    """What to show the operator who asked, and what to store.

    Someone who asks for a pillar value gets it. A state run's diffs are never the way to ask.
    """
    secrets, is_state_run = node.secrets, ctx.job.function.startswith("state.")
    if is_state_run:
        from saltern.render.renderer import state_renderer

        if renderer := ctx.peek(state_renderer):
            secrets = secrets | renderer.secrets
    if not secrets:
        return returned, returned
    from msgspec.structs import replace

    from saltern.pillar.redaction import redact

    stored = replace(returned, value=redact(returned.value, secrets))
    return stored if is_state_run or stored == returned else returned, stored


def make_result(job: Job, returned: Returned, started: float) -> Result:
    value, retcode = pack(returned.value), returned.retcode
    if len(value) > MAX_RESULT_BYTES:
        value = pack(
            f"ERROR: {job.function} ran, but its result of {len(value)} bytes is over the limit of "
            f"{MAX_RESULT_BYTES}"
        )
        retcode = retcode or 1
    retcode = retcode if isinstance(retcode, int) and abs(retcode) < 2**31 else 1
    state: State = "failed" if retcode else "succeeded"
    return Result(
        job.jid, state, "", value, int(retcode), returned.outputter, "", started, time.time()
    )

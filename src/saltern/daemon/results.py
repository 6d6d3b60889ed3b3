"""From what a function returned to the result that is stored."""

import time
from typing import Any

from msgspec.structs import replace

from saltern.compat.standalone import Standalone
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, State
from saltern.registry import Context
from saltern.registry.running import Returned

MAX_RESULT_BYTES = MAX_MESSAGE_BYTES - 2**20
LARGE_VALUE = 2**16  # bytes; a larger value is given up if the disk has no room for it


def hide_secrets(ctx: Context, node: Standalone, returned: Returned) -> tuple[Returned, Returned]:
    """What to show the operator who asked, and what to store.

    An operator who asks for a pillar value sees it. A state run's output is always redacted.
    """
    secrets, is_state_run = node.secrets, ctx.job.function.startswith("state.")
    if is_state_run:
        from saltern.render.renderer import state_renderer

        if renderer := ctx.peek(state_renderer):
            secrets = secrets | renderer.secrets
    if not secrets:
        return returned, returned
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


def without_value(job: Job, result: Result) -> Result:
    """What to store in place of a result that the disk cannot hold."""
    text = (
        f"ERROR: {job.function} ran and {result.state}, but its result of {len(result.value)} "
        "bytes was dropped: there is not enough free space on the minion's disk"
    )
    retcode = result.retcode or 1
    return replace(result, state="failed", value=pack(text), retcode=retcode, outputter=None)


def return_event(job: Job, result: Result) -> dict[str, Any]:
    """A result as Salt's events and returners have it, with Saltern's `state` added."""
    optional = {"out": result.outputter, "schedule": job.schedule, "metadata": job.metadata}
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

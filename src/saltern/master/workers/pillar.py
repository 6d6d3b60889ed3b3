"""Rendering one minion's pillar in a worker."""

import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.errors import PillarError, SalternError
from saltern.master.revisions.pillar import pinned_pillar
from saltern.master.workers.claims import judge, secrets_of
from saltern.master.workers.messages import PillarReply, PillarTask, ReuseReply, can_reuse
from saltern.master.workers.node import context_for_minion
from saltern.master.workers.pillar_reuse import Compiled, PillarReuse
from saltern.messages.codec import pack, unpack
from saltern.messages.link import RenderedPillar
from saltern.pillar.compiling import begin_without_opts, finish, give_opts
from saltern.pillar.rendering import Rendering
from saltern.pillar.tops import tops_for
from saltern.render.hosts.grains import names_used
from saltern.secrecy.forms import is_distinctive
from saltern.secrecy.known import Secrets, hidden_parts
from saltern.secrecy.names import values_of
from saltern.secrecy.redaction import redact

_ORPHAN_GRACE = 5.0
_MOST_BATCH_BYTES = 2 << 20


def render(
    config: MasterConfig,
    task: PillarTask,
    grace: float = _ORPHAN_GRACE,
    reuse: PillarReuse | None = None,
) -> PillarReply:
    # The master enforces the limit. The alarm ends an endless template whose master was killed.
    signal.setitimer(signal.ITIMER_REAL, min(config.pillar_timeout, 86_400) + grace)
    try:
        return _render(config, task, reuse)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def reuse_all(config: MasterConfig, tasks: list[PillarTask], reuse: PillarReuse) -> ReuseReply:
    """Answer those that need no render, no call and none of users' code."""
    replies: list[PillarReply | None] = []
    room = _MOST_BATCH_BYTES
    for task in tasks:
        reply = None
        with suppress(SalternError):  # it comes again, by itself
            if room > 0 and (compiled := reuse.find_quickly(_begin(config, task), task)):
                room -= len(pack(compiled.reply))
                reply = _judged(config, task, compiled, may_render=False)
        replies.append(reply)
    return ReuseReply(replies, _ran_user_code())


def _render(config: MasterConfig, task: PillarTask, reuse: PillarReuse | None) -> PillarReply:
    try:
        rendering = _begin(config, task)
        afresh = partial(_compile, rendering, task)
        if reuse and can_reuse(config):
            compiled = reuse.compile(rendering, task, afresh)
        else:
            give_opts(rendering.ctx)
            compiled = afresh()
        reply = _judged(config, task, compiled)
    except PillarError as error:
        reply = PillarReply(problems=error.problems, detail=error.detail)
    except SalternError as error:
        problem = "Pillar could not be rendered; the master's log has the details"
        reply = PillarReply(problems=[problem], detail=str(error))
    reply.ran_user_code = _ran_user_code()
    return reply


def _ran_user_code() -> bool:
    return "saltern.compat.runtime" in sys.modules


def _begin(config: MasterConfig, task: PillarTask) -> Rendering:
    request = task.request
    grains = unpack(request.grains, dict[Any, Any])
    ctx = context_for_minion(replace(config, saltenv=request.saltenv), task.minion, grains)
    rendering = begin_without_opts(ctx, request.pillarenv, task.labels)
    rendering.pin(pinned_pillar(config, task.revision))
    return rendering


def _judged(
    config: MasterConfig, task: PillarTask, compiled: Compiled, may_render: bool = True
) -> PillarReply:
    reply = compiled.reply
    if task.request.wants_data:
        reply = judge(config, task, reply, compiled.grains_used, compiled.secrets, may_render)
    reply.sources = compiled.reply.sources
    return reply


def _compile(rendering: Rendering, task: PillarTask) -> Compiled:
    ctx = rendering.ctx
    data = finish(rendering, task.request.override, trusts_override=False)
    used = names_used(ctx.grains)  # before `master_tops` reads more
    tops = tops_for(ctx) if ctx.config.master_tops else {}
    reply = _reply(data, ctx.secrets, task.labels, tops)
    reply.sources = rendering.sources
    return Compiled(reply, used, secrets_of(data, ctx.secrets))


def _reply(
    data: dict[str, Any], secrets: Secrets, labels: dict[str, str], tops: dict[str, list[str]]
) -> PillarReply:
    """A render may have read other hosts' secrets, so name only those that are in `data`."""
    rendered = RenderedPillar(pack(data), [], labels, tops, plain_secrets=[])
    reply = PillarReply(rendered)
    if not secrets:
        return reply
    values, redacted = set(values_of(data)), secrets.redact(data)
    without_decrypted = redact(data, secrets.decrypted)
    decrypted = {*(values & secrets.decrypted), *hidden_parts(data, without_decrypted)}
    plain = {*(values & secrets.values), *hidden_parts(data, redacted)} - decrypted
    rendered.secrets = sorted([*decrypted, *filter(is_distinctive, plain)])
    rendered.plain_secrets = sorted(plain)
    reply.redacted, reply.for_targeting = pack(redacted), pack(without_decrypted) if plain else b""
    return reply

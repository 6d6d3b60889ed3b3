"""Rendering one minion's pillar in a worker, with nothing shared with the one before."""

import signal
import sys
from typing import Any

from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.errors import PillarError, SalternError
from saltern.master.workers.node import context_for_minion
from saltern.master.workers.pillar_messages import Order, Report
from saltern.messages.codec import pack, unpack
from saltern.messages.link import RenderedPillar
from saltern.pillar.compiling import compile_pillar
from saltern.pillar.redaction import redact
from saltern.pillar.tops import tops_for

_ORPHAN_GRACE = 5.0


def render(config: MasterConfig, order: Order) -> Report:
    # The master enforces the limit. The alarm ends an endless template whose master was killed.
    signal.setitimer(signal.ITIMER_REAL, min(config.pillar_timeout, 86_400) + _ORPHAN_GRACE)
    try:
        return _render(config, order)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _render(config: MasterConfig, order: Order) -> Report:
    request = order.request
    try:
        grains = unpack(request.grains, dict[Any, Any])
        ctx = context_for_minion(replace(config, saltenv=request.saltenv), order.minion, grains)
        pillar = compile_pillar(ctx, request.pillarenv, request.override, order.labels)
        tops = tops_for(ctx) if config.master_tops else {}
        report = Report(RenderedPillar(pack(pillar.data), pillar.secrets, order.labels, tops))
        report.has_top_file = pillar.has_top_file
        report.redacted = pack(redact(pillar.data, pillar.secrets)) if pillar.secrets else b""
    except PillarError as error:
        report = Report(problems=error.problems, detail=error.detail)
    except SalternError as error:
        problem = "Pillar could not be rendered; the master's log has the details"
        report = Report(problems=[problem], detail=str(error))
    report.spent = "saltern.compat.runtime" in sys.modules
    return report

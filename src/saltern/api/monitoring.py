"""Routes for load balancers and for Prometheus."""

import asyncio
import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import exposition
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.requests import Request
from starlette.responses import Response

from saltern.api.bodies import reply
from saltern.api.callers import authenticated, owner
from saltern.errors import SalternError
from saltern.messages.access import Metrics, ReadMetrics
from saltern.messages.operator import CheckHealth

_PATIENCE = 5


async def health(request: Request) -> Response:
    """Answer 200 if the master and its store do, and 503 if not."""
    try:
        async with asyncio.timeout(_PATIENCE):
            await owner(request).ask(CheckHealth())
    except (SalternError, TimeoutError):  # anybody may ask, so the cause stays in the master's log
        return reply(request, {"status": "unavailable"}, 503)
    return reply(request, {"status": "ok"})


async def stats(request: Request) -> Response:
    """Count this process's requests."""
    state = request.app.state
    if not state.settings.stats_disable_auth:
        await (await authenticated(request)).ask(ReadMetrics())
    figures = {
        "Start Time": state.started,
        "Uptime": time.time() - state.started,
        "Total Requests": state.responses.total(),
        "Responses": state.responses,
    }
    return reply(request, {"CherryPy Applications": figures})


async def metrics(request: Request) -> Response:
    """Describe the fleet in Prometheus's text format."""
    is_open = request.app.state.settings.metrics_disable_auth
    master = owner(request) if is_open else await authenticated(request)
    text = exposition.generate_latest(_Figures(await master.ask(ReadMetrics(), Metrics)))
    return Response(text, media_type="text/plain; version=0.0.4")


class _Figures(Collector):
    def __init__(self, figures: Metrics) -> None:
        self._figures = figures

    def collect(self) -> Iterator[Metric]:
        now = self._figures
        links = {"connected": now.connected, "disconnected": now.minions - now.connected}
        for kind, name, meaning, label, values in (
            (Gauge, "minions", "Accepted minions, here and below", "state", links),
            (Counter, "job_results", "Targets of jobs that have ended", "state", now.outcomes),
            (Gauge, "schedules", "Schedules in trouble", "state", now.schedules),
            (Gauge, "queue_depth", "Work that waits or is under way", "queue", now.queues),
        ):
            family = kind(f"saltern_{name}", meaning, labels=[label])
            for key, value in values.items():
                family.add_metric([key], value)
            yield family
        yield Gauge("saltern_pending_keys", "Keys that wait to be accepted", now.pending_keys)
        yield Gauge("saltern_stale_pillars", "Minions whose last render failed", now.stale_pillars)
        yield Counter("saltern_pillar_errors", "Renders that failed", now.pillar_errors)
        bounds, counts = map(floatToGoString, now.pillar_renders), now.pillar_renders.values()
        yield HistogramMetricFamily(
            "saltern_pillar_seconds",
            "From a minion's request to its pillar",
            list(zip(bounds, accumulate(counts), strict=True)),
            now.pillar_seconds,
        )

"""Rendering pillar in a bounded pool of worker processes, fairly and within a time limit."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from weakref import WeakValueDictionary

from saltern.daemon.fork_server import ForkServer
from saltern.errors import PillarError, StoreError
from saltern.logs import Log, Throttled
from saltern.master.core import Core
from saltern.master.fleet.sessions import Session
from saltern.master.workers.pillar_messages import Order, Report
from saltern.master.workers.pool import OverdueError, WorkerError, Workers
from saltern.messages.codec import pack
from saltern.messages.link import FetchPillar, RenderedPillar

log = Log(__name__)

_RENDERS_AT_ONCE_FOR_A_MINION = 2
_LATENCY_BOUNDS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, float("inf"))


class PillarPool:
    def __init__(self, core: Core, fork_server: ForkServer) -> None:
        self._core = core
        self.workers = Workers(fork_server, reuse=lambda report: not report.spent)
        self._seats = asyncio.Semaphore(core.config.worker_threads)
        # A minion queues behind itself first, so that its burst takes few places in the line.
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._complaints = Throttled(log)
        self._had_top_file: set[str] = set()
        self.waiting = self.errors = 0
        self.renders, self.seconds = dict.fromkeys(_LATENCY_BOUNDS, 0), 0.0

    async def fetch(self, session: Session, request: FetchPillar) -> RenderedPillar:
        minion = session.id
        order = Order(minion, self._core.keyring.accepted[minion].labels, request)
        turn = self._turns.setdefault(minion, asyncio.Semaphore(_RENDERS_AT_ONCE_FOR_A_MINION))
        with self._measured():
            async with turn, self._seats:
                report = await self._render(order)
        if request.is_usual:
            with contextlib.suppress(StoreError):  # the minion's pillar does not depend on it
                self._remember(minion, report)
        if report.pillar is None:
            self.errors += 1
            detail = report.detail or "; ".join(report.problems)
            self._complaints.error((minion, detail), "No pillar for %s: %s", minion, detail)
            raise PillarError(report.problems)
        return report.pillar

    @contextlib.contextmanager
    def _measured(self) -> Iterator[None]:
        """The time in the queue counts, since the minion waits for that too."""
        began = time.monotonic()
        self.waiting += 1
        try:
            yield
        finally:
            self.waiting -= 1
        took = time.monotonic() - began
        self.seconds += took
        self.renders[next(bound for bound in _LATENCY_BOUNDS if took <= bound)] += 1

    async def _render(self, order: Order) -> Report:
        limit = self._core.config.pillar_timeout
        try:
            report: Report = await self.workers.ask(order, Report, limit)
        except OverdueError:
            return Report(problems=[f"Pillar took longer than pillar_timeout, {limit:g} s"])
        except WorkerError:
            return Report(problems=["The master's worker died while it rendered pillar"])
        return self._unless_top_has_gone(report)

    def _unless_top_has_gone(self, report: Report) -> Report:
        """A deploy in mid-copy or a lost mount must not pass for a tree that gives nothing."""
        self._had_top_file |= {env for env, has_one in report.has_top_file.items() if has_one}
        problems = [
            f"The pillar top file of '{env}' has gone. If that is meant, leave an empty one or "
            "restart the master"
            for env, has_one in report.has_top_file.items()
            if not has_one and env in self._had_top_file
        ]
        return Report(problems=problems) if problems else report

    def _remember(self, minion: str, report: Report) -> None:
        """Keep the last good pillar for targeting, and the last error for `fleet.status`."""
        facts = self._core.store.minions
        if report.pillar:
            facts.set_fact(minion, "pillar", report.redacted or report.pillar.data)
        facts.set_fact(minion, "pillar_error", None if report.pillar else pack(report.problems))

"""Rendering pillar in a bounded pool of worker processes, fairly and within a time limit."""

import asyncio
import contextlib
import os
import signal
import time
from weakref import WeakValueDictionary

from msgspec import Struct

from saltern.client.channel import frame
from saltern.daemon.nursery import Nursery
from saltern.daemon.requests import read_frame
from saltern.errors import CommandError, LinkError, PillarError, StoreError
from saltern.logs import Log, Throttled
from saltern.master.core import Core
from saltern.master.pillar_orders import Order, Report
from saltern.master.sessions import Session
from saltern.messages.codec import pack
from saltern.messages.link import FetchPillar, RenderedPillar

log = Log(__name__)

_IDLE_SECONDS = 120
_RENDERS_AT_ONCE_FOR_A_MINION = 2


class _Worker(Struct):
    pid: int
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    idle_since: float = 0

    def retire(self, by_force: bool = False) -> None:
        self.writer.close()
        if by_force:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)


class PillarPool:
    def __init__(self, core: Core, nursery: Nursery) -> None:
        self._core, self._nursery = core, nursery
        self._seats = asyncio.Semaphore(core.config.worker_threads)
        # A minion queues behind itself first, so that its burst takes few places in the line.
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._idle: list[_Worker] = []
        self._complaints = Throttled(log)

    async def fetch(self, session: Session, request: FetchPillar) -> RenderedPillar:
        minion = session.id
        order = Order(minion, self._core.keyring.accepted[minion].labels, request)
        turn = self._turns.setdefault(minion, asyncio.Semaphore(_RENDERS_AT_ONCE_FOR_A_MINION))
        async with turn, self._seats:
            report = await self._render(order)
        if request.is_usual:
            with contextlib.suppress(StoreError):  # the minion's pillar does not depend on it
                self._remember(minion, report)
        if report.pillar is None:
            detail = report.detail or "; ".join(report.problems)
            self._complaints.error((minion, detail), "No pillar for %s: %s", minion, detail)
            raise PillarError(report.problems)
        return report.pillar

    def retire_idle(self, after: float = _IDLE_SECONDS) -> None:
        while self._idle and time.monotonic() - self._idle[0].idle_since >= after:
            self._idle.pop(0).retire()

    async def _render(self, order: Order) -> Report:
        limit, worker = self._core.config.pillar_timeout, None
        report: Report | None = None
        try:
            async with asyncio.timeout(limit):
                worker = await self._take_worker()
                worker.writer.write(frame(order))
                return (report := await read_frame(worker.reader, Report))
        except TimeoutError:
            return Report(problems=[f"Pillar took longer than pillar_timeout, {limit:g} s"])
        except (EOFError, LinkError, CommandError):
            return Report(problems=["The master's worker died while it rendered pillar"])
        finally:
            if worker and report and not report.spent:
                worker.idle_since = time.monotonic()
                self._idle.append(worker)
            elif worker:
                worker.retire(by_force=report is None)

    async def _take_worker(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if not worker.reader.at_eof():
                return worker
            worker.retire()
        reader, writer = await asyncio.open_unix_connection(sock=self._nursery.spawn())
        return _Worker(await read_frame(reader, int), reader, writer)

    def _remember(self, minion: str, report: Report) -> None:
        """Keep the last good pillar for targeting, and the last error for `fleet.status`."""
        facts = self._core.store.minions
        if report.pillar:
            facts.set_fact(minion, "pillar", report.redacted or report.pillar.data)
        facts.set_fact(minion, "pillar_error", None if report.pillar else pack(report.problems))

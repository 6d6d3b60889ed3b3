"""Rendering pillar in a bounded pool of worker processes, fairly and within limits."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from functools import partial
from weakref import WeakValueDictionary

from saltern.config import MasterConfig
from saltern.daemon.fork_server import ForkServer
from saltern.errors import NotPermittedError, PillarError, StoreError
from saltern.logs import Log, Throttled
from saltern.master.fleet.fairness import FairPool, QueueTimeoutError
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.minion_limits import Quota
from saltern.master.fleet.sessions import Session
from saltern.master.revisions.choosing import choose_revision
from saltern.master.workers.approvals import Approvals
from saltern.master.workers.messages import PillarReply, PillarTask, can_reuse
from saltern.master.workers.pillar_batches import Batches
from saltern.master.workers.pillar_sources import check_sources
from saltern.master.workers.pool import (
    WorkerError,
    WorkerMemoryError,
    Workers,
    WorkerStartError,
    WorkerTimeoutError,
)
from saltern.messages.codec import pack
from saltern.messages.link import FetchPillar, RenderedPillar
from saltern.store.master import MasterStore
from saltern.store.pillars import PillarCache

log = Log(__name__)

_RENDERS_AT_ONCE_FOR_A_MINION = 2
_REQUESTS_FOR_A_MINION = 128  # above the number of jobs that a minion runs at once
_LATENCY_BOUNDS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, float("inf"))


class PillarPool:
    def __init__(
        self,
        config: MasterConfig,
        keyring: KeyRing,
        store: MasterStore,
        cache: PillarCache,
        approvals: Approvals,
        fork_server: ForkServer,
    ) -> None:
        self._cache, self._store = cache, store
        self._config, self._keyring, self._facts = config, keyring, store.minions
        self._approvals = approvals
        self.workers = Workers(
            fork_server, config.max_worker_memory_mb, reuse=lambda reply: not reply.ran_user_code
        )
        self._batches = Batches(self.workers)
        self._uses_batches = can_reuse(config) and not config.render_reuse_verify
        size = config.worker_threads
        self._pool = FairPool[PillarReply](
            size, 2 * size, config.pillar_timeout, succeeded=lambda reply: reply.pillar is not None
        )
        self._quota = Quota(_REQUESTS_FOR_A_MINION, "pillar requests")
        # Each minion has a limit of its own, so that its burst cannot fill the shared queue.
        self._minion_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._throttled_log = Throttled(log)
        self.waiting = self.errors = 0
        self.renders, self.seconds = dict.fromkeys(_LATENCY_BOUNDS, 0), 0.0

    async def fetch(self, session: Session, request: FetchPillar) -> RenderedPillar:
        minion = session.id
        task = PillarTask(minion, self._keyring.accepted[minion].labels, request)
        task.revision, pin = choose_revision(self._store, minion, request.revision)
        task.asked_at = time.monotonic()
        with self._measured():
            reply = await self._wait_and_render(task)
        is_kept = request.wants_data or not self._facts.fact(minion, "pillar")
        if request.is_usual and not request.override and is_kept:
            with contextlib.suppress(StoreError):  # the minion's pillar does not depend on it
                self._remember(minion, reply)
        if reply.pillar is None:
            self.errors += 1
            detail = reply.detail or "; ".join(reply.problems)
            self._throttled_log.error((minion, detail), "No pillar for %s: %s", minion, detail)
            raise PillarError(reply.problems)
        if not request.wants_data:
            return RenderedPillar(pack({}), tops=reply.pillar.tops)
        reply.pillar.pin = pin
        return reply.pillar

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

    async def _wait_and_render(self, task: PillarTask) -> PillarReply:
        own_slot = self._minion_slots.setdefault(
            task.minion, asyncio.Semaphore(_RENDERS_AT_ONCE_FOR_A_MINION)
        )
        try:
            with self._quota.taken(task.minion):
                async with own_slot:
                    if reply := await self._reuse_in_a_batch(task):
                        return reply
                    return await self._pool.run(task.minion, partial(self._render_approved, task))
        except NotPermittedError as error:
            return PillarReply(problems=[str(error)])
        except QueueTimeoutError:
            problem = (
                "This minion's pillar is slow to render, and the workers for slow renders were "
                f"busy for longer than pillar_timeout, {self._config.pillar_timeout:g} s"
            )
            return PillarReply(problems=[problem])

    async def _reuse_in_a_batch(self, task: PillarTask) -> PillarReply | None:
        is_busy = self.waiting > 2 * self._config.worker_threads
        if not (is_busy and self._uses_batches and task.request.wants_data and Batches.takes(task)):
            return None
        async with self._batches.places:
            task.baseline = self._approvals.baseline(task.minion, task.request)
            if not (reply := task.baseline and await self._batches.ask(task)):
                return None
        reply = self._with_sources_checked(task, reply)
        self._approvals.record(task.minion, task.request, task.baseline, reply)
        return reply

    async def _render_approved(self, task: PillarTask) -> PillarReply:
        minion, request, approvals = task.minion, task.request, self._approvals
        if not request.wants_data:
            return await self._render(task)
        task.baseline = approvals.baseline(minion, request)
        reply = await self._render(task)
        if not task.baseline and approvals.has_baseline(minion):
            return await self._render_approved(task)  # another request was the first
        approvals.record(minion, request, task.baseline, reply)
        return reply

    async def _render(self, task: PillarTask) -> PillarReply:
        limit = self._config.pillar_timeout
        try:
            reply: PillarReply = await self.workers.ask(task, PillarReply, limit)
        except WorkerTimeoutError:
            return PillarReply(problems=[f"Pillar took longer than pillar_timeout, {limit:g} s"])
        except (WorkerMemoryError, WorkerStartError) as error:
            return PillarReply(problems=[f"Pillar {error}"])
        except WorkerError:
            return PillarReply(problems=["The master's worker died while it rendered pillar"])
        return self._with_sources_checked(task, reply)

    def _with_sources_checked(self, task: PillarTask, reply: PillarReply) -> PillarReply:
        # A revision's sources were checked when it was made.
        problems = [] if task.revision else check_sources(self._facts, reply.sources)
        return PillarReply(problems=problems) if problems else reply

    def _remember(self, minion: str, reply: PillarReply) -> None:
        """Keep the last good pillar for targeting, and the last error for `fleet.status`."""
        if reply.pillar:
            self._cache.save(minion, reply.redacted or reply.pillar.data, reply.for_targeting)
        self._facts.set_fact(minion, "pillar_error", None if reply.pillar else pack(reply.problems))

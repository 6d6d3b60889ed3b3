"""Queueing events for the reactor, and starting the jobs that its SLS files declare."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from weakref import WeakValueDictionary

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.daemon.running import Tasks
from saltern.errors import SalternError
from saltern.logs import Log, Throttled
from saltern.master.bus import Bus, Listener
from saltern.master.features.reactor.causes import Causes, source_of
from saltern.master.features.reactor.loop_guard import Cascade, Chain, decide
from saltern.master.fleet.fairness import FairPool, FairSlots
from saltern.master.jobs.publishing import Publisher
from saltern.master.workers.messages import Action, ReactionPlan, ReactionTask
from saltern.master.workers.pool import WorkerError, Workers
from saltern.master.workers.runner_pool import RunnerPool
from saltern.messages.automation import CAUSED_BY, REACTOR_USER
from saltern.messages.codec import pack, unpack_value
from saltern.messages.jobs import new_jid
from saltern.messages.operator import BusEvent, Publish, Published

log = Log(__name__)

RENDER_TIME_LIMIT = 60
STUCK_AFTER = 3.0  # seconds of a render, after which other entries no longer wait for it
MAX_WAITING_BYTES = 64 * 2**20
_OWN_TAGS = "salt/reactors/"


class Reaction(Struct):
    """The response of one entry of the `reactor` setting to one event."""

    entry: int
    task: ReactionTask
    source: str | None  # the sender of the event, if the event names no cause
    chain: Chain  # what led to the event

    @property
    def chain_after(self) -> Chain:
        """The chain of whatever this reaction causes."""
        return self.chain.then(self.entry)


class _Entry:
    """What one entry of the `reactor` setting is using."""

    def __init__(self, pattern: str, sls: str | list[str], renders_at_once: int) -> None:
        self.pattern, self.paths = pattern, [sls] if isinstance(sls, str) else sls
        self.render_slots = asyncio.Semaphore(renders_at_once)
        self.source_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.render_starts: list[float] = []
        self.waiting = self.waiting_bytes = 0

    def is_stuck(self) -> bool:
        return any(time.monotonic() - began > STUCK_AFTER for began in self.render_starts)


class Reactor:
    def __init__(
        self,
        config: MasterConfig,
        bus: Bus,
        workers: Workers,
        publisher: Publisher,
        runners: RunnerPool,
        tasks: Tasks,
    ) -> None:
        self._config, self._bus, self._workers = config, bus, workers
        self._publisher, self._runners, self._tasks = publisher, runners, tasks
        self.causes = Causes(tasks)
        threads = config.reactor_worker_threads
        self._entries = [_Entry(*item, threads) for each in config.reactor for item in each.items()]
        cores = max(2, os.cpu_count() or 2)  # more renders at once would only cost memory
        # The slow lane has room for every entry's share, since a render must not start twice.
        self._renders = FairPool[ReactionPlan](
            min(threads, cores),
            threads * len(self._entries),
            RENDER_TIME_LIMIT,
            succeeded=lambda plan: not plan.problems,
        )
        # A separate limit, so that long orchestrations cannot keep events from being rendered.
        self._runner_slots = FairSlots(threads, reserve=len(self._entries))
        self._source_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._dropped = 0
        self._throttled_log = Throttled(log)

    def listeners(self) -> Iterator[tuple[str, Listener]]:
        yield "salt/run/*/new", self.causes.runner_started
        for number, entry in enumerate(self._entries):
            yield entry.pattern, partial(self._enqueue, number)

    def report_dropped_events(self) -> None:
        if dropped := self._dropped:
            self._dropped = 0
            log.error("The reactor was full (reactor_worker_hwm), and dropped %d events", dropped)
            self._bus.fire(f"{_OWN_TAGS}overflow", {"dropped": dropped})

    def _enqueue(self, number: int, event: BusEvent) -> None:
        is_from_a_runner = event.tag.startswith(("salt/run/", "salt/wheel/"))
        if is_from_a_runner and event.data.get("user") == REACTOR_USER:
            return  # as in Salt, where it is common to react to every runner with another runner
        entry = self._entries[number]
        if self._is_full_for(entry):
            self._dropped += 1
            return
        source = source_of(event)
        task = ReactionTask(new_jid(), entry.paths, event.tag, pack(event.data))
        reaction = Reaction(number, task, source, self.causes.chain_of(event, number, source))
        entry.waiting += 1
        entry.waiting_bytes += len(task.data)
        self._tasks.start(self._react(reaction))

    def _is_full_for(self, entry: _Entry) -> bool:
        """An entry within its equal share has room, even if others have filled the queue."""
        entries, most = self._entries, self._config.reactor_worker_hwm
        count = min(sum(each.waiting for each in entries), entry.waiting * len(entries))
        size = min(sum(each.waiting_bytes for each in entries), entry.waiting_bytes * len(entries))
        return count >= most or size >= MAX_WAITING_BYTES

    async def _react(self, reaction: Reaction) -> None:
        entry = self._entries[reaction.entry]
        try:
            async with self._in_order(reaction):
                if not (actions := await self._render(reaction)):
                    return
                decision = decide(reaction.chain, reaction.entry, reaction.source)
                if decision == "run":
                    await self._publish_all(reaction, actions)
            if decision == "stop":
                self._report_loop(reaction)
                return
            if decision == "pause":
                await self._pause(reaction)
                async with self._in_order(reaction):
                    await self._publish_all(reaction, actions)
            runners = [action for action in actions if not action.job.target]
            await asyncio.gather(*(self._run_runner(reaction, action) for action in runners))
        finally:
            entry.waiting -= 1
            entry.waiting_bytes -= len(reaction.task.data)

    @contextlib.asynccontextmanager
    async def _in_order(self, reaction: Reaction) -> AsyncIterator[None]:
        """Keep one source's events in order, but let other entries pass one that is stuck."""
        entry, source = self._entries[reaction.entry], reaction.source or reaction.task.tag
        own_lock = entry.source_locks.setdefault(source, asyncio.Lock())
        async with contextlib.AsyncExitStack() as ahead_of_others:
            await ahead_of_others.enter_async_context(
                self._source_locks.setdefault(source, asyncio.Lock())
            )

            async def let_others_pass(delay: float) -> None:
                await asyncio.sleep(delay)
                while not entry.is_stuck():
                    await asyncio.sleep(1)
                await ahead_of_others.aclose()

            watch = self._tasks.start(let_others_pass(0 if own_lock.locked() else 1))
            try:
                async with own_lock:
                    yield
            finally:
                watch.cancel()

    async def _render(self, reaction: Reaction) -> list[Action]:
        self.causes.remember(reaction.task.id, reaction.chain_after)
        async with self._entries[reaction.entry].render_slots:
            owner = (reaction.entry, reaction.source)
            plan = await self._renders.run(owner, partial(self._ask_worker, reaction))
        for problem in plan.problems:
            self._report(reaction, problem)
        return plan.actions

    async def _ask_worker(self, reaction: Reaction) -> ReactionPlan:
        starts = self._entries[reaction.entry].render_starts
        starts.append(began := time.monotonic())
        try:
            plan: ReactionPlan = await self._workers.ask(
                reaction.task, ReactionPlan, RENDER_TIME_LIMIT
            )
        except WorkerError as error:
            return ReactionPlan(problems=[f"Rendering {error}"])
        finally:
            starts.remove(began)
        return plan

    async def _pause(self, reaction: Reaction) -> None:
        probe = await self.causes.pause(reaction.chain.cascade, reaction.entry, reaction.source)
        if probe.not_a_loop:
            reaction.chain, reaction.task.id = Chain(Cascade()), new_jid()
        self.causes.remember(reaction.task.id, reaction.chain_after)

    async def _publish_all(self, reaction: Reaction, actions: list[Action]) -> None:
        """Mark every job with its cause, and publish those that are for minions."""
        for action in actions:
            action.job.user = REACTOR_USER
            action.job.metadata = action.job.metadata | {CAUSED_BY: reaction.task.id}
            if action.job.target and (problem := await self._publish(action)):
                self._report(reaction, f"{action.name}: {problem}")

    async def _publish(self, action: Action) -> str:
        """Give what went wrong, or "" if nothing did."""
        request = Publish(action.job, action.delimiter, watch=False)
        try:
            async with contextlib.aclosing(self._publisher.publish(request)) as updates:
                published = await anext(updates)
        except SalternError as error:
            return str(error)
        assert isinstance(published, Published)
        if not published.minions:
            return f"No minions matched the target {action.job.target!r:.200}"
        if len(published.unreachable) == len(published.minions):
            return f"No target of job {published.jid} is connected"
        return ""

    async def _run_runner(self, reaction: Reaction, action: Action) -> None:
        job = action.job
        job.jid = new_jid()
        async with self._runner_slots.taken(reaction.entry):
            with self.causes.running_on_master(job.jid, reaction.chain_after):
                returned = await self._runners.run(job)
        if returned.retcode:
            kept = unpack_value(returned.kept) if returned.kept else returned.value
            why = kept if returned.raised else f"see salt-run jobs.lookup_jid {job.jid}"
            self._report(reaction, f"{action.name}: {job.function} failed: {why}")

    def _report_loop(self, reaction: Reaction) -> None:
        if reaction.entry not in (reported := reaction.chain.cascade.reported):
            reported.add(reaction.entry)
            self._report(reaction, "It keeps triggering itself, so the loop was stopped", "loop")

    def _report(self, reaction: Reaction, problem: str, kind: str = "error") -> None:
        tag, paths = reaction.task.tag, reaction.task.paths
        message = "The reaction %s to %s: %s"
        self._throttled_log.error((tag, problem), message, ", ".join(paths), tag, problem)
        if not tag.startswith(_OWN_TAGS):  # or a broken reaction to errors would trigger itself
            data = {"tag": tag, "sls": paths, "error": problem, f"_{CAUSED_BY}": reaction.task.id}
            self._bus.fire(f"{_OWN_TAGS}{kind}", data)

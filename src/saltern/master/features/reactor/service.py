"""Queueing events for the reactor, and starting the jobs that its SLS files declare."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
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
from saltern.master.jobs.publishing import Publisher
from saltern.master.workers.messages import Action, ReactionPlan, ReactionTask
from saltern.master.workers.pool import WorkerError, Workers
from saltern.master.workers.runner_pool import RunnerPool
from saltern.messages.automation import CAUSED_BY, REACTOR_USER
from saltern.messages.codec import pack
from saltern.messages.jobs import new_jid
from saltern.messages.operator import BusEvent, Publish, Published

log = Log(__name__)

RENDER_TIME_LIMIT = 60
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
        cores = max(2, os.cpu_count() or 2)  # more renders at once would only cost memory
        self._render_slots = asyncio.Semaphore(min(config.reactor_worker_threads, cores))
        # A separate limit, so that long orchestrations cannot keep events from being rendered.
        self._runner_slots = asyncio.Semaphore(config.reactor_worker_threads)
        self._source_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiting = self._waiting_bytes = self._dropped = 0
        self._throttled_log = Throttled(log)

    def listeners(self) -> Iterator[tuple[str, Listener]]:
        yield "salt/run/*/new", self.causes.runner_started
        entries = [entry for mapping in self._config.reactor for entry in mapping.items()]
        for number, (pattern, sls) in enumerate(entries):
            yield pattern, partial(self._enqueue, number, [sls] if isinstance(sls, str) else sls)

    def report_dropped_events(self) -> None:
        if dropped := self._dropped:
            self._dropped = 0
            log.error("The reactor was full (reactor_worker_hwm), and dropped %d events", dropped)
            self._bus.fire(f"{_OWN_TAGS}overflow", {"dropped": dropped})

    def _enqueue(self, entry: int, paths: list[str], event: BusEvent) -> None:
        is_from_a_runner = event.tag.startswith(("salt/run/", "salt/wheel/"))
        if is_from_a_runner and event.data.get("user") == REACTOR_USER:
            return  # as in Salt, where it is common to react to every runner with another runner
        is_full = self._waiting >= self._config.reactor_worker_hwm
        if is_full or self._waiting_bytes >= MAX_WAITING_BYTES:
            self._dropped += 1
            return
        source = source_of(event)
        task = ReactionTask(new_jid(), paths, event.tag, pack(event.data))
        reaction = Reaction(entry, task, source, self.causes.chain_of(event, entry, source))
        self._waiting += 1
        self._waiting_bytes += len(task.data)
        self._tasks.start(self._react(reaction))

    async def _react(self, reaction: Reaction) -> None:
        # The lock keeps one source's events in order, and to one render slot between them.
        lock = self._source_locks.setdefault(reaction.source or reaction.task.tag, asyncio.Lock())
        try:
            async with lock:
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
                async with lock:
                    await self._publish_all(reaction, actions)
            runners = [action for action in actions if not action.job.target]
            await asyncio.gather(*(self._run_runner(reaction, action) for action in runners))
        finally:
            self._waiting -= 1
            self._waiting_bytes -= len(reaction.task.data)

    async def _render(self, reaction: Reaction) -> list[Action]:
        self.causes.remember(reaction.task.id, reaction.chain_after)
        async with self._render_slots:
            try:
                plan = await self._workers.ask(reaction.task, ReactionPlan, RENDER_TIME_LIMIT)
            except WorkerError as error:
                plan = ReactionPlan(problems=[f"Rendering {error}"])
        for problem in plan.problems:
            self._report(reaction, problem)
        actions: list[Action] = plan.actions
        return actions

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
        async with self._runner_slots:
            with self.causes.running_on_master(job.jid, reaction.chain_after):
                returned = await self._runners.run(job)
        if returned.retcode:
            why = returned.value if returned.raised else f"see salt-run jobs.lookup_jid {job.jid}"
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

"""The reactor: from events to jobs. Templates render in workers; this is what is on the loop."""

import asyncio
import contextlib
import os
import time
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Struct

from saltern.errors import SalternError
from saltern.logs import Log, Throttled
from saltern.master.features.loop_guard import Family, Lineage, Workplaces, judge
from saltern.master.parts import Parts
from saltern.master.workers.messages import Action, ReactionOrder, ReactionPlan
from saltern.master.workers.pool import WorkerError, Workers
from saltern.messages.automation import CAUSED_BY, REACTOR_USER
from saltern.messages.codec import pack
from saltern.messages.jobs import Result, new_jid
from saltern.messages.operator import BusEvent, Publish, Published
from saltern.store.jobs import JobRecord
from saltern.tree.recent import Recent

log = Log(__name__)

RENDER_TIME_LIMIT = 60
MAX_WAITING_BYTES = 64 * 2**20
_REMEMBERED_CAUSES = 20_000
_OWN_TAGS = "salt/reactors/"
_HERE = ""  # the master, as a place where reactions work


def install(parts: Parts) -> None:
    core = parts.core
    entries = [entry for mapping in core.config.reactor for entry in mapping.items()]
    if not entries:
        return
    workers = Workers(parts.runners.fork_server)
    parts.cleanup.callback(workers.retire_idle, 0)
    reactor = Reactor(parts, workers)
    listen = core.bus.listening
    parts.cleanup.enter_context(listen("salt/run/*/new", reactor.note_runner))
    for number, (pattern, paths) in enumerate(entries):
        entry = Entry(number, [paths] if isinstance(paths, str) else paths)
        parts.cleanup.enter_context(listen(pattern, partial(reactor.hear, entry)))
    core.dispatcher.onlookers.append(reactor.note_target)
    core.tasks.every(2, reactor.tidy)


class Entry(Struct, frozen=True):
    number: int
    paths: list[str]


class Reaction(Struct):
    entry: Entry
    order: ReactionOrder
    place: str | None  # where its event came from, if that event names no cause
    lineage: Lineage


class Trial(Struct):
    """The held reactions of one family wait on this."""

    suspects: set[tuple[int, str | None]]  # entries and places
    is_over: asyncio.Event
    is_acquitted: bool = False


class Reactor:
    def __init__(self, parts: Parts, workers: Workers) -> None:
        self._core, self._publisher, self._runners = parts.core, parts.publisher, parts.runners
        self._workers, config = workers, parts.core.config
        cores = max(2, os.cpu_count() or 2)  # more renders at once would only cost memory
        self._render_seats = asyncio.Semaphore(min(config.reactor_worker_threads, cores))
        # Seats of their own, so that long orchestrations cannot keep events from being rendered.
        self._runner_seats = asyncio.Semaphore(config.reactor_worker_threads)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiting = self._waiting_bytes = self._dropped = 0
        self._lineages: Recent[Lineage] = Recent(_REMEMBERED_CAUSES)  # by reaction or job id
        self._places = Workplaces()
        self._trials: dict[Family, Trial] = {}
        self._complaints = Throttled(log)

    # --- What leads to what ---

    def note_runner(self, event: BusEvent) -> None:
        if lineage := self._lineages.get(_named_cause(event.data)):
            self._lineages.add(str(event.data.get("jid")), lineage)

    def note_target(self, record: JobRecord, result: Result) -> None:
        if result.state not in ("sent", "running"):
            self._places.end(result.minion, result.jid, time.monotonic())
        elif lineage := self._lineages.get(str(record.job.metadata.get(CAUSED_BY))):
            self._places.begin(result.minion, result.jid, lineage, time.monotonic())

    def _lineage(self, entry: Entry, event: BusEvent, place: str | None) -> Lineage:
        if place is None:
            return self._lineages.get(_named_cause(event.data)) or Lineage(Family())
        if suspect := self._places.suspect(place, time.monotonic()):
            return suspect
        for trial in self._trials.values():
            if (entry.number, place) in trial.suspects:  # it speaks with nothing to prompt it
                trial.is_acquitted = True
                trial.is_over.set()
        return Lineage(Family())

    # --- Reacting ---

    def hear(self, entry: Entry, event: BusEvent) -> None:
        is_runners = event.tag.startswith(("salt/run/", "salt/wheel/"))
        if is_runners and event.data.get("user") == REACTOR_USER:
            return  # as in Salt, whose users react to every runner's end with another runner
        is_full = self._waiting >= self._core.config.reactor_worker_hwm
        if is_full or self._waiting_bytes >= MAX_WAITING_BYTES:
            self._dropped += 1
            return
        place = _place_of(event)
        order = ReactionOrder(new_jid(), entry.paths, event.tag, pack(event.data))
        reaction = Reaction(entry, order, place, self._lineage(entry, event, place))
        self._waiting += 1
        self._waiting_bytes += len(order.data)
        self._core.tasks.start(self._react(reaction))

    def tidy(self) -> None:
        self._workers.retire_idle()
        self._places.tidy(time.monotonic())
        if dropped := self._dropped:
            self._dropped = 0
            log.error("The reactor was full (reactor_worker_hwm), and dropped %d events", dropped)
            self._core.bus.fire(f"{_OWN_TAGS}overflow", {"dropped": dropped})

    async def _react(self, reaction: Reaction) -> None:
        try:
            # One source's events are acted on in their order, and take one seat between them.
            source = reaction.place or reaction.order.tag
            async with self._turns.setdefault(source, asyncio.Lock()):
                actions = await self._plan(reaction)
                if not actions:
                    return
                verdict = judge(reaction.lineage, reaction.entry.number, reaction.place)
                runners = await self._publish_all(reaction, actions) if verdict == "go" else []
            if verdict == "stop":
                self._report_loop(reaction)
            elif verdict == "hold":
                await self._stand_trial(reaction)
                async with self._turns.setdefault(source, asyncio.Lock()):
                    runners = await self._publish_all(reaction, actions)
            await asyncio.gather(*(self._run(reaction, action) for action in runners))
        finally:
            self._waiting -= 1
            self._waiting_bytes -= len(reaction.order.data)

    async def _plan(self, reaction: Reaction) -> list[Action]:
        self._lineages.add(reaction.order.id, reaction.lineage.then(reaction.entry.number))
        async with self._render_seats:
            try:
                plan = await self._workers.ask(reaction.order, ReactionPlan, RENDER_TIME_LIMIT)
            except WorkerError as error:
                plan = ReactionPlan(problems=[f"Rendering {error}"])
        for problem in plan.problems:
            self._report(reaction, problem)
        actions: list[Action] = plan.actions
        return actions

    async def _publish_all(self, reaction: Reaction, actions: list[Action]) -> list[Action]:
        """Send the jobs that are for minions, and return the others."""
        for action in actions:
            action.job.user = REACTOR_USER
            action.job.metadata = action.job.metadata | {CAUSED_BY: reaction.order.id}
            if action.job.target and (problem := await self._publish(action)):
                self._report(reaction, f"{action.name}: {problem}")
        return [action for action in actions if not action.job.target]

    async def _publish(self, action: Action) -> str:
        request = Publish(action.job, action.delimiter, watch=False)
        try:
            async with contextlib.aclosing(self._publisher.publish(request)) as news:
                published = await anext(news)
        except SalternError as error:
            return str(error)
        assert isinstance(published, Published)
        if not published.minions:
            return f"No minions matched the target {action.job.target!r:.200}"
        if len(published.unreachable) == len(published.minions):
            return f"No target of job {published.jid} is connected"
        return ""

    async def _run(self, reaction: Reaction, action: Action) -> None:
        job = action.job
        job.jid = new_jid()
        async with self._runner_seats:
            lineage = reaction.lineage.then(reaction.entry.number)
            self._places.begin(
                _HERE, job.jid, self._lineages.add(job.jid, lineage), time.monotonic()
            )
            try:
                returned = await self._runners.run(job)
            finally:
                self._places.end(_HERE, job.jid, time.monotonic())
        if returned.retcode:
            why = returned.value if returned.raised else f"see salt-run jobs.lookup_jid {job.jid}"
            self._report(reaction, f"{action.name}: {job.function} failed: {why}")

    # --- The brake ---

    async def _stand_trial(self, reaction: Reaction) -> None:
        family = reaction.lineage.family
        if not (trial := self._trials.get(family)):
            trial = self._trials[family] = Trial(set(), asyncio.Event())
            self._core.tasks.start(self._preside(family, trial))
        trial.suspects.add((reaction.entry.number, reaction.place))
        await trial.is_over.wait()
        if trial.is_acquitted:
            reaction.lineage, reaction.order.id = Lineage(Family()), new_jid()
        self._lineages.add(reaction.order.id, reaction.lineage.then(reaction.entry.number))

    async def _preside(self, family: Family, trial: Trial) -> None:
        while not trial.is_acquitted and (now := time.monotonic()) < family.silent_by(now):
            await asyncio.sleep(0.1)
        if not trial.is_acquitted:
            family.trials.update({entry for entry, _ in trial.suspects})
        del self._trials[family]
        trial.is_over.set()

    def _report_loop(self, reaction: Reaction) -> None:
        if reaction.entry.number not in (reported := reaction.lineage.family.reported):
            reported.add(reaction.entry.number)
            self._report(reaction, "It keeps triggering itself, so the loop was stopped", "loop")

    def _report(self, reaction: Reaction, problem: str, kind: str = "error") -> None:
        tag, paths = reaction.order.tag, reaction.entry.paths
        message = "The reaction %s to %s: %s"
        self._complaints.error((tag, problem), message, ", ".join(paths), tag, problem)
        if not tag.startswith(_OWN_TAGS):  # or a broken handler of errors would be a loop
            data = {"tag": tag, "sls": paths, "error": problem, f"_{CAUSED_BY}": reaction.order.id}
            self._core.bus.fire(f"{_OWN_TAGS}{kind}", data)


def _place_of(event: BusEvent) -> str | None:
    """Who sent an event that does not tell its cause; None for one that does, or has none."""
    if event.data.get("cmd") == "_minion_event" or "salt/beacon/" in event.tag:
        return str(event.data.get("id"))
    if _named_cause(event.data):
        return None
    if event.data.get("cmd") == "_return":  # a minion's own job may be a reaction's doing
        return str(event.data.get("id"))
    return None if event.tag.startswith(("salt/", "syndic/")) else _HERE


def _named_cause(data: dict[Any, Any]) -> str:
    metadata = data.get("metadata")
    cause = metadata.get(CAUSED_BY) if isinstance(metadata, dict) else None
    return str(cause or data.get(f"_{CAUSED_BY}") or "")

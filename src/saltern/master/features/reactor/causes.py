"""Tracking which reaction caused which event, and running the probes of `loop_guard`."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from saltern.daemon.running import Tasks
from saltern.master.features.reactor.loop_guard import Cascade, Chain, RecentJobs
from saltern.messages.automation import CAUSED_BY
from saltern.messages.jobs import Result
from saltern.messages.operator import BusEvent
from saltern.store.jobs import JobRecord
from saltern.tree.lru_cache import LruCache

_REMEMBERED_CAUSES = 20_000
_THE_MASTER = ""  # as a source of events, and as the host of a runner


class LoopProbe(Struct):
    """A pause of the reactions of one cascade, to see whether their events stop."""

    paused: set[tuple[int, str | None]] = set()  # entries, each with its event's source
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    not_a_loop: bool = False


class Causes:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._chains: LruCache[Chain] = LruCache(_REMEMBERED_CAUSES)  # by reaction id or job id
        self._jobs = RecentJobs()
        self._probes: dict[Cascade, LoopProbe] = {}

    def remember(self, reaction_id: str, chain: Chain) -> None:
        self._chains.add(reaction_id, chain)

    def runner_started(self, event: BusEvent) -> None:
        """A runner that a reaction has caused passes that reaction's chain on."""
        if chain := self._chains.get(_named_cause(event.data)):
            self._chains.add(str(event.data.get("jid")), chain)

    def target_changed(self, record: JobRecord, result: Result) -> None:
        if result.state not in ("sent", "running"):
            self._jobs.end(result.minion, result.jid, time.monotonic())
        elif chain := self._chains.get(str(record.job.metadata.get(CAUSED_BY))):
            self._jobs.begin(result.minion, result.jid, chain, time.monotonic())

    @contextlib.contextmanager
    def running_on_master(self, jid: str, chain: Chain) -> Iterator[None]:
        self._chains.add(jid, chain)
        self._jobs.begin(_THE_MASTER, jid, chain, time.monotonic())
        try:
            yield
        finally:
            self._jobs.end(_THE_MASTER, jid, time.monotonic())

    def chain_of(self, event: BusEvent, entry: int, source: str | None) -> Chain:
        """The chain that led to an event; a new one if no reaction did."""
        if source is None:
            return self._chains.get(_named_cause(event.data)) or Chain(Cascade())
        if chain := self._jobs.guess_chain(source, time.monotonic()):
            return chain
        for probe in self._probes.values():
            if (entry, source) in probe.paused:  # it sends events with no reaction to cause them
                probe.not_a_loop = True
                probe.finished.set()
        return Chain(Cascade())

    async def pause(self, cascade: Cascade, entry: int, source: str | None) -> LoopProbe:
        """Wait for the end of this cascade's probe, starting one if there is none."""
        if not (probe := self._probes.get(cascade)):
            probe = self._probes[cascade] = LoopProbe()
            self._tasks.start(self._run_probe(cascade, probe))
        probe.paused.add((entry, source))
        await probe.finished.wait()
        return probe

    def prune(self) -> None:
        self._jobs.prune(time.monotonic())

    async def _run_probe(self, cascade: Cascade, probe: LoopProbe) -> None:
        while not probe.not_a_loop and (now := time.monotonic()) < cascade.probe_deadline(now):
            await asyncio.sleep(0.1)
        if not probe.not_a_loop:
            cascade.silent_probes.update({entry for entry, _ in probe.paused})
        del self._probes[cascade]
        probe.finished.set()


def source_of(event: BusEvent) -> str | None:
    """The sender of an event whose cause must be guessed; None if there is nothing to guess."""
    if event.data.get("cmd") == "_minion_event" or "salt/beacon/" in event.tag:
        return str(event.data.get("id"))
    if _named_cause(event.data):
        return None
    if event.data.get("cmd") == "_return":  # a reaction may have made the minion start this job
        return str(event.data.get("id"))
    return None if event.tag.startswith(("salt/", "syndic/")) else _THE_MASTER


def _named_cause(data: dict[Any, Any]) -> str:
    metadata = data.get("metadata")
    cause = metadata.get(CAUSED_BY) if isinstance(metadata, dict) else None
    return str(cause or data.get(f"_{CAUSED_BY}") or "")

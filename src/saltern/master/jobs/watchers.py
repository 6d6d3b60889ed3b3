"""Telling those who wait for a job, and the event bus, what becomes of its targets."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from saltern.daemon.results import return_event
from saltern.master.bus import Bus
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.messages.link import Progress, Revealed
from saltern.store.jobs import JobRecord

News = Result | Progress


class _Watch:
    def __init__(self, tell: Callable[[News], object]) -> None:
        self.tell = tell
        self.revealed: dict[str, bytes] = {}


class Watchers:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watches: dict[str, _Watch] = {}
        # Passes on what a master above may be waiting to show.
        self.on_note: Callable[[JobRecord, Progress | Revealed], object] = lambda *_: None
        self.on_unwatched: Callable[[Progress], object] = lambda _: None

    @contextlib.contextmanager
    def watching(self, jid: str, tell: Callable[[News], object]) -> Iterator[None]:
        self._watches[jid] = _Watch(tell)
        try:
            yield
        finally:
            del self._watches[jid]

    def announce(self, record: JobRecord, minions: list[str]) -> None:
        job = record.job
        facts: dict[str, Any] = {"jid": job.jid, "user": job.user}
        facts |= {"tgt": job.target, "tgt_type": job.target_type}
        facts |= {"metadata": job.metadata} if job.metadata else {}
        self._bus.fire(
            f"salt/job/{job.jid}/new",
            lambda: facts | {"fun": job.function, "arg": job.salt_arguments, "minions": minions},
            upward=not record.parents,
        )

    def is_watched(self, jid: str) -> bool:
        return jid in self._watches

    def watched(self) -> list[str]:
        return list(self._watches)

    def show(self, record: JobRecord, result: Result) -> None:
        if result.state != "sent" and (watch := self._watches.get(result.jid)):
            secret = watch.revealed.pop(result.minion, None) if result.returned else None
            watch.tell(replace(result, value=secret) if secret else result)

    def observe(self, record: JobRecord, result: Result) -> None:
        if result.state not in OPEN_STATES and result.state != "unmatched":
            self._bus.fire(
                f"salt/job/{result.jid}/ret/{result.minion}",
                lambda: return_event(record.job, result),
                upward=not record.parents and not record.origin,  # else it goes up as a result
            )

    def note(self, record: JobRecord, note: Progress | Revealed) -> None:
        self.on_note(record, note)
        if isinstance(note, Progress) and note.jid not in self._watches:
            self.on_unwatched(note)
        if watch := self._watches.get(note.jid):
            if isinstance(note, Revealed):
                watch.revealed[note.minion] = note.value
            else:
                watch.tell(note)

"""Posting this master's changes to the feed, and applying those of the other masters."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from saltern.errors import StoreError
from saltern.master.bus import Bus, Data
from saltern.master.fleet.directory import Directory
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.watchers import Watchers
from saltern.messages.codec import pack, unpack, unpack_value
from saltern.messages.jobs import Result
from saltern.messages.link import Progress, Revealed
from saltern.store.feed import (
    Feed,
    Happened,
    JobSaved,
    MemberChanged,
    Note,
    SealedAnswer,
    Send,
    TargetChanged,
)
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer


class Replication:
    def __init__(
        self,
        store: MasterStore,
        feed: Feed,
        bus: Bus,
        directory: Directory,
        dispatcher: Dispatcher,
        watchers: Watchers,
        sealer: Sealer,
    ) -> None:
        self._sealer = sealer
        self._store, self.feed, self._bus = store, feed, bus
        self._directory, self._dispatcher, self._watchers = directory, dispatcher, watchers
        self.on_member_changed: Callable[[str], object] = lambda name: None
        bus.broadcast = self._post_event
        directory.on_write = lambda via, name: feed.post(MemberChanged(via, name))
        dispatcher.on_job_saved = lambda: feed.post(JobSaved())
        dispatcher.observers.append(self._post_target)
        watchers.on_unwatched = self._post_update

    def read_feed(self) -> None:
        """Runs at the start of each transaction."""
        notes = [note for own, note in self.feed.news() if not own or isinstance(note, Happened)]
        for note in notes:
            if isinstance(note, MemberChanged):
                self._directory.reread(note.via, note.name)
            elif isinstance(note, JobSaved):
                self._dispatcher.record.cache_clear()
        if notes:  # the rest is deferred, so that it does not interrupt the transaction's caller
            asyncio.get_running_loop().call_soon(self._apply, notes)

    def handle_leader_events(self) -> None:
        """Pass new events to the listeners that act on them, such as the reactor."""
        for event in self.feed.take_for_leader():
            self._store.db.after_commit(partial(self._notify, event, passive=False))

    def show_watched_jobs(self) -> None:
        """Show stored results again: a commit may have succeeded though its connection broke."""
        for jid in self._watchers.watched():
            for result in self._store.jobs.results(jid):
                self._watchers.show_result(self._dispatcher.record(jid), result)

    def _post_event(self, tags: list[str], data: Data, when: float) -> None:
        self.feed.post(Happened(tags, pack(data), when))

    def _post_target(self, _: JobRecord, result: Result) -> None:
        self.feed.post(TargetChanged(replace(result, value=b"", job=None)))

    def _post_update(self, update: Progress | Revealed) -> None:
        if isinstance(update, Revealed):
            self.feed.post(SealedAnswer(update.jid, self._sealer.seal(pack(update))))
        else:
            self.feed.post(update)

    def _show_answer(self, note: SealedAnswer) -> None:
        with contextlib.suppress(LookupError):  # the job has been pruned since
            record = self._dispatcher.record(note.jid)
            is_awaited = record.parents or self._watchers.is_watched(note.jid)
            if is_awaited and (plain := self._sealer.open(note.sealed)):
                self._watchers.show_here(record, unpack(plain, Revealed))

    def _apply(self, notes: list[Note]) -> None:
        to_send = defaultdict[tuple[str, str], list[str]](list)
        with contextlib.suppress(StoreError):
            for note in notes:
                match note:
                    case Happened():
                        self._notify(note, passive=True)
                    case TargetChanged():
                        self._target_changed(note.result)
                    case Progress() if self._watchers.is_watched(note.jid):
                        self._watchers.show_update(self._dispatcher.record(note.jid), note)
                    case SealedAnswer():
                        self._show_answer(note)
                    case Send() if note.holder == self._store.holder:
                        to_send[note.jid, note.via] += note.minions
                    case MemberChanged(via=""):
                        self.on_member_changed(note.name)
            for (jid, via), minions in to_send.items():
                self._dispatcher.forward(jid, via, minions)
            for listener in self._store.outbox.listeners:
                self._store.db.after_commit(listener)

    def _target_changed(self, result: Result) -> None:
        if result.returned and self._watchers.is_watched(result.jid):  # the feed has no value
            result = self._store.jobs.result(result.jid, result.minion) or result
        with contextlib.suppress(LookupError):  # the job has been pruned since
            self._dispatcher.notify_committed(self._dispatcher.record(result.jid), result)

    def _notify(self, event: Happened, passive: bool) -> None:
        data = unpack_value(event.data)
        self._bus.notify(event.names, data if isinstance(data, dict) else {}, event.time, passive)

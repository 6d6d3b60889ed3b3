"""Telling those who wait for a job, and the event bus, what becomes of its targets."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from saltern.daemon.results import MAX_RESULT_BYTES, return_event
from saltern.master.bus import Bus
from saltern.master.jobs.inbox import JobInbox
from saltern.messages.codec import pack
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.messages.link import Progress, Revealed
from saltern.secrecy import MASK
from saltern.store.jobs import JobRecord

MAX_REVEALED_BYTES = 128 * 2**20


class _Watch:
    def __init__(self, inbox: JobInbox) -> None:
        self.inbox = inbox
        self._revealed: dict[str, bytes] = {}  # by minion, until its result comes
        self._size = 0

    def keep_revealed(self, update: Revealed) -> None:
        """Past the limit, the caller is told that its answer was lost."""
        self.take_revealed(update.minion)
        if self._size < MAX_REVEALED_BYTES:
            self._revealed[update.minion] = update.value
            self._size += len(update.value)

    def take_revealed(self, minion: str) -> bytes:
        value = self._revealed.pop(minion, b"")
        self._size -= len(value)
        return value


class Watchers:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watches: dict[str, _Watch] = {}
        # The caller may wait on a master above, or on another master of the cluster.
        self.on_update: Callable[[JobRecord, Progress | Revealed], object] = lambda *_: None
        self.on_unwatched: Callable[[Progress | Revealed], object] = lambda _: None

    @contextlib.contextmanager
    def watching(self, jid: str, inbox: JobInbox) -> Iterator[None]:
        self._watches[jid] = _Watch(inbox)
        try:
            yield
        finally:
            del self._watches[jid]

    def fire_new_event(self, record: JobRecord, minions: list[str]) -> None:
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

    def show_result(self, record: JobRecord, result: Result) -> None:
        if result.state != "sent" and (watch := self._watches.get(result.jid)):
            real = watch.take_revealed(result.minion) if result.returned else None
            shown = _for_the_caller(result, real)
            watch.inbox.put_result(shown, is_as_stored=shown is result)

    def fire_return_event(self, record: JobRecord, result: Result) -> None:
        if result.state not in OPEN_STATES and result.state != "unmatched":
            self._bus.fire(
                f"salt/job/{result.jid}/ret/{result.minion}",
                lambda: return_event(record.job, result),
                upward=not record.parents and not record.origin,  # parents get those as results
            )

    def show_update(self, record: JobRecord, update: Progress | Revealed) -> None:
        if update.jid not in self._watches:
            self.on_unwatched(update)
        self.show_here(record, update)

    def show_here(self, record: JobRecord, update: Progress | Revealed) -> None:
        self.on_update(record, update)
        if watch := self._watches.get(update.jid):
            if isinstance(update, Revealed):
                watch.keep_revealed(update)
            else:
                watch.inbox.put_progress(update)


def _for_the_caller(result: Result, real: bytes | None) -> Result:
    """A masked value must not pass for the answer. A state run's report is only ever read."""
    # Release 0.1.0 sets no flag. Without flag or mask, this is a note that the value was dropped.
    if real and (result.is_redacted or MASK.encode() in result.value):
        kept = result.value if len(real) + len(result.value) <= MAX_RESULT_BYTES else b""
        return replace(result, value=real, is_redacted=False, kept=kept)
    if not result.is_redacted or result.outputter == "highstate":
        return result
    error = (
        f"ERROR: The job ran and {result.state}, but its answer holds a secret and was lost with a "
        f"link. For the redacted copy: salt-run jobs.lookup_jid {result.jid}"
    )
    return replace(result, state="failed", value=pack(error), retcode=1, outputter=None)

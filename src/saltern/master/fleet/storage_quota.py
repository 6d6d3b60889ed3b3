"""Keeping what one minion sends of its own accord from filling its master's store."""

import time

from saltern.link.pacing import RateLimit, clock
from saltern.logs import Log, Throttled
from saltern.master.bus import Bus
from saltern.messages.events import Event
from saltern.messages.jobs import Result
from saltern.messages.sizes import VERDICT_BYTES, verdict_of, weight_of
from saltern.store.master import MasterStore

log = Log(__name__)

MAX_EVENT_RUNS = 10_000  # for each minion, in the record of which events have been here
_EVENTS_BETWEEN_TRIMS = 256
_FEED_SECONDS = 600  # for which a cluster's feed keeps each event
_NOTE = "The output was dropped: this minion's own jobs passed the master's minion_quota_bytes."


class StorageQuota:
    """The quota follows the minion's id, whichever syndic or master of a cluster it comes by."""

    def __init__(self, store: MasterStore, bus: Bus, quota: int) -> None:
        self._store, self._bus, self._quota = store, bus, quota
        # A single master stores no events. A cluster does, with the results that they announce.
        self._feed = RateLimit(quota / _FEED_SECONDS, quota) if store.shared else None
        self._events = 0
        self._throttled_log = Throttled(log, interval=3600)

    def admit_job(self, result: Result) -> Result:
        """What to store of a job that a minion started itself."""
        size = weight_of(result)
        if size <= VERDICT_BYTES or self._fits_feed((result.minion, "jobs"), size):
            return result
        self._tell(result.minion, "outputs", "the output of its newest jobs is dropped")
        return verdict_of(result, _NOTE)

    def charge_job(self, result: Result) -> None:
        own_jobs, minion = self._store.own_jobs, result.minion
        own_jobs.charge(result, time.time())
        freed = own_jobs.keep_within(minion, self._quota, _NOTE)
        if freed.outputs:
            self._tell(minion, "outputs", "the output of its oldest jobs is dropped")
        if freed.jobs:
            self._tell(minion, "jobs", "its oldest jobs are deleted, the failed ones last")

    def admits_event(self, event: Event) -> bool:
        if not event.origin:
            return True
        self._events += 1
        if self._events % _EVENTS_BETWEEN_TRIMS == 0:  # so a sender is checked as often as it sends
            self._store.forget_old_events(event.origin, keep=MAX_EVENT_RUNS)
        # Reports on schedules hold verdicts, so other events must not crowd them out.
        kind = "schedules" if event.tag.startswith("salt/schedule/") else "events"
        if self._fits_feed((event.origin, kind), weight_of(event) + 256):
            return True
        self._tell(event.origin, "events", "its events are dropped until it slows down")
        return False

    def _fits_feed(self, subject: tuple[str, str], size: int) -> bool:
        return not self._feed or self._feed.allows(subject, clock(), size)

    def _tell(self, minion: str, dropped: str, consequence: str) -> None:
        message = "%s is over minion_quota_bytes (%d), so %s"
        if self._throttled_log.warning(
            (minion, dropped), message, minion, self._quota, consequence
        ):
            data = {"id": minion, "quota": self._quota, "dropped": dropped}
            self._bus.fire(f"salt/minion/{minion}/quota", data)

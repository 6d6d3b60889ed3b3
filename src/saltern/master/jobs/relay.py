"""Carrying out, at a site, the jobs of the masters above it. No sockets, and no clock of its own.

To a parent a site behaves as a ledger does: however often and by whichever parent it is asked, it
sends a job to a minion once and gives the same answer.
"""

from collections.abc import Callable, Iterable
from functools import partial

from saltern.errors import TargetError
from saltern.master.fleet.directory import MAX_DEPTH, Directory, Selection
from saltern.master.fleet.minion_limits import select_within_limit
from saltern.master.jobs.dispatch import Dispatcher
from saltern.messages.base import Message
from saltern.messages.jobs import OPEN_STATES, Job, Result, State
from saltern.messages.link import Assign, Deliver, Inquire, Recheck
from saltern.messages.peers import asking_minion
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.targeting.expression import parse_target


class Relay:
    """A parent is known by the epoch of its store. `memory` is how long this one keeps jobs."""

    def __init__(
        self,
        store: MasterStore,
        dispatcher: Dispatcher,
        directory: Directory,
        now: Callable[[], float],
        memory: float,
    ) -> None:
        self._store, self._dispatcher, self._directory = store, dispatcher, directory
        self._now, self._memory = now, memory or float("inf")
        self.live_parents: dict[str, Callable[[Message], object]] = {}
        self.on_new_job: Callable[[JobRecord, list[str]], object] = lambda *_: None
        dispatcher.observers.append(self._spool)
        dispatcher.onlookers.append(self._pass_up_if_open)

    def assign(self, order: Assign, parent: str, time_left: float) -> None:
        jid, now = order.job.jid, self._now()
        if self._store.epoch in order.path or len(order.path) > MAX_DEPTH:
            cause = "Its path leads round a cycle of syndics."
            self._tell(parent, jid, order.minions, "unreachable", cause)
            return
        fresh = JobRecord(order.job, now, now + time_left, queue=order.queue, path=order.path)
        fresh.recheck = order.recheck
        record, minions = self._join(fresh, order.minions, parent, order.epoch == self._store.epoch)
        if now >= record.start_by:
            cause = "The job reached its site after the start deadline, and was not sent."
            self._dispatcher.close(record, minions, "unreachable", cause)
        elif minions := self._still_matching(record, minions):
            self.on_new_job(record, minions)
            self._dispatcher.publish(record, {m: self._directory.routes(m) for m in minions})

    def inquire(self, inquiry: Inquire, parent: str) -> None:
        tombstone = JobRecord(Job("(never arrived)", jid=inquiry.jid), self._now(), self._now())
        would_know = inquiry.epoch == self._store.epoch and inquiry.age < self._memory
        record, minions = self._join(tombstone, inquiry.minions, parent, would_know)
        cause = "The job never reached its site, and now will not be sent."
        self._dispatcher.close(record, minions, "unreachable", cause)

    def pass_up(self, record: JobRecord, message: Message) -> None:
        """Tell the job's parents something that need not survive a broken link."""
        for parent in record.parents:
            if send := self.live_parents.get(parent):
                send(message)

    def _join(
        self, fresh: JobRecord, minions: list[str], parent: str, would_know: bool
    ) -> tuple[JobRecord, list[str]]:
        """Answer for the targets that are on record. Return the job, and those that are new."""
        jid = fresh.job.jid
        known = self._store.jobs.job(jid)
        record, new = known or fresh, []
        if record.origin:
            self._tell(parent, jid, minions, "lost", "Its site has another job with this id.")
            return record, []
        for minion in dict.fromkeys(minions):
            if known and (result := self._store.jobs.result(jid, minion)):
                self._report(result, [parent])
            else:
                new.append(minion)
        if not would_know:
            cause = "Its site no longer has the records to tell whether the job was sent."
            self._tell(parent, jid, new, "lost", cause)
            new = []
        if parent not in record.parents and (known or new):
            record.parents.append(parent)
            self._dispatcher.save_job(record)
        return record, new

    def _still_matching(self, record: JobRecord, minions: list[str]) -> list[str]:
        if not (recheck := record.recheck):
            return minions
        try:
            found = self._select(record.job, recheck, minions)
        except TargetError as error:
            cause = f"Its site cannot apply the target: {error}"
            self._dispatcher.close(record, minions, "unreachable", cause)
            return []
        views = filter(None, map(self._directory.member, found.unjudged))
        unjudged = [member.id for member in views if member.connected]
        cause = "Its site has no pillar for it to match the target against."
        self._dispatcher.close(record, unjudged, "unreachable", cause)
        kept = found.matched + found.undecided
        self._dispatcher.close(record, sorted({*minions} - {*kept, *unjudged}), "unmatched", "")
        return kept

    def _select(self, job: Job, recheck: Recheck, minions: list[str]) -> Selection:
        target = parse_target(job.target, job.target_type, recheck.nodegroups, recheck.delimiter)
        if asking_minion(job.user):
            return select_within_limit(self._directory, target, minions)
        return self._directory.select(target, minions)

    def _spool(self, record: JobRecord, result: Result) -> None:
        if result.state not in OPEN_STATES:
            self._store.outbox.put(result, record.parents)

    def _pass_up_if_open(self, record: JobRecord, result: Result) -> None:
        if result.state in OPEN_STATES - {"sent"}:
            self.pass_up(record, Deliver(result))

    def _report(self, result: Result, parents: list[str]) -> None:
        if result.state not in OPEN_STATES:
            self._store.outbox.put(result, parents)
            return
        for send in filter(None, map(self.live_parents.get, parents)):
            self._store.db.after_commit(partial(send, Deliver(result)))

    def _tell(
        self, parent: str, jid: str, minions: Iterable[str], state: State, cause: str
    ) -> None:
        """Close one parent's path, without a record here."""
        for minion in minions:
            self._report(Result(jid, state, minion, cause=cause), [parent])

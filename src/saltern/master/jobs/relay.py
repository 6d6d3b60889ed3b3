"""Running the jobs of the masters above. It has no sockets and no clock of its own.

A site is a lower master with its minions. It behaves as a minion's ledger does: however often and
by whichever parent it is asked, it sends a job to a minion once and gives the same answer.
"""

from collections.abc import Callable, Iterable
from functools import partial

from saltern.errors import TargetError
from saltern.logs import Log
from saltern.master.fleet.directory import MAX_DEPTH, Directory, Selection
from saltern.master.fleet.matching import Matcher
from saltern.master.jobs.dispatch import Dispatcher
from saltern.messages.base import Message
from saltern.messages.jobs import OPEN_STATES, Job, Result, State
from saltern.messages.link import Assign, Deliver, Inquire, Recheck, Review
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore

log = Log(__name__)


class Relay:
    """A parent is identified by its store's epoch. `keep_jobs` is in seconds; 0 is for ever."""

    def __init__(
        self,
        store: MasterStore,
        dispatcher: Dispatcher,
        directory: Directory,
        now: Callable[[], float],
        keep_jobs: float,
    ) -> None:
        self._store, self._dispatcher, self._directory = store, dispatcher, directory
        self._now, self._keep_jobs = now, keep_jobs or float("inf")
        self.live_parents: dict[str, Callable[[Message], object]] = {}
        self.on_new_job: Callable[[JobRecord, list[str]], object] = lambda *_: None
        dispatcher.observers.append(self._queue_if_final)
        dispatcher.commit_observers.append(self._pass_up_if_open)

    def review(self, address: str, review: Review) -> None:
        """Call this when a parent has welcomed the site, before anything is sent or taken."""
        store = self._store
        if not store.epochs.review(address, review):
            return
        log.warning(
            "The master at %s remembers more of this site than its store does: the store is new "
            "or restored. Jobs that it lacks will be reported as lost",
            address,
        )
        self._dispatcher.restored()
        if review.is_rewound:
            store.events.rename_waiting(store.outbox)
        store.events.renew()

    def assign(self, assignment: Assign, parent: str, epoch: str, clock_now: float) -> None:
        """`epoch` is that of the session, and `clock_now` is on the clock of the assignment."""
        jid, now = assignment.job.jid, self._now()
        time_left = assignment.start_by - clock_now
        if self._store.epoch in assignment.path or len(assignment.path) > MAX_DEPTH:
            cause = "Its path leads round a cycle of syndics."
            self._report_unrecorded(parent, jid, assignment.minions, "unreachable", cause)
            return
        incoming = JobRecord(
            assignment.job, now, now + time_left, queue=assignment.queue, path=assignment.path
        )
        incoming.recheck = assignment.recheck
        self._dispatcher.conceal(incoming, assignment.job)
        age = 0 if assignment.published is None else clock_now - assignment.published
        incoming.published = now - age
        has_records = self._vouches(assignment.epoch, epoch)
        record, minions = self._register(incoming, assignment.minions, parent, has_records)
        if now >= record.start_by:
            cause = "The job reached its site after the start deadline, and was not sent."
            self._dispatcher.close(record, minions, "unreachable", cause)
        elif minions := self._still_matching(record, minions):
            self.on_new_job(record, minions)
            self._dispatcher.publish(record, {m: self._directory.routes(m) for m in minions})

    def inquire(self, inquiry: Inquire, parent: str, epoch: str) -> None:
        placeholder = JobRecord(Job("(never arrived)", jid=inquiry.jid), self._now(), self._now())
        has_records = self._vouches(inquiry.epoch, epoch) and inquiry.age < self._keep_jobs
        record, minions = self._register(placeholder, inquiry.minions, parent, has_records)
        cause = "The job never reached its site, and now will not be sent."
        self._dispatcher.close(record, minions, "unreachable", cause)

    def pass_up(self, record: JobRecord, message: Message) -> None:
        """Tell the job's parents something that need not survive a broken link."""
        for parent in record.parents:
            if send := self.live_parents.get(parent):
                send(message)

    def _vouches(self, epoch: str, of_this_session: str) -> bool:
        return epoch == of_this_session or not self._store.epochs.doubt(epoch)

    def _register(
        self, incoming: JobRecord, minions: list[str], parent: str, has_records: bool
    ) -> tuple[JobRecord, list[str]]:
        """Report on the targets that are recorded already. Give the job, and the new targets."""
        jid = incoming.job.jid
        known = self._store.jobs.job(jid)
        record, new = known or incoming, []
        if record.origin:
            self._report_unrecorded(
                parent, jid, minions, "lost", "Its site has another job with this id."
            )
            return record, []
        for minion in dict.fromkeys(minions):
            if known and (result := self._store.jobs.result(jid, minion)):
                self._report(result, [parent])
            else:
                new.append(minion)
        if not has_records:
            cause = "Its site no longer has the records to tell whether the job was sent."
            self._report_unrecorded(parent, jid, new, "lost", cause)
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
        matcher = Matcher(self._directory, recheck.nodegroups)
        target = matcher.parse(job.target, job.target_type, recheck.delimiter)
        return matcher.select_now(target, minions)

    def _queue_if_final(self, record: JobRecord, result: Result) -> None:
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

    def _report_unrecorded(
        self, parent: str, jid: str, minions: Iterable[str], state: State, cause: str
    ) -> None:
        """End these targets for one parent, without recording anything here."""
        for minion in minions:
            self._report(Result(jid, state, minion, cause=cause), [parent])

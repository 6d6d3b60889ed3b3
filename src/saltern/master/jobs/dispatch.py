"""Sending jobs and recording what becomes of them. It has no sockets and no clock of its own.

A job is committed before it is sent, and a result before it is acknowledged, so a crash between any
two steps repeats nothing and loses nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Protocol

from saltern.errors import NotPermittedError
from saltern.logs import Log
from saltern.master.jobs import runner_jobs
from saltern.master.jobs.routing import (
    ACKNOWLEDGED,
    HELD_ROUTE,
    INQUIRE_ONLY,
    after_deadline,
    after_restore,
    apply_report,
    is_waiting,
    next_deadline,
    summarize,
)
from saltern.messages.base import Message
from saltern.messages.jobs import OPEN_STATES, Job, Result, State
from saltern.messages.link import Assign, Inquire
from saltern.messages.pins import PIN_FUNCTION
from saltern.store.jobs import DIRECT, JobRecord, Route, Target, for_minions
from saltern.store.master import MasterStore

log = Log(__name__)


# After a reboot, how long nodes have to show that the store went back, before a job that was
# queued for them is called not run.
REBOOT_GRACE = 60.0
PIN_ROUTE = "(pin)"  # takes the place of the direct route, in a job that the master carries out
_DUE_AT_ONCE = 500


class Hop(Protocol):
    """The next node on a route: the minion itself, or a syndic."""

    @property
    def epoch(self) -> str: ...

    def deadline(self, seconds: float) -> float:
        """That many seconds from now or sooner, on the node's own clock."""

    def send(self, message: Message) -> bool:
        """False means that the message did not leave."""


FindHop = Callable[[str, str], Hop | None]  # by route and minion
Observer = Callable[[JobRecord, Result], None]
# Targets of one job, by route and, on the direct route, by minion.
Batches = dict[tuple[str, str], list[Target]]


class Dispatcher:
    def __init__(
        self, store: MasterStore, find_hop: FindHop, now: Callable[[], float], lost_after: float
    ) -> None:
        self._store, self._jobs = store, store.jobs
        self.find_hop, self._now, self._lost_after = find_hop, now, lost_after
        self.observers: list[Observer] = []  # called inside the transaction of each change
        # Called for each change after its commit, and in a cluster on every master.
        self.commit_observers: list[Observer] = []
        self.on_job_saved: Callable[[], object] = lambda: None
        self._started_at = now()
        self._restarting: dict[str, float] = {}  # by minion: until when its new jobs are held
        # A record holds a job without its secrets. See `SecretArguments`.
        self.conceal: Callable[[JobRecord, Job], object] = lambda record, job: None
        self.real_job: Callable[[JobRecord], Job | None] = lambda record: record.job
        self.record = lru_cache(maxsize=256)(self._load)

    def publish(self, record: JobRecord, routes: Mapping[str, list[str]]) -> None:
        """Record a job's targets, with the routes to each, and send it once that is on disk."""
        self.save_job(record)
        self.start_targets(record, routes)

    def start_targets(self, record: JobRecord, routes: Mapping[str, list[str]]) -> None:
        """As `publish`, for a job that is saved already."""
        targets = [
            Target(record.job.jid, minion, "sent", self._plan(record, minion, vias))
            for minion, vias in routes.items()
        ]
        self._save_summaries(targets)
        self._store.db.after_commit(partial(self._send_first, record, targets))

    def close(self, record: JobRecord, minions: list[str], state: State, cause: str) -> None:
        """Record new targets of a saved job that it will not be sent to."""
        self._save_summaries(
            Target(record.job.jid, minion, state, {DIRECT: Route(state, cause=cause)})
            for minion in minions
        )

    def save_job(self, record: JobRecord) -> None:
        self._jobs.save_job(record)
        self.record.cache_clear()
        self.on_job_saved()

    def report(self, via: str, report: Result) -> None:
        """Record a node's report on a target. The caller has checked `report.minion`."""
        target = self._jobs.target(report.jid, report.minion)
        if target and via not in target.routes:
            raise NotPermittedError(f"job {report.jid} was not sent to it")
        if target and (result := apply_report(target, via, report)):
            self._save([(target, result)])

    def report_own(self, via: str, report: Result) -> bool:
        """Record a job that a minion started by itself. False if it is known already."""
        assert report.job
        if known := self._jobs.job(report.jid):
            if known.origin != report.minion:
                raise NotPermittedError(f"the id {report.jid} belongs to another's job")
            return False
        job, now = report.job, self._now()
        job.jid, job.target, job.target_type = report.jid, report.minion, "glob"
        record = JobRecord(job, now, now, origin=report.minion)
        self.conceal(record, job)  # a minion of 0.1.0 has not
        report.job = record.job
        self.save_job(record)
        routes = {via: Route(report.state)}
        self._save([(Target(report.jid, report.minion, report.state, routes), report)])
        return True

    def expect_restart(self, minion: str, seconds: float) -> None:
        """Hold new jobs for a minion that is about to unlink, each up to its start deadline."""
        now = self._now()
        self._restarting = {each: end for each, end in self._restarting.items() if end > now}
        self._restarting[minion] = now + seconds

    def linked(self, via: str, minion: str | None) -> None:
        """A node has linked: send it what it may have missed, and ask about the rest."""
        self._restarting.pop(minion or "", None)
        if not self._open_targets(via, minion):
            return
        self._store.db.commit()  # a new job waits for this commit, and must be sent first
        by_job: defaultdict[str, list[Target]] = defaultdict(list)
        for target in self._open_targets(via, minion):
            by_job[target.jid].append(target)
        for jid, targets in by_job.items():
            record, hop = self.record(jid), self.find_hop(via, targets[0].minion)
            if not hop:
                return
            sent = [target for target in targets if target.routes[via].epoch]
            self._resend_or_inquire(record, via, sent)
            if self._now() < record.start_by:
                unsent = [target for target in targets if not target.routes[via].epoch]
                for target in unsent:
                    target.routes[via] = Route("sent", hop.epoch)
                self._save_summaries(unsent)
                self._store.db.after_commit(partial(self._send_first, record, unsent, via))

    def unlinked(self, via: str, minion: str | None) -> None:
        cause = f"The link to {f'the syndic {via}' if via else 'it'} broke."
        self._mark_unknown(self._open_targets(via, minion), lambda other, *_: other != via, cause)

    def revoke(self, node_id: str) -> None:
        """A key was removed. End its open jobs, so that the next host with that id gets none."""
        self._store.db.commit()
        for via, minion in ((DIRECT, node_id), (HELD_ROUTE, node_id), (node_id, None)):
            targets = self._open_targets(via, minion)
            for target in targets:
                was_sent = target.routes[via].epoch
                cause = f"The key of {node_id} was removed."
                target.routes[via] = Route("lost" if was_sent else "unreachable", cause=cause)
            self._save_summaries(targets)

    def recover(self, is_linked: Callable[[str, str, Route], bool] = lambda *_: False) -> None:
        """A master has stopped: its jobs in progress are unknown until the minions report."""
        self._mark_unknown(self._jobs.open_targets(), is_linked, "Its master was stopped.")

    def resume(self) -> None:
        """The store has been opened, or reached again: act on whether it is the same one."""

        def on_restored() -> None:
            log.warning("The job store is a copy. The jobs that are open in it will not be sent")
            self.restored()

        self._store.resume(on_restored)

    def restored(self, only: tuple[str, str | None] | None = None) -> None:
        """The store has gone back, so any job that waits in it may since have been sent and run.

        `only` limits this to one node's route: a node's word counts for its own jobs alone.
        """
        minion, changed = only[1] if only else None, []
        to_ask: defaultdict[tuple[str, str], list[Target]] = defaultdict(list)
        given_up = self._jobs.unreachable_targets(self._started_at, minion)
        for target in self._jobs.open_targets(minion) + given_up:
            before = dict(target.routes)
            for via, route in before.items():
                if via != runner_jobs.ROUTE and (not only or via == only[0]):
                    target.routes[via] = after_restore(route)
                    if target.routes[via] != route:
                        to_ask[target.jid, via].append(target)
            if target.routes != before:
                changed.append(target)
        self._save_summaries(changed)
        for (jid, via), targets in to_ask.items():
            self._resend_or_inquire(self.record(jid), via, targets)

    def withhold_jobs_from_before_reboot(self, via: str, minion: str | None) -> None:
        """For a node without a ledger, which could neither show a rollback nor refuse a repeat."""
        cause = "Its master rebooted, perhaps from a snapshot, and stock Salt cannot say if it ran."
        targets = [
            target
            for target in self._open_targets(via, minion)
            if not target.routes[via].epoch and self._was_queued_at_reboot(target)
        ]
        for target in targets:
            target.routes[via] = Route("lost", cause=cause)
        self._save_summaries(targets)

    def forward(self, jid: str, via: str, minions: list[str]) -> None:
        """Send a job for another master of the cluster, which has already recorded it as sent."""
        found = filter(None, (self._jobs.target(jid, minion) for minion in minions))
        targets = [t for t in found if t.state in OPEN_STATES and via in t.routes]
        if sent := [target for target in targets if target.routes[via].epoch]:
            self._resend_or_inquire(self.record(jid), via, sent)

    def notify_committed(self, record: JobRecord, result: Result) -> None:
        for observer in self.commit_observers:
            observer(record, result)

    def check_deadlines_in_steps(self) -> Iterator[None]:
        """Update the targets whose deadline has passed. Do this about once a second."""
        now = self._now()
        while targets := self._jobs.due_targets(now, _DUE_AT_ONCE):
            if 0 <= now - self._store.epochs.last_reboot() < REBOOT_GRACE:  # some stay due
                every = self._jobs.due_targets(now)
                self._pass_deadlines([t for t in every if not self._was_queued_at_reboot(t)])
                return
            self._pass_deadlines(targets)
            if len(targets) < _DUE_AT_ONCE:
                return
            yield

    def _pass_deadlines(self, targets: list[Target]) -> None:
        by_job: defaultdict[tuple[str, str], list[Target]] = defaultdict(list)
        for target in targets:
            for via, route in target.routes.items():
                target.routes[via] = after_deadline(via, route, target.state)
                if route.state != target.routes[via].state == "unknown":
                    by_job[target.jid, via].append(target)
        self._save_summaries(targets)
        for (jid, via), silent in by_job.items():
            self._resend_or_inquire(self.record(jid), via, silent)

    def inquire_again_in_steps(self) -> Iterator[None]:
        """Ask again about unknown targets: a node whose disk failed may not have answered.

        This waits for the start deadline, so that no job is sent twice to a node without a ledger.
        """
        for batch in self._jobs.unknown_targets():
            by_job: defaultdict[tuple[str, str], list[Target]] = defaultdict(list)
            for target in batch:
                for via, route in target.routes.items():
                    if route.state == "unknown" and self.find_hop(via, target.minion):
                        by_job[target.jid, via].append(target)
            for (jid, via), targets in by_job.items():
                if self._now() >= (record := self.record(jid)).start_by:
                    self._resend_or_inquire(record, via, targets)
            yield

    def _was_queued_at_reboot(self, target: Target) -> bool:
        is_unsent = any(map(is_waiting, target.routes.values()))
        return is_unsent and self.record(target.jid).created <= self._store.epochs.last_reboot()

    def _load(self, jid: str) -> JobRecord:
        if record := self._jobs.job(jid):
            return record
        raise LookupError(jid)  # a target is always stored with its job

    def _plan(self, record: JobRecord, minion: str, vias: list[str]) -> dict[str, Route]:
        if not vias:
            return {DIRECT: Route("unreachable", cause="No accepted minion has this id.")}
        if record.job.function == PIN_FUNCTION and DIRECT in vias:
            return {PIN_ROUTE: Route("running", ACKNOWLEDGED)}
        hops = {via: self.find_hop(via, minion) for via in vias}
        return {
            via: Route("sent", hop.epoch) if hop else self._not_sent(record, via, minion)
            for via, hop in hops.items()
        }

    def _not_sent(self, record: JobRecord, via: str, minion: str) -> Route:
        who = f"The syndic {via}" if via else "It"
        if record.queue:
            cause = f"{who} is not connected, and gets the job if it is back in time."
            return Route("queued", cause=cause)
        if via == DIRECT and self._now() < self._restarting.get(minion, 0):
            return Route("sent", cause="It is restarting.")
        return Route("unreachable", cause=f"{who} is not connected, so the job was not sent.")

    def _send_first(
        self, record: JobRecord, targets: list[Target], only: str | None = None
    ) -> None:
        batches: Batches = defaultdict(list)
        for target in targets:
            for via, route in target.routes.items():
                if route.state == "sent" and route.epoch and only in (None, via):
                    batches[via, "" if via else target.minion].append(target)
        for (via, _), batch in batches.items():
            hop = self.find_hop(via, batch[0].minion)
            was_sent = hop and self._assign(record, hop, via, batch)
            if not was_sent and not self._store.shared:  # another master may have sent it by now
                self._mark_unsent(record, via, batch)

    def _mark_unsent(self, record: JobRecord, via: str, batch: list[Target]) -> None:
        """The one attempt to send on this route failed, so the job is known not to be there."""
        current = (self._jobs.target(target.jid, target.minion) for target in batch)
        unsent = [target for target in current if target and target.state in OPEN_STATES]
        for target in unsent:
            target.routes[via] = self._not_sent(record, via, target.minion)
        self._save_summaries(unsent)

    def _resend_or_inquire(self, record: JobRecord, via: str, targets: list[Target]) -> None:
        """Send a job again while it may still start, and after that ask what became of it."""
        batches: Batches = defaultdict(list)
        for target in targets:
            batches[target.routes[via].epoch, "" if via else target.minion].append(target)
        for (epoch, _), batch in batches.items():
            if hop := self.find_hop(via, batch[0].minion):
                if self._now() < record.start_by and epoch not in INQUIRE_ONLY:
                    self._assign(record, hop, via, batch)
                else:
                    age = max(0, self._now() - record.start_by)
                    hop.send(Inquire(record.job.jid, epoch, _names(via, batch), age))

    def _assign(self, record: JobRecord, hop: Hop, via: str, batch: list[Target]) -> bool:
        if not (job := self.real_job(record)):
            return False
        epoch, start_by = batch[0].routes[via].epoch, hop.deadline(record.start_by - self._now())
        order = Assign(for_minions(job) if via == DIRECT else job, epoch, start_by)
        if via != DIRECT:
            order.minions, order.path = _names(via, batch), [*record.path, self._store.epoch]
            order.queue, order.recheck = record.queue, record.recheck
        if via != DIRECT or record.path or len(batch[0].routes) > 1:
            published = record.created if record.published is None else record.published
            order.published = hop.deadline(published - self._now())
        return hop.send(order)

    def _open_targets(self, via: str, minion: str | None) -> list[Target]:
        return [
            target
            for target in self._jobs.open_targets(minion)
            if via in target.routes and target.routes[via].state in OPEN_STATES
        ]

    def _mark_unknown(
        self,
        targets: Iterable[Target],
        is_unaffected: Callable[[str, str, Route], bool],
        cause: str,
    ) -> None:
        changed = {}
        for target in targets:
            for via, route in target.routes.items():
                is_in_progress = route.epoch and route.state in OPEN_STATES - {"unknown"}
                if is_in_progress and not is_unaffected(via, target.minion, route):
                    route.state, route.cause = "unknown", cause
                    changed[target.jid, target.minion] = target
        self._save_summaries(changed.values())

    def _save_summaries(self, targets: Iterable[Target]) -> None:
        self._save([(target, summarize(target)) for target in targets])

    def _save(self, updates: list[tuple[Target, Result]]) -> None:
        if not updates:
            return
        now = self._now()
        for target, result in updates:
            start_by = self.record(target.jid).start_by
            target.state = result.state
            target.due = next_deadline(result.state, start_by, now, self._lost_after)
        self._jobs.save_targets(updates, now)
        for target, result in updates:
            record = self.record(target.jid)
            self._store.db.after_commit(partial(self.notify_committed, record, result))
            for observer in self.observers:
                observer(record, result)


def _names(via: str, batch: list[Target]) -> list[str]:
    return [] if via == DIRECT else [target.minion for target in batch]

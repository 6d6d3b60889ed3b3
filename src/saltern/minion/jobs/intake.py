"""Deciding whether a job starts. However often it arrives, the ledger lets it start only once.

This does no I/O of its own and is given its clock, so that tests can simulate it.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Protocol

from saltern.errors import StoreError
from saltern.messages.base import Message
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Assign, Deliver, Inquire
from saltern.store.ledger import Entry, Ledger

# How long an id is remembered after its deadline. A master may ask about it that much later.
RETENTION = 86_400.0
_INLINE_RESULTS_KEPT = 1000


class Source(Protocol):
    """The master that a message came from."""

    @property
    def store(self) -> str: ...

    @property
    def epoch(self) -> str:
        """Of the session that the message came in."""

    def send(self, message: Message) -> None: ...


class Runner(Protocol):
    def run_inline(self, job: Job) -> Result | None:
        """Run a job now if it is instant and harmless to repeat."""

    def start(self, job: Job, source: Source | None, start_by: float | None = None) -> None:
        """Run a job that the ledger holds, and pass its result to `Intake.finish`."""


class Intake:
    def __init__(self, ledger: Ledger, runner: Runner, clock: Callable[[], float]) -> None:
        self._ledger, self._runner, self._clock = ledger, runner, clock
        self._inline: dict[str, Result] = {}
        self.make_room: Callable[[], bool] = lambda: False  # frees some disk, if it can
        # The ledger never runs a job again, so it needs no secret arguments.
        self.job_to_keep: Callable[[Job], Job] = lambda job: job
        self.has_several_masters = False
        # Jobs that were under way when a copy was made. The original may have finished them.
        unfinished = ledger.unfinished() if ledger.start == "restored" else []
        self._copied = {entry.jid for entry in unfinished if not entry.is_own}

    def assign(self, order: Assign, source: Source) -> None:
        job, time_left = order.job, order.start_by - self._clock()
        if self._answer_if_known(job.jid, order.epoch, source):
            return
        if self._may_have_run_by_another_path(order):
            cause = "Its ledger was restored after the job was published, so it may have run."
            source.send(Deliver(Result(job.jid, "lost", cause=cause)))
        elif not time_left > 0:
            self._expire(
                job.jid, source, "It got the job after the start deadline, and refused it."
            )
        elif result := self._runner.run_inline(job):
            self._inline[job.jid] = result
            if len(self._inline) > _INLINE_RESULTS_KEPT:
                del self._inline[next(iter(self._inline))]
            source.send(Deliver(result))
        else:
            self._start(order, source, time_left + RETENTION)

    def inquire(self, inquiry: Inquire, source: Source) -> None:
        if self._answer_if_known(inquiry.jid, inquiry.epoch, source):
            return
        if inquiry.age >= RETENTION:
            cause = "It was asked too late to remember whether the job ran."
            source.send(Deliver(Result(inquiry.jid, "lost", cause=cause)))
        else:
            self._expire(inquiry.jid, source, "The job never reached it, and now will not run.")

    def originate(self, job: Job, audiences: list[str]) -> None:
        """Start a job of the minion's own, in the same commit as whatever made it due."""
        self._ledger.add(job.jid, self.job_to_keep(job), audiences, keep_for=0, is_own=True)
        self._ledger.db.after_commit(lambda: self._runner.start(job, None))

    def finish(self, result: Result) -> None:
        entry = self._ledger.find(result.jid)
        if entry and entry.result is None:
            if result.jid in self._copied and result.state in ("interrupted", "expired"):
                cause = "Its ledger is a copy that was made before the job ended."
                result = Result(result.jid, "lost", cause=cause)
            result.job = (result.job or entry.job) if entry.is_own else None
            self._ledger.set_result(result)
            self._ledger.outbox.put(result, entry.audiences)

    def _start(self, order: Assign, source: Source, keep_for: float) -> None:
        job = order.job

        def refuse(error: StoreError) -> None:
            if self.make_room():
                with contextlib.suppress(StoreError):  # the master will ask again
                    self.assign(order, source)
            else:
                cause = f"It did not start the job, because it cannot record it. {error}."
                source.send(Deliver(Result(job.jid, "unknown", cause=cause)))

        try:
            self._ledger.add(job.jid, self.job_to_keep(job), [source.store], keep_for)
        except StoreError as error:
            refuse(error)
        else:
            start = partial(self._runner.start, job, source, order.start_by)
            self._ledger.db.after_commit(start, refuse)

    def _answer_if_known(self, jid: str, epoch: str, source: Source) -> bool:
        if result := self._inline.get(jid):
            source.send(Deliver(result))
        elif entry := self._ledger.find(jid):
            self._repeat(entry, source)
        elif epoch != source.epoch and (doubt := self._ledger.epochs.doubt(epoch)):
            cause = f"Its ledger {doubt}, so it cannot tell whether the job ran."
            source.send(Deliver(Result(jid, "lost", cause=cause)))
        else:
            return False
        return True

    def _may_have_run_by_another_path(self, order: Assign) -> bool:
        if order.published is None or not self.has_several_masters:
            return False
        return self._ledger.epochs.went_back_within(self._clock() - order.published)

    def _repeat(self, entry: Entry, source: Source) -> None:
        """Every master that asks gets the same result."""
        if entry.result:
            self._ledger.outbox.put(entry.result, [source.store])
            return
        if source.store not in entry.audiences:
            self._ledger.set_audiences(entry.jid, [*entry.audiences, source.store])
        self._ledger.db.after_commit(lambda: source.send(Deliver(Result(entry.jid, "running"))))

    def _expire(self, jid: str, source: Source, cause: str) -> None:
        """Say that a job did not run, and leave a tombstone so that it never will."""
        self._ledger.add(jid, None, [source.store], keep_for=30 * RETENTION)
        self.finish(Result(jid, "expired", cause=cause))

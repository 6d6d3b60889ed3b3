"""Runs over SSH in the master's store, which is written directly, so no master need be running."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from saltern.client.master import MasterClient
from saltern.config import MasterConfig
from saltern.daemon.results import return_event
from saltern.errors import SalternError, StoreError
from saltern.logs import Log
from saltern.master.features.health import record_highstate
from saltern.master.fleet.ssh_hosts import load_contact
from saltern.messages.codec import pack
from saltern.messages.events import MAX_EVENT_BYTES
from saltern.messages.health import SSH_CONTACT
from saltern.messages.jobs import LEDGER_STATES, OPEN_STATES, Job, Result
from saltern.messages.operator import FireEvent
from saltern.secrecy.arguments import job_to_keep
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.master import MasterStore

log = Log(__name__)

ROUTE = "(ssh)"  # no node can have this id, so a master sends such a job to none


class Records:
    """Do not fork while one is open: SQLite's locks do not pass to a child."""

    def __init__(self, config: MasterConfig) -> None:
        self.config, self.store = config, MasterStore.of(config)

    def close(self) -> None:
        self.store.db.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """A full disk on the controller should not stop work on hosts."""
        try:
            self.store.db.begin()
            yield
            self.store.db.commit()
        except StoreError as error:
            log.warning("The record of this run is incomplete: %s", error)

    def begin(self, job: Job, minions: Iterable[str]) -> None:
        """Every target is recorded before any is sent the job."""
        with self.transaction():
            now = time.time()
            self.store.jobs.save_job(JobRecord(job_to_keep(self.config, job), now, now))
            self._save([Result(job.jid, "sent", minion) for minion in minions])
            if self.config.keep_jobs_seconds:  # there may be no master to do it
                self.store.jobs.prune(now - self.config.keep_jobs_seconds)

    def end(self, result: Result, was_tried: bool = True) -> None:
        """With `was_tried`, the result also tells `fleet.status` whether the host answers."""
        with self.transaction():
            record = self.store.jobs.job(result.jid)
            target = self.store.jobs.target(result.jid, result.minion)
            # Another run on that host may have collected it a moment ago.
            if record and target and target.state not in LEDGER_STATES:
                self._finish(record.job, result)
            if was_tried:
                problem = "" if result.state in LEDGER_STATES else result.cause
                self.note_contact(result.minion, time=time.time(), problem=problem)

    def hide_arguments(self, kept: Job) -> None:
        with self.transaction():
            if record := self.store.jobs.job(kept.jid):
                job = replace(record.job, args=kept.args, kwargs=kept.kwargs)
                self.store.jobs.save_job(replace(record, job=job))

    def collect(self, function: str, result: Result) -> bool:
        """Store an earlier job's result, and tell whether it is news. Raises StoreError."""
        jobs, now = self.store.jobs, time.time()
        self.store.db.begin()
        record, target = jobs.job(result.jid), jobs.target(result.jid, result.minion)
        if record is None:  # it is older than `keep_jobs_seconds`
            job = Job(function, jid=result.jid, target=result.minion)
            jobs.save_job(record := JobRecord(job, now, now))
        elif not target or ROUTE not in target.routes or target.state in LEDGER_STATES:
            self.store.db.commit()
            return False
        self._finish(record.job, result)
        self.store.db.commit()
        return True

    def is_unknown(self, jid: str, minion: str) -> bool:
        target = self.store.jobs.target(jid, minion)
        return bool(target and target.state in ("unknown", "lost"))

    def note_contact(self, minion: str, **changes: Any) -> None:
        contact = load_contact(self.store.minions, minion)
        self.store.minions.set_fact(minion, SSH_CONTACT, pack(replace(contact, **changes)))

    def fire(self, tag: str, data: dict[str, Any]) -> bool:
        """Tell whether a master took the event."""
        try:
            return bool(MasterClient(self.config).ask(FireEvent(tag, data)))
        except SalternError:
            return False

    def _finish(self, job: Job, result: Result) -> None:
        self._save([result])
        record_highstate(self.store.minions, job, result)
        if result.state in LEDGER_STATES and len(result.value) < MAX_EVENT_BYTES:
            tag = f"salt/job/{job.jid}/ret/{result.minion}"
            self.store.db.after_commit(lambda: self.fire(tag, return_event(job, result)))

    def _save(self, results: list[Result]) -> None:
        """A master gives up an open target once it is due, should `salt-ssh` itself be killed."""
        now, updates = time.time(), []
        for result in results:
            due = now + self.config.job_lost_after if result.state in OPEN_STATES else None
            routes = {ROUTE: Route(result.state, ROUTE, result.cause)}
            updates.append((Target(result.jid, result.minion, result.state, routes, due), result))
        self.store.jobs.save_targets(updates, now)

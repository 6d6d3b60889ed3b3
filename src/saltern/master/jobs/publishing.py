"""Matching a job's target, starting the job, and streaming its results to the caller."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from functools import partial

from saltern.config.identity import is_valid_id
from saltern.daemon.running import Tasks
from saltern.daemon.turns import taking_turns
from saltern.errors import ArgumentError, StoreError, TargetError
from saltern.master.fleet.directory import Directory, Selection
from saltern.master.fleet.matching import Matcher
from saltern.master.fleet.permissions import Permissions
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.inbox import JobInbox
from saltern.master.jobs.large_jobs import LARGE, LargeJobs
from saltern.master.jobs.watchers import Watchers
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, new_jid
from saltern.messages.link import Recheck
from saltern.messages.operator import CheckPublish, Publish, Published, Resolve, Resolved, Updates
from saltern.messages.pins import PIN_FUNCTION
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.targeting.terms import Target

MAX_START_WITHIN = 30 * 86_400
_FIRST_PILLAR_WAIT = 5.0
_JID_LIFETIME = 600  # for an id that the caller has chosen
_WITHHELD = "It was not connected when the target was previewed, so the job was not sent."


class Publisher:
    def __init__(
        self,
        store: MasterStore,
        directory: Directory,
        dispatcher: Dispatcher,
        watchers: Watchers,
        nodegroups: dict[str, str | list[str]],
        tasks: Tasks,
    ) -> None:
        self._store, self._directory, self._dispatcher = store, directory, dispatcher
        self._watchers, self._nodegroups = watchers, nodegroups
        self._matcher = Matcher(directory, nodegroups)
        self._large_jobs = LargeJobs(store, dispatcher, tasks)

    async def resolve(self, request: Resolve, permissions: Permissions | None = None) -> Resolved:
        target = self.parse(request.target, request.target_type, request.delimiter)
        found = await self._select(target, permissions.candidates(target) if permissions else None)
        members = filter(None, map(self._directory.member, found.matched))
        connected = [member.id async for member in taking_turns(members) if member.connected]
        unknown = _unknown(request.target_type, target, found)
        unknown = permissions.named_by_id(unknown) if permissions else unknown
        return Resolved(found.matched, connected, found.undecided, found.unjudged, unknown)

    async def publish(
        self,
        request: Publish,
        permissions: Permissions | None = None,
        found: Selection | None = None,
    ) -> AsyncGenerator[Published | Updates, None]:
        """Yield Published, and then updates on the job for as long as the caller reads them.

        A caller that has matched the target and checked its permissions passes `found`.
        """
        job, unknown = request.job, list[str]()
        _check(request)
        if found is None:
            target = self.parse(job.target, job.target_type, request.delimiter)
            among = permissions.candidates(target, request.only) if permissions else request.only
            found = await self._select(target, among)
            if permissions:
                permissions.check(request, target, found.matched + found.undecided)
            if request.only is None and (found.matched or found.undecided):
                unknown = _unknown(job.target_type, target, found)
        if isinstance(request, CheckPublish):
            yield Published("", found.matched + found.undecided, found.unjudged)
            return
        if request.jid:
            await self._large_jobs.wait_for(request.jid)  # a repeat must find every target
            if earlier := self._published_before(request.jid, job.user):
                yield earlier
                return
        minions = found.matched + found.undecided
        if not minions:
            yield Published("", [], found.unjudged)
            return
        minions += unknown
        job.jid, now = request.jid or new_jid(), time.time()
        record = JobRecord(job, now, now + request.start_within, queue=request.queue)
        if found.undecided:
            record.recheck = Recheck(self._nodegroups, request.delimiter)
        inbox = JobInbox(self._store.jobs, len(minions))
        with self._watchers.watching(job.jid, inbox):
            announce = partial(self._watchers.fire_new_event, record, minions)
            start = partial(self._start, frozenset(request.withheld))
            # A site takes its deadline from the first part of a job that it gets.
            together = self._directory.listed_by_sites(minions) if len(minions) > LARGE else []
            may_repeat_elsewhere = request.jid and self._store.shared
            if len(minions) - len(together) > LARGE and not may_repeat_elsewhere:
                await self._large_jobs.publish(record, minions, together, announce, start)
            else:
                self._dispatcher.conceal(record, job)
                announce()
                self._dispatcher.save_job(record)
                start(record, minions)
                await self._store.db.committed()
            unreachable = []
            with contextlib.suppress(StoreError):  # an error would suggest that nothing has run
                unreachable = self._store.jobs.minions_in(job.jid, "unreachable")
            yield Published(job.jid, minions, found.unjudged, unreachable)
            if request.watch:
                async for updates in inbox.updates():
                    yield updates

    def send(self, job: Job, minions: list[str], start_within: float) -> str:
        """Start a job of the master's own, as part of the current transaction, and give its id."""
        job.jid, job.target, job.target_type, now = new_jid(), minions, "list", time.time()
        record = JobRecord(job, now, now + start_within, queue=True)
        self._watchers.fire_new_event(record, minions)
        self._dispatcher.publish(record, {m: self._directory.routes(m) for m in minions})
        return job.jid

    def parse(self, target: str | list[str], kind: str, delimiter: str = ":") -> Target:
        return self._matcher.parse(target, kind, delimiter)

    def _start(self, withheld: frozenset[str], record: JobRecord, minions: list[str]) -> None:
        routes = {m: self._directory.routes(m) for m in minions if m not in withheld}
        self._dispatcher.start_targets(record, routes)
        left_out = sorted(withheld.intersection(minions))
        self._dispatcher.close(record, left_out, "unreachable", _WITHHELD)

    def _published_before(self, jid: str, user: str) -> Published | None:
        """None if the id is free to use. An old one is not, since its job may have been pruned."""
        jobs = self._store.jobs
        if record := jobs.job(jid):
            if record.job.user != user:
                raise ArgumentError(f"The job id {jid} is taken")
            if self._large_jobs.was_interrupted(jid):
                raise StoreError(
                    f"The master was interrupted while sending job {jid}. Only the minions that "
                    "the job shows as running or finished have got it"
                )
            return Published(jid, list(jobs.states(jid)), [], jobs.minions_in(jid, "unreachable"))
        now = time.time()
        if not _stamp(now - _JID_LIFETIME) <= jid[:14] <= _stamp(now + _JID_LIFETIME):
            raise ArgumentError(f"The job id {jid} is no longer fresh, and no stored job has it")
        return None

    async def _select(self, target: Target, among: list[str] | None) -> Selection:
        """A minion that has only just linked is given a moment to fetch its first pillar."""
        directory = self._directory
        found = await self._matcher.select(target, among)

        def is_new(minion: str) -> bool:
            member = directory.member(minion)
            age = time.time() - (member.since or 0) if member and member.connected else -1
            return 0 <= age < _FIRST_PILLAR_WAIT

        for _ in range(int(_FIRST_PILLAR_WAIT * 10)):
            if not any(map(is_new, found.unjudged)):
                break
            await asyncio.sleep(0.1)
            again = await self._matcher.select(target, found.unjudged)
            found = Selection(found.matched + again.matched, found.undecided, again.unjudged)
        return found


def _stamp(moment: float) -> str:
    return time.strftime("%Y%m%d%H%M%S", time.gmtime(moment))


def _unknown(target_type: str, target: Target, found: Selection) -> list[str]:
    """The ids of a list target that no minion has. They must still show in the answer."""
    named = target.ids if target_type == "list" and target.ids else frozenset()
    unknown = sorted(named - set(found.matched))
    if impossible := [name for name in unknown if not is_valid_id(name)]:
        raise TargetError(f"{impossible[0]!r:.100} is no minion id, and a list takes only ids")
    return unknown


def _check(request: Publish) -> None:
    if request.job.function == PIN_FUNCTION:
        raise ArgumentError(f"Only a rollout sends {PIN_FUNCTION}; see salt-run -d rollout")
    if not 0 < request.start_within <= MAX_START_WITHIN:
        raise ArgumentError("A job can wait to start for 30 days at most")
    if request.jid and request.watch:
        raise ArgumentError("A job with an id of the caller's own cannot be watched")
    if len(pack(request.job)) > MAX_MESSAGE_BYTES // 2:
        raise ArgumentError(f"A job's arguments may take {MAX_MESSAGE_BYTES // 2} bytes at most")

"""The requests that a user with a token can make. Each is checked, then made as the owner."""

import os
from collections.abc import AsyncGenerator, Callable, Iterable
from functools import lru_cache
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from saltern.daemon.requests import Handlers, Table
from saltern.dialect.cpu_limit import Item, filter_within_limit
from saltern.errors import ArgumentError
from saltern.master.access import views
from saltern.master.access.events import visible_event
from saltern.master.access.logins import TokenUser
from saltern.master.access.operators import Operator
from saltern.master.access.publisher_acl import PublisherAcl, denial
from saltern.master.bus import Bus
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.fairness import FairSlots
from saltern.master.fleet.minion_limits import Quota
from saltern.master.jobs.publishing import Publisher
from saltern.messages.access import VIEWS, FireHook, ReadMetrics, StopJob, View, WhoAmI
from saltern.messages.automation import CAUSED_BY, RunRunner
from saltern.messages.base import Request
from saltern.messages.codec import pack, unpack
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import OPEN_STATES, Job, new_jid
from saltern.messages.operator import (
    BusEvent,
    CheckPublish,
    FireEvent,
    ListPresence,
    Publish,
    Resolve,
    Resolved,
    Subscribe,
)
from saltern.store.jobs import JobStore

_VIEWS_AT_ONCE = 8  # any user may ask for a view, and each runs in a process
_MAX_OPEN_VIEWS = 200  # for each user
_VIEW_SECONDS = 120


class TokenRequests:
    def __init__(
        self,
        acl: PublisherAcl,
        publisher: Publisher,
        directory: Directory,
        jobs: JobStore,
        bus: Bus,
        owner_requests: Table[Operator],
    ) -> None:
        self._acl, self._publisher, self._directory = acl, publisher, directory
        self._jobs, self._bus, self._owner_requests = jobs, bus, owner_requests
        self._owner = Operator(os.geteuid())
        self._view_slots = FairSlots(_VIEWS_AT_ONCE, reserve=_VIEWS_AT_ONCE)
        self._views = Quota(_MAX_OPEN_VIEWS, "look-ups")

    def handlers(self) -> Handlers[TokenUser]:
        return {
            WhoAmI: lambda caller, _: replace(caller.login, token=""),
            Publish: self._publish,
            CheckPublish: self._publish,
            StopJob: self._stop,
            Resolve: self._resolve,
            RunRunner: self._run_runner,
            View: self._view,
            ListPresence: self._list_presence,
            Subscribe: self._subscribe,
            FireHook: self._fire_hook,
            ReadMetrics: self._read_metrics,
        }

    def _publish(self, caller: TokenUser, request: Publish) -> Any:
        job = self._as_user(caller, request.job)
        self._refuse_pillar_target(caller, job.target, job.target_type, request.delimiter)
        permissions = self._acl.permissions(job.user, caller.scope.rules)
        return self._publisher.publish(replace(request, job=job), permissions)

    def _stop(self, caller: TokenUser, request: StopJob) -> Any:
        """Whoever started a job may stop it. Others need the permission for the signal."""
        record, states = self._jobs.job(request.jid), self._jobs.states(request.jid)
        if not record or not (seen := caller.scope.seen_targets(record.job, states)):
            raise ArgumentError(f"No such job: {request.jid}")
        if record.job.function.startswith(("runner.", "wheel.")):
            raise ArgumentError("A runner cannot be stopped from outside")
        if not (minions := [minion for minion in seen if states[minion] in OPEN_STATES]):
            raise ArgumentError("The job has ended already")
        function = "saltutil.kill_job" if request.force else "saltutil.term_job"
        signal = Job(function, [request.jid], target=minions, target_type="list")
        if record.job.user == caller.login.user:
            return self._publisher.publish(Publish(self._as_user(caller, signal), watch=False))
        return self._publish(caller, Publish(signal, watch=False))

    async def _resolve(self, caller: TokenUser, request: Resolve) -> Resolved:
        self._refuse_pillar_target(caller, request.target, request.target_type, request.delimiter)
        if caller.scope.sees_all:
            return await self._publisher.resolve(request)
        permissions = self._acl.permissions(caller.login.user, caller.scope.rules)
        return await self._publisher.resolve(request, permissions)

    def _refuse_pillar_target(
        self, caller: TokenUser, target: Any, kind: str, delimiter: str
    ) -> None:
        uses = self._publisher.parse(target, kind, delimiter).uses
        if "pillar" in uses and not caller.scope.has_every_minion:
            raise denial(caller.login.user, "may not target by pillar, since matches reveal it")

    def _run_runner(self, caller: TokenUser, request: RunRunner) -> Any:
        job, scope = self._as_user(caller, request.job), caller.scope
        if not scope.may_run_on_master(job) or (
            job.function == views.VIEWER and not scope.sees_all
        ):
            raise denial(job.user, f"may not run {job.function} on the master")
        if job.function in VIEWS and not scope.sees_all:
            if not request.wait:  # its stored result would be hidden from this user
                raise ArgumentError(f"Run {job.function} with the runner client, and wait for it")
            return self._view(caller, View(job))
        if self._jobs.job(job.jid):
            raise ArgumentError(f"The job id {job.jid} is taken")
        return self._as_owner(RunRunner(job, request.wait))

    async def _view(self, caller: TokenUser, request: View) -> Any:
        job, scope = replace(self._as_user(caller, request.job), jid=new_jid()), caller.scope
        if job.function not in VIEWS:
            raise denial(job.user, f"may not run {job.function} on the master")
        if not scope.sees_all:
            if target := views.target_of(job):
                job = views.with_targets(job, (await self._resolve(caller, target)).matched, scope)
            job = views.restricted(job, scope, self._directory)
        job.time_limit = _VIEW_SECONDS
        with self._views.taken(job.user):
            async with self._view_slots.taken(job.user):
                return await self._as_owner(RunRunner(job))

    async def _list_presence(self, caller: TokenUser, request: ListPresence) -> list[Member]:
        scope, members = caller.scope, await self._as_owner(request)
        if scope.has_every_minion:
            return list(members)
        minions = _permitted(caller, lambda m: not m.syndic and scope.sees_minion(m.id), members)
        above = {syndic for each in minions for syndic in each.path}
        return [
            member
            if not member.syndic and scope.sees_result("grains.items", member.id)
            else replace(member, grains=b"")
            for member in [*minions, *(m for m in members if m.syndic and m.id in above)]
        ]

    async def _subscribe(
        self, caller: TokenUser, request: Subscribe
    ) -> AsyncGenerator[BusEvent | None, None]:
        with self._bus.subscribed(request.pattern) as inbox:
            yield None
            while events := await inbox.take():
                caller.check_token()
                find_job = lru_cache(16)(self._jobs.job)
                for event in events:
                    if seen := visible_event(unpack(event, BusEvent), caller.scope, find_job):
                        yield seen

    def _fire_hook(self, caller: TokenUser, request: FireHook) -> Any:
        if not caller.scope.has("@hook"):  # reactions run as the master, on any minion
            raise denial(caller.login.user, "lacks the permission @hook")
        return self._as_owner(FireEvent(request.tag, request.data | {"user": caller.login.user}))

    def _read_metrics(self, caller: TokenUser, request: ReadMetrics) -> Any:
        if not caller.scope.has("@metrics"):
            raise denial(caller.login.user, "lacks the permission @metrics")
        return self._as_owner(request)

    def _as_user(self, caller: TokenUser, job: Job) -> Job:
        """The job in the caller's name, without the fields that only the master may set."""
        user, metadata = caller.login.user, job.metadata.copy()
        metadata.pop(CAUSED_BY, None)
        job = replace(job, user=user, metadata=metadata, schedule="", allow_stale_pillar=False)
        job.secrets = []  # or the user could keep any argument out of the record
        self._acl.check_blacklist(user, job)
        if job.returners and not caller.scope.has_every_minion:
            raise denial(user, "may not choose returners")
        return job

    def _as_owner(self, request: Request) -> Any:
        return self._owner_requests.dispatch(self._owner, Raw(pack(request)))


def _permitted(
    caller: TokenUser, test: Callable[[Item], bool], items: Iterable[Item]
) -> list[Item]:
    return filter_within_limit(f"A permission of {caller}", test, items)

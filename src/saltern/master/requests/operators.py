"""The master's Unix socket: who is calling, what they may do, and the basic requests."""

import asyncio
import grp
import os
import pwd
from collections.abc import AsyncGenerator, Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from saltern.daemon.requests import Handlers, Mailbox, Table
from saltern.errors import ArgumentError, NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.core import Core
from saltern.master.fleet.keyring import id_matches
from saltern.master.jobs.publishing import Publisher
from saltern.messages.access import VIEWS, FireHook, Login, ReadMetrics, View, WhoAmI
from saltern.messages.automation import CAUSED_BY, RunRunner
from saltern.messages.base import Request
from saltern.messages.codec import pack
from saltern.messages.events import MAX_TAG_LENGTH
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, new_jid
from saltern.messages.operator import (
    BusEvent,
    CheckHealth,
    FireEvent,
    ListPresence,
    Publish,
    Published,
    ReloadKeys,
    Resolve,
    Resolved,
    Subscribe,
    Updates,
)
from saltern.targeting.acl import permitted_minions

if TYPE_CHECKING:
    from saltern.targeting.scope import Scope

_complaints = Throttled(Log(__name__))

MAX_UNREAD_EVENTS = 100_000
_VIEWS_AT_ONCE = 8  # any login may ask for one, and each is a process


class Operator:
    """The other end of one connection, as the kernel identifies it."""

    def __init__(self, uid: int) -> None:
        self.is_owner = uid in (0, os.geteuid())
        try:
            self._account: pwd.struct_passwd | None = pwd.getpwuid(uid)
        except KeyError:
            self._account = None
        self.name = self._account.pw_name if self._account else str(uid)

    def __str__(self) -> str:
        return f"the user {self.name}"

    def is_named_by(self, pattern: str) -> bool:
        """A name, a glob, a regular expression, or a group with `%` after it."""
        if not pattern.endswith("%"):
            return id_matches(self.name, pattern)
        try:
            gid = grp.getgrnam(pattern[:-1]).gr_gid
        except KeyError:
            return False
        return self._account is not None and gid in os.getgrouplist(self.name, self._account.pw_gid)


class Bearer(Struct, frozen=True):
    """Whoever holds a token."""

    login: Login
    scope: "Scope"
    confirm: Callable[[], object]  # raises once the token has expired or been given up

    def __str__(self) -> str:
        return f"the {self.login.eauth} user {self.login.user}"


def for_owner(handlers: Handlers[Operator]) -> Handlers[Operator]:
    """Keep these requests for root and the master's own user."""

    def guarded(handler: Callable[[Operator, Any], Any]) -> Callable[[Operator, Any], Any]:
        def handle(operator: Operator, request: Any) -> Any:
            if not operator.is_owner:
                raise NotPermittedError("Only root and the master's own user may do that")
            return handler(operator, request)

        return handle

    return {kind: guarded(handler) for kind, handler in handlers.items()}


class Desk:
    def __init__(self, core: Core, publisher: Publisher) -> None:
        self._core, self._publisher = core, publisher

    def handlers(self) -> Handlers[Operator]:
        owners_only: Handlers[Operator] = {
            Subscribe: self._subscribe,
            FireEvent: self._fire,
            ReloadKeys: lambda *_: self._core.keyring.reload(),
            ListPresence: self._list_presence,
            CheckHealth: lambda *_: bool(self._core.store.db.row("SELECT 1 FROM identity")),
        }
        return {Publish: self._publish, Resolve: self._resolve, **for_owner(owners_only)}

    def _publish(
        self, operator: Operator, request: Publish
    ) -> AsyncGenerator[Published | Updates, None]:
        job = request.job
        # The owner may say on whose behalf it acts: sudo, a reactor, a schedule.
        job.user = (operator.is_owner and job.user) or operator.name
        _check_blacklist(self._core, operator.name, job)
        if operator.is_owner:
            return self._publisher.publish(request)
        rules = self._rules(operator)
        job.schedule, job.allow_stale_pillar = "", False
        if job.returners:  # they are code that runs on the minion, and no rule can name them
            raise _denial(operator.name, "may not choose returners")
        self._check_target(job.target, job.target_type)

        def authorize(minions: list[str]) -> None:
            nodegroups = self._core.config.nodegroups
            allowed = permitted_minions(rules, job.function, job.args, job.kwargs, nodegroups)
            for minion in minions:
                if not self._core.directory.satisfies(minion, allowed):
                    raise _denial(operator.name, f"may not run {job.function} on {minion}")

        return self._publisher.publish(request, authorize)

    def _resolve(self, operator: Operator, request: Resolve) -> Any:
        if not operator.is_owner:
            self._rules(operator)
            self._check_target(request.target, request.target_type)
        return self._publisher.resolve(request)

    def _check_target(self, target: str | list[str], target_type: str) -> None:
        if "pillar" in self._publisher.parse(target, target_type).uses:
            raise NotPermittedError(
                "Only root and the master's own user may target by pillar, since matches reveal it"
            )

    def _rules(self, operator: Operator) -> list[Any]:
        acl = self._core.config.publisher_acl
        rules = [
            rule for who, listed in acl.items() if operator.is_named_by(who) for rule in listed
        ]
        if not rules:
            raise _denial(operator.name, "is not in publisher_acl")
        return rules

    async def _subscribe(
        self, _: Operator, request: Subscribe
    ) -> AsyncGenerator[BusEvent | None, None]:
        inbox: Mailbox[BusEvent] = Mailbox(MAX_UNREAD_EVENTS)
        with self._core.bus.listening(request.pattern, inbox.put, only_shows=True):
            yield None
            while True:
                for event in await inbox.take_all():
                    yield event

    async def _fire(self, _: Operator, request: FireEvent) -> bool:
        if not 0 < len(request.tag) <= MAX_TAG_LENGTH or not request.tag.isprintable():
            raise ArgumentError(f"An event tag must be 1 to {MAX_TAG_LENGTH} printable characters")
        self._core.bus.fire(request.tag, request.data)
        await self._core.store.db.committed()
        return True

    def _list_presence(self, _: Operator, request: ListPresence) -> list[Member]:
        members = self._core.directory.members()
        return [
            member if request.with_grains else replace(member, grains=b"") for member in members
        ]


class BearerDesk:
    """All that a token can ask for. Each request is checked, and then made as the owner."""

    def __init__(self, core: Core, publisher: Publisher, owners: Table[Operator]) -> None:
        self._core, self._publisher, self._owners = core, publisher, owners
        self._owner = Operator(os.geteuid())
        self._view_seats = asyncio.Semaphore(_VIEWS_AT_ONCE)

    def handlers(self) -> Handlers[Bearer]:
        return {
            WhoAmI: lambda bearer, _: replace(bearer.login, token=""),
            Publish: self._publish,
            Resolve: self._resolve,
            RunRunner: self._run_runner,
            View: self._view,
            ListPresence: self._list_presence,
            Subscribe: self._subscribe,
            FireHook: self._fire_hook,
            ReadMetrics: self._read_metrics,
        }

    def _publish(self, bearer: Bearer, request: Publish) -> Any:
        job, user, scope = self._signed(bearer, request.job), bearer.login.user, bearer.scope
        is_allowed, only = scope.minions_for(job), request.only
        if self._reads_facts(bearer, job.target, job.target_type, request.delimiter):
            # A refusal would tell what the other minions' grains are, one guess at a time.
            only = list(filter(scope.sees_minion, self._core.directory.names()))
            only = only if request.only is None else list({*only} & {*request.only})

        def authorize(minions: list[str]) -> None:
            if not all(map(is_allowed, minions)):
                raise _denial(user, f"may not run {job.function} on all of those minions")

        return self._publisher.publish(replace(request, job=job, only=only), authorize)

    async def _resolve(self, bearer: Bearer, request: Resolve) -> Resolved:
        self._reads_facts(bearer, request.target, request.target_type, request.delimiter)
        found = await self._publisher.resolve(request)
        groups = (found.matched, found.connected, found.undecided, found.unjudged, found.unknown)
        return Resolved(*(list(filter(bearer.scope.sees_minion, group)) for group in groups))

    def _reads_facts(self, bearer: Bearer, target: Any, kind: str, delimiter: str) -> bool:
        """Whether a limited user's target tests more than ids. It may never test pillar."""
        uses = self._publisher.parse(target, kind, delimiter).uses
        if bearer.scope.has_every_minion:
            return False
        if "pillar" in uses:
            raise _denial(bearer.login.user, "may not target by pillar, since matches reveal it")
        return bool(uses)

    def _run_runner(self, bearer: Bearer, request: RunRunner) -> Any:
        from saltern.master.access.views import VIEWER

        job, scope = self._signed(bearer, request.job), bearer.scope
        if not scope.may_run_on_master(job) or (job.function == VIEWER and not scope.sees_all):
            raise _denial(job.user, f"may not run {job.function} on the master")
        if job.function in VIEWS and not scope.sees_all:
            if not request.wait:  # its stored result would be hidden from this user
                raise ArgumentError(f"Run {job.function} with the runner client, and wait for it")
            return self._view(bearer, View(job))
        if self._core.store.jobs.job(job.jid):
            raise ArgumentError(f"The job id {job.jid} is taken")
        return self._as_owner(RunRunner(job, request.wait))

    async def _view(self, bearer: Bearer, request: View) -> Any:
        from saltern.master.access import views

        job, scope = replace(self._signed(bearer, request.job), jid=new_jid()), bearer.scope
        if job.function not in VIEWS:
            raise _denial(job.user, f"may not run {job.function} on the master")
        if not scope.sees_all:
            if target := views.target_of(job):
                job = views.aimed(job, (await self._resolve(bearer, target)).matched, scope)
            job = views.confined(job, scope, self._core.directory)
        async with self._view_seats:
            return await self._as_owner(RunRunner(job))

    def _list_presence(self, bearer: Bearer, request: ListPresence) -> list[Member]:
        scope, members = bearer.scope, self._as_owner(request)
        if scope.has_every_minion:
            return list(members)
        minions = [each for each in members if not each.syndic and scope.sees_minion(each.id)]
        above = {syndic for each in minions for syndic in each.path}
        return [
            member
            if not member.syndic and scope.sees_result("grains.items", member.id)
            else replace(member, grains=b"")
            for member in [*minions, *(m for m in members if m.syndic and m.id in above)]
        ]

    async def _subscribe(
        self, bearer: Bearer, request: Subscribe
    ) -> AsyncGenerator[BusEvent | None, None]:
        from saltern.master.access.events import as_seen

        inbox: Mailbox[BusEvent] = Mailbox(MAX_UNREAD_EVENTS)
        with self._core.bus.listening(request.pattern, inbox.put, only_shows=True):
            yield None
            while events := await inbox.take_all():
                bearer.confirm()
                find_job = lru_cache(16)(self._core.store.jobs.job)
                for event in events:
                    if seen := as_seen(event, bearer.scope, find_job):
                        yield seen

    def _fire_hook(self, bearer: Bearer, request: FireHook) -> Any:
        if not bearer.scope.has("@hook"):  # reactions run as the master, on any minion
            raise _denial(bearer.login.user, "lacks the permission @hook")
        return self._as_owner(FireEvent(request.tag, request.data | {"user": bearer.login.user}))

    def _read_metrics(self, bearer: Bearer, request: ReadMetrics) -> Any:
        if not bearer.scope.has("@metrics"):
            raise _denial(bearer.login.user, "lacks the permission @metrics")
        return self._as_owner(request)

    def _signed(self, bearer: Bearer, job: Job) -> Job:
        """The job in its asker's name, without the fields that only the master may set."""
        user, metadata = bearer.login.user, job.metadata.copy()
        metadata.pop(CAUSED_BY, None)
        job = replace(job, user=user, metadata=metadata, schedule="", allow_stale_pillar=False)
        _check_blacklist(self._core, user, job)
        if job.returners and not bearer.scope.has_every_minion:
            raise _denial(user, "may not choose returners")
        return job

    def _as_owner(self, request: Request) -> Any:
        return self._owners.dispatch(self._owner, Raw(pack(request)))


def _check_blacklist(core: Core, asker: str, job: Job) -> None:
    blacklist = core.config.publisher_acl_blacklist
    names = {job.user, job.user.removeprefix("sudo_")}
    if any(id_matches(name, user) for user in blacklist.get("users", ()) for name in names):
        raise _denial(asker, "is in publisher_acl_blacklist")
    if any(id_matches(job.function, function) for function in blacklist.get("modules", ())):
        raise _denial(asker, f"may not run {job.function} (publisher_acl_blacklist)")


def _denial(user: str, why: str) -> NotPermittedError:
    _complaints.warning((user, why), "The user %s %s", user, why)
    return NotPermittedError(f"Authorization error: the user {user} {why}")

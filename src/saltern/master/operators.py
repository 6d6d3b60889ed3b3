"""The master's Unix socket: who is calling, what they may do, and the basic requests."""

import grp
import os
import pwd
from collections.abc import AsyncGenerator, Callable
from typing import Any

from msgspec.structs import replace

from saltern.daemon.requests import Handlers, Mailbox
from saltern.errors import ArgumentError, NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.core import Core
from saltern.master.keyring import id_matches
from saltern.master.publishing import Publisher
from saltern.messages.events import MAX_TAG_LENGTH
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job
from saltern.messages.operator import (
    BusEvent,
    FireEvent,
    ListPresence,
    Publish,
    Published,
    ReloadKeys,
    Resolve,
    Subscribe,
    Updates,
)
from saltern.targeting.acl import permitted_minions

log = Log(__name__)

MAX_UNREAD_EVENTS = 100_000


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
        self._complaints = Throttled(log)

    def handlers(self) -> Handlers[Operator]:
        owners_only: Handlers[Operator] = {
            Subscribe: self._subscribe,
            FireEvent: self._fire,
            ReloadKeys: lambda *_: self._core.keyring.reload(),
            ListPresence: self._list_presence,
        }
        return {Publish: self._publish, Resolve: self._resolve, **for_owner(owners_only)}

    def _publish(
        self, operator: Operator, request: Publish
    ) -> AsyncGenerator[Published | Updates, None]:
        job = request.job
        # The owner may say on whose behalf it acts: sudo, a reactor, a schedule.
        job.user = (operator.is_owner and job.user) or operator.name
        self._check_blacklist(operator, job)
        if operator.is_owner:
            return self._publisher.publish(request)
        rules = self._rules(operator)
        job.schedule, job.allow_stale_pillar = "", False
        if job.returners:  # they are code that runs on the minion, and no rule can name them
            raise self._denial(operator, "may not choose returners")
        self._check_target(job.target, job.target_type)

        def authorize(minions: list[str]) -> None:
            nodegroups = self._core.config.nodegroups
            allowed = permitted_minions(rules, job.function, job.args, job.kwargs, nodegroups)
            for minion in minions:
                if not self._core.directory.satisfies(minion, allowed):
                    raise self._denial(operator, f"may not run {job.function} on {minion}")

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
            raise self._denial(operator, "is not in publisher_acl")
        return rules

    def _check_blacklist(self, operator: Operator, job: Job) -> None:
        blacklist = self._core.config.publisher_acl_blacklist
        names = {job.user, job.user.removeprefix("sudo_")}
        if any(id_matches(name, user) for user in blacklist.get("users", ()) for name in names):
            raise self._denial(operator, "is in publisher_acl_blacklist")
        if any(id_matches(job.function, function) for function in blacklist.get("modules", ())):
            raise self._denial(operator, f"may not run {job.function} (publisher_acl_blacklist)")

    def _denial(self, operator: Operator, why: str) -> NotPermittedError:
        self._complaints.warning((operator.name, why), "The user %s %s", operator.name, why)
        return NotPermittedError(f"Authorization error: the user {operator.name} {why}")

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

"""Issuing tokens for passwords, and looking up what a token permits."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cache, partial

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.errors import (
    ArgumentError,
    NotLoggedInError,
    TargetError,
    TooManyLoginsError,
)
from saltern.logs import Log, Throttled
from saltern.master.access.attempts import Attempts
from saltern.master.access.backends import OIDC, TICKET, Backends, Identity
from saltern.master.access.operators import Operator
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.fairness import FairSlots
from saltern.messages.access import IssueTicket, LogIn, Login, LogInVerified
from saltern.messages.peers import asking_minion
from saltern.store.database import Database
from saltern.store.tokens import Holder, TokenStore
from saltern.targeting.expression import parse_target
from saltern.targeting.scope import Scope
from saltern.targeting.terms import Target

log = Log(__name__)

_TICKET_LIFETIME = 3600
_CHECKS_AT_ONCE, _MAX_WAITING = 4, 200
_MAX_NAME, _MAX_PASSWORD = 255, 1024
# Signing policies and the reactor trust jobs that have one of these users.
_RESERVED = ("reactor", "schedule", "startup_states")


def is_usable_name(name: str) -> bool:
    plain = name.casefold()
    is_wellformed = 0 < len(name) <= _MAX_NAME and name.isprintable() and name == name.strip()
    return is_wellformed and plain not in _RESERVED and asking_minion(plain) is None


class TokenUser(Struct, frozen=True):
    """A caller who has presented a valid token."""

    login: Login
    scope: Scope
    check_token: Callable[[], object]  # raises once the token has expired or been revoked

    def __str__(self) -> str:
        return f"the {self.login.eauth} user {self.login.user}"


class Logins:
    def __init__(self, config: MasterConfig, db: Database, directory: Directory) -> None:
        self._config, self._db, self._directory = config, db, directory
        self._backends, self._attempts = Backends(config), Attempts()
        self._tokens = TokenStore(self._db)
        # By back end, so that one that hangs does not stop logins with another.
        self._slots = FairSlots(_CHECKS_AT_ONCE, reserve=len(config.external_auth))
        self._waiting: Counter[str] = Counter()
        self._target = cache(self._parse)
        self._throttled_log = Throttled(log)

    @property
    def waiting(self) -> int:
        return self._waiting.total()

    async def log_in(self, request: LogIn) -> Login:
        longest = self._config.token_expire
        if request.lifetime is not None and not request.lifetime > 0:
            raise ArgumentError("token_expire must be above 0")
        who = await self._check_within_limits(request)
        lifetime = min(request.lifetime or longest, longest)
        return await self._issue(who, request.eauth, request.address, lifetime)

    async def log_in_verified(self, request: LogInVerified) -> Login:
        who = Identity(request.username, request.groups)
        if not self._may_log_in(OIDC, who):
            raise NotLoggedInError(f"external_auth has no rules for {who.user!r:.100}")
        return await self._issue(who, OIDC, request.address, self._config.token_expire)

    async def _issue(self, who: Identity, eauth: str, address: str, lifetime: float) -> Login:
        now = time.time()
        holder = Holder(who.user, eauth, now, now + lifetime, who.groups)
        login = self._describe(holder)
        login.token = self._tokens.issue(holder)
        await self._db.committed()
        log.info("%s logged in by %s from %s", login.user, eauth, address)
        return login

    async def log_in_locally(self, operator: Operator, request: LogIn) -> Login:
        """Only the owner, which is salt-api, is trusted to say where a login comes from."""
        if not operator.is_owner:
            address = f"the local user {operator.name}"
            request = LogIn(request.eauth, request.username, request.password, address)
        return await self.log_in(request)

    async def issue_ticket(self, request: IssueTicket) -> str:
        user, now = request.user, time.time()
        if not is_usable_name(user) or not self._backends.rules(TICKET, user, []):
            raise ArgumentError(f"external_auth has no user {user!r:.100} under '{TICKET}'")
        ticket = self._tokens.issue(Holder(user, TICKET, now, now + _TICKET_LIFETIME, [], True))
        await self._db.committed()
        return ticket

    async def log_out(self, user: TokenUser) -> None:
        self._tokens.revoke(user.login.token)
        await self._db.committed()

    def user_of(self, token: str) -> TokenUser:
        login = self._look_up(token)
        login.token = token
        return TokenUser(login, Scope(login.perms, self._matches), partial(self._look_up, token))

    def prune(self) -> None:
        self._attempts.prune(time.monotonic())
        self._tokens.prune(time.time())

    async def _check_within_limits(self, request: LogIn) -> Identity:
        backend = request.eauth if request.eauth in self._config.external_auth else ""
        if self._waiting[backend] >= _MAX_WAITING:
            raise TooManyLoginsError("Too many logins are waiting; try again shortly")
        who = (request.username[:_MAX_NAME], request.address)
        self._attempts.check(*who, time.monotonic())
        self._waiting[backend] += 1
        try:
            async with self._slots.taken(backend):
                # Checked again, or guesses that were sent together would all be tried.
                self._attempts.check(*who, time.monotonic())
                found = await self._check(request)
                if not (found and self._may_log_in(request.eauth, found)):
                    self._attempts.fail(*who, time.monotonic())
                    self._throttled_log.warning(who, "A login as %r from %s failed", *who)
                    raise NotLoggedInError("Wrong user name, password or eauth")
                return found
        finally:
            self._waiting[backend] -= 1

    def _may_log_in(self, eauth: str, who: Identity) -> bool:
        return is_usable_name(who.user) and bool(self._backends.rules(eauth, *who))

    async def _check(self, request: LogIn) -> Identity | None:
        eauth, user, password = request.eauth, request.username, request.password
        is_wellformed = 0 < len(password) <= _MAX_PASSWORD and "\0" not in password
        if not (is_wellformed and is_usable_name(user) and eauth in self._config.external_auth):
            return None
        if eauth == TICKET:
            return Identity(user, []) if self._tokens.redeem(password, user, time.time()) else None
        return await self._backends.identify(eauth, user, password)

    def _look_up(self, token: str) -> Login:
        holder = self._tokens.holder(token, time.time())
        if not holder or holder.is_ticket or not (login := self._describe(holder)).perms:
            raise NotLoggedInError("This token is unknown, or has expired; log in again")
        return login

    def _describe(self, holder: Holder) -> Login:
        rules = self._backends.rules(holder.eauth, holder.user, holder.groups)
        return Login(holder.user, holder.eauth, holder.start, holder.expire, rules)

    def _matches(self, expression: str, minion: str) -> bool:
        target = self._target(expression)
        return target is not None and self._directory.satisfies(minion, target.matches)

    def _parse(self, expression: str) -> Target | None:
        try:
            return parse_target(expression, "compound", self._config.nodegroups)
        except TargetError as error:
            log.warning("The permission for '%s' is ignored: %s", expression, error)
            return None

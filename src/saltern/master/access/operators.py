"""The local users who connect to the master's Unix socket."""

import grp
import os
import pwd
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from saltern.daemon.hang_guard import HangGuard
from saltern.daemon.requests import Handlers
from saltern.dialect.patterns import id_matches
from saltern.errors import NotPermittedError, TimeLimitError

_user_database = HangGuard("The user database")  # it may be LDAP


class Operator:
    """The other end of one connection, as the kernel identifies it."""

    def __init__(self, uid: int) -> None:
        self.is_owner = uid in (0, os.geteuid())
        try:
            self._account, self._is_known = _account_of(uid), True
        except TimeLimitError:  # the owner needs no name to be served
            self._account, self._is_known = None, False
        self.name = self._account.pw_name if self._account else str(uid)

    def __str__(self) -> str:
        return f"the user {self.name}"

    def is_named_by(self, pattern: str) -> bool:
        """A name, a glob, a regular expression, or a group with `%` after it."""
        if not self._is_known:  # without a name, a blacklist could not refuse it
            raise TimeLimitError(f"The user database did not tell the name of uid {self.name}")
        if not pattern.endswith("%"):
            return id_matches(self.name, pattern)
        return _user_database.call(partial(self._is_in_group, pattern[:-1]))

    def _is_in_group(self, group: str) -> bool:
        try:
            gid = grp.getgrnam(group).gr_gid
        except KeyError:
            return False
        return self._account is not None and gid in os.getgrouplist(self.name, self._account.pw_gid)


def _account_of(uid: int) -> pwd.struct_passwd | None:
    try:
        return _owner_account(uid) if uid in (0, os.geteuid()) else _look_up(uid)
    except KeyError:
        return None


def _look_up(uid: int) -> pwd.struct_passwd:
    return _user_database.call(partial(pwd.getpwuid, uid))


_owner_account = cache(_look_up)


def for_owner(handlers: Handlers[Operator]) -> Handlers[Operator]:
    """Restrict these requests to root and the master's own user."""

    def guarded(handler: Callable[[Operator, Any], Any]) -> Callable[[Operator, Any], Any]:
        def handle(operator: Operator, request: Any) -> Any:
            if not operator.is_owner:
                raise NotPermittedError("Only root and the master's own user may do that")
            return handler(operator, request)

        return handle

    return {kind: guarded(handler) for kind, handler in handlers.items()}

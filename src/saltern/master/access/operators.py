"""The local users who connect to the master's Unix socket."""

import grp
import os
import pwd
from collections.abc import Callable
from typing import Any

from saltern.daemon.requests import Handlers
from saltern.dialect.patterns import id_matches
from saltern.errors import NotPermittedError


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
    """Restrict these requests to root and the master's own user."""

    def guarded(handler: Callable[[Operator, Any], Any]) -> Callable[[Operator, Any], Any]:
        def handle(operator: Operator, request: Any) -> Any:
            if not operator.is_owner:
                raise NotPermittedError("Only root and the master's own user may do that")
            return handler(operator, request)

        return handle

    return {kind: guarded(handler) for kind, handler in handlers.items()}

"""What a login is limited to, and a logout that works when the master does not."""

import asyncio
import contextlib
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from saltern.api.bodies import reply
from saltern.api.callers import COOKIE, CSRF_HEADER, Caller, Master, authenticated
from saltern.api.sessions import set_cookie
from saltern.config import MasterConfig
from saltern.errors import LinkError, NotLoggedInError, SalternError
from saltern.messages.access import LogOut
from saltern.store.master import MasterStore
from saltern.store.tokens import TokenStore
from saltern.targeting.acl import names_functions
from saltern.targeting.scope import Scope

_PATIENCE = 3  # seconds


def scope_of(caller: Caller) -> Scope:
    """For describing the rules only: judging a minion is left to the master."""
    return Scope(caller.login.perms, lambda target, minion: False)


async def limits(request: Request) -> Response:
    """The functions that the user may run, and so see, on each target; null for no limit."""
    scope = scope_of(await authenticated(request))
    grants = [("*", list(filter(names_functions, scope.rules))), *scope.targeted]
    shown = [{"hosts": tgt, "functions": _names(inner)} for tgt, inner in grants if inner]
    return reply(request, None if scope.has_every_minion else shown)


async def log_out(request: Request) -> Response:
    """The cookie goes whatever happens."""
    # No form of another site can send a header. Its value is not checked, since an older tab has
    # that of an earlier login.
    if CSRF_HEADER not in request.headers:
        raise HTTPException(403, f"Send {CSRF_HEADER}")
    problem = None
    try:
        if token := request.cookies.get(COOKIE):
            await _revoke(request, token)
    except SalternError as error:
        problem = str(error)
    response = reply(request, {"problem": problem})
    set_cookie(request, response, "", 0)
    return response


async def _revoke(request: Request, token: str) -> None:
    config = request.app.state.config
    try:
        with contextlib.suppress(NotLoggedInError):
            await asyncio.wait_for(Master(config, token).ask(LogOut()), _PATIENCE)
    except (LinkError, TimeoutError):
        await request.app.state.threads.run(lambda: _revoke_in_store(config, token))


def _revoke_in_store(config: MasterConfig, token: str) -> None:
    db = MasterStore.of(config).db
    with contextlib.closing(db):
        TokenStore(db).revoke(token)
        db.commit()


def _names(rules: Any) -> list[str]:
    """A rule that is a mapping also limits the arguments."""
    return [
        name
        for rule in rules
        for name in (
            [f"{key} (some arguments)" for key in rule] if isinstance(rule, dict) else [str(rule)]
        )
    ]

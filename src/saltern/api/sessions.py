"""Logging in and out."""

import contextlib
from typing import Any

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from saltern.api.bodies import read_chunks, reply
from saltern.api.callers import COOKIE, CSRF_HEADER, TOKEN_HEADER, authenticated, by_password
from saltern.errors import NotLoggedInError
from saltern.messages.access import Login, LogOut


async def show_login(request: Request) -> Response:
    """List the back ends and, for a caller who is logged in, describe the session."""
    backends = list(request.app.state.config.external_auth)
    body: dict[str, Any] = {"status": None, "return": "Please log in", "eauth": backends}
    with contextlib.suppress(NotLoggedInError):
        caller = await authenticated(request)
        body["session"] = _describe(caller.login) | {"csrf": caller.csrf}
    response = reply(request, body)
    response.headers["WWW-Authenticate"] = "Session"
    return response


async def log_in(request: Request) -> Response:
    """Trade a password for a token and a session cookie."""
    caller = await by_password(request, (await read_chunks(request))[0])
    login = caller.login
    response = reply(request, {"return": [{"token": caller.token} | _describe(login)]})
    response.headers.update({TOKEN_HEADER: caller.token, CSRF_HEADER: caller.csrf})
    set_cookie(request, response, caller.token, round(login.expire - login.start))
    return response


async def log_out(request: Request) -> Response:
    """End a token, on every master."""
    await (await authenticated(request)).ask(LogOut())
    response = reply(request, {"return": "Your token has been cleared"})
    set_cookie(request, response, "", 0)
    return response


async def make_tokens(request: Request) -> Response:
    """Trade a password for a token, with no cookie."""
    callers = [await by_password(request, chunk) for chunk in await read_chunks(request)]
    return reply(
        request,
        [
            {"token": each.token, "name": each.login.user} | _describe(each.login)
            for each in callers
        ],
    )


def _describe(login: Login) -> dict[str, Any]:
    times = {"start": login.start, "expire": login.expire}
    return times | {"user": login.user, "eauth": login.eauth, "perms": login.perms}


def has_tls(request: HTTPConnection) -> bool:
    """Whether the caller's own connection has TLS, to salt-api or to a trusted proxy."""
    return not request.app.state.settings.disable_ssl or request.url.scheme in ("https", "wss")


def set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    secure = has_tls(request)
    response.set_cookie(COOKIE, value, seconds, secure=secure, httponly=True, samesite="strict")

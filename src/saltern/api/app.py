"""The ASGI application: routes, errors, and what holds for every request."""

import asyncio
import time
from collections import Counter

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from saltern import errors
from saltern.api import commands, events, site_app
from saltern.api.bodies import reply
from saltern.api.callers import TOKEN_HEADER, address_of, is_write
from saltern.api.console.routes import ROUTES as CONSOLE_ROUTES
from saltern.api.routes import endpoints, has_oidc
from saltern.api.sessions import has_tls
from saltern.api.settings import Settings
from saltern.api.threads import Threads
from saltern.config import MasterConfig

_STOPPING = "salt-api is stopping. A job that has started goes on; a batch starts no more."
_STATUSES: dict[type[Exception], int] = {
    errors.TooManyLoginsError: 429,
    errors.NotPermittedError: 401,  # as in Salt, whose clients know no 403
    errors.ArgumentError: 400,
    errors.TargetError: 400,
    errors.TimeLimitError: 400,
    ClientDisconnect: 400,
    errors.LinkError: 503,
    errors.StoreError: 503,
    errors.CommandError: 503,
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def build_app(config: MasterConfig, settings: Settings) -> Starlette:
    provider = _provider(config) if has_oidc(config, settings) else None
    console = [Route("/console", commands.to_console), *CONSOLE_ROUTES]
    routes: list[BaseRoute] = [
        *(
            Route(each.path, each.handler, methods=[each.method])
            for each in endpoints(config, settings)
        ),
        WebSocketRoute("/ws", events.follow_socket),
        *(console if settings.enable_sessions else []),
        *site_app.static_routes(settings),
    ]
    # Without `allow_credentials`, so another site's page needs a token of its own.
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "Cache-Control", "X-Requested-With", TOKEN_HEADER],
        expose_headers=[TOKEN_HEADER],
    )
    prefix = settings.root_prefix.strip("/")
    expected = (errors.SalternError, HTTPException, ClientDisconnect)
    app = Starlette(
        routes=[Mount(f"/{prefix}", routes=routes)] if prefix else routes,
        middleware=[Middleware(_Guard), *([cors] if settings.origins else [])],
        exception_handlers=dict.fromkeys((*expected, Exception), _explain),
    )
    app.state.config, app.state.settings, app.state.oidc = config, settings, provider
    app.state.started, app.state.responses = time.time(), Counter()
    app.state.threads = Threads(settings.thread_pool)
    return app


def _provider(config: MasterConfig) -> object:
    try:
        from saltern.api.oidc import Provider
    except ModuleNotFoundError as error:
        advice = errors.how_to_install("oidc")
        raise errors.ConfigError(f"external_auth: oidc needs {error.name}: {advice}") from None
    return Provider(config)


async def _explain(request: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    else:
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
        is_expected = isinstance(error, errors.SalternError)
        text = str(error) if is_expected else "salt-api met an unexpected error; see its log"
    body = {"status": status, "return": text, "error": type(error).__name__}
    response = reply(request, body, status)
    if status == 429:
        response.headers["Retry-After"] = "60"
    return response


class _Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, has_begun = HTTPConnection(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                request.app.state.responses[str(message["status"])] += 1
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = _refusal(request)
        answer = await _explain(request, refusal) if refusal else self._app
        try:
            await answer(scope, receive, send_with_headers)
        except asyncio.CancelledError:  # by a stop; uvicorn would log a traceback for each request
            if scope["type"] == "websocket":
                return
            if has_begun:
                await send({"type": "http.response.body"})
            else:
                farewell = await _explain(request, HTTPException(503, _STOPPING))
                await farewell(scope, receive, send_with_headers)


def _refusal(request: HTTPConnection) -> HTTPException | None:
    settings: Settings = request.app.state.settings
    if settings.authorized_ips and address_of(request) not in settings.authorized_ips:
        return HTTPException(403, "This address is not in authorized_ips")
    origin = request.headers.get("origin")
    if request.scope["type"] == "websocket":
        if request.scope["path"].strip("/") != f"{settings.root_prefix.strip('/')}/ws".lstrip("/"):
            return HTTPException(404, "Only /ws is a WebSocket")
        # A browser lets any page open a WebSocket, and may send the cookie with it.
        own = f"{'https' if has_tls(request) else 'http'}://{request.headers.get('host')}"
        if origin not in (None, own, *settings.origins):
            return HTTPException(403, "Pages of other sites may not connect here")
    # A login or an open hook has no session yet, and so no CSRF token to check.
    is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if is_foreign and is_write(request) and origin not in settings.origins:
        return HTTPException(403, "Pages of other sites may not post here")
    return None

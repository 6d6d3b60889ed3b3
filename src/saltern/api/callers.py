"""Who sent a request, and asking the master in their name."""

import asyncio
import contextlib
import hashlib
import hmac
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from msgspec import Raw
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from saltern.api.settings import Settings
from saltern.api.threads import Threads
from saltern.client.channel import HungUpError, frame
from saltern.client.jobs import value_or_error
from saltern.client.master import MasterClient, MasterDownError, socket_path
from saltern.config import MasterConfig
from saltern.daemon.requests import read_frame
from saltern.errors import ArgumentError, CommandError, LinkError, NotLoggedInError, socket_fault
from saltern.host.sockets import socket_address
from saltern.messages import base
from saltern.messages.access import LogIn, Login, View, WhoAmI
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job
from saltern.registry.running import Returned

COOKIE, TOKEN_HEADER, CSRF_HEADER = "session_id", "X-Auth-Token", "X-CSRF-Token"
_PATIENCE = 60  # seconds; without a limit, requests would pile up on a master that hangs


class Master:
    """The master's socket, from an event loop. Without a token it asks as the owner."""

    def __init__(self, config: MasterConfig, token: str | None = None) -> None:
        self.config, self._signed = config, MasterClient(config, token).signed

    async def ask(self, request: base.Request, kind: Any = Any) -> Any:
        async with contextlib.aclosing(self.stream(request, kind)) as answers:
            return await anext(answers)

    async def stream(self, request: base.Request, kind: Any = Any) -> AsyncGenerator[Any, None]:
        try:
            with socket_address(socket_path(self.config)) as address:
                reader, writer = await asyncio.open_unix_connection(address)
        except OSError as error:
            raise MasterDownError(f"The master cannot be reached: {socket_fault(error)}") from None
        try:
            writer.write(frame(base.Call(1, Raw(pack(self._signed(request))))))
            while True:
                answer = await read_frame(reader, base.Answer)
                if answer.failure:
                    raise answer.failure.error()
                yield unpack(answer.value, kind)
                if not answer.more:
                    return
        except EOFError:
            raise HungUpError("The master closed the connection; it may have stopped") from None
        finally:
            writer.close()


class Caller(Master):
    def __init__(self, request: HTTPConnection, token: str, login: Login) -> None:
        super().__init__(request.app.state.config, token)
        self.threads: Threads = request.app.state.threads
        self.token, self.login, self.csrf = token, login, _csrf(token)

    async def view(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """Run a runner that only reads, and give as much of its value as this user may see."""
        returned = await self.ask(View(Job(function, list(args), kwargs)), Returned)
        try:
            return value_or_error(returned)
        except CommandError as error:
            raise ArgumentError(str(error)) from None


def address_of(request: HTTPConnection) -> str:
    return request.client.host if request.client else ""


def is_write(request: HTTPConnection) -> bool:
    return request.scope.get("method", "GET") not in ("GET", "HEAD")  # a WebSocket has none


def owner(request: HTTPConnection) -> Master:
    return Master(request.app.state.config)


async def authenticated(request: HTTPConnection) -> Caller:
    """The holder of the token in a header or, with the CSRF header for a write, in the cookie."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if token := request.headers.get(TOKEN_HEADER) or (scheme.lower() == "bearer" and bearer):
        return await by_token(request, token)
    caller = await by_token(request, request.cookies.get(COOKIE, ""))
    proof = request.headers.get(CSRF_HEADER, "").encode()
    if is_write(request) and not hmac.compare_digest(proof, caller.csrf.encode()):
        raise HTTPException(403, f"With the cookie, send {CSRF_HEADER}; or use {TOKEN_HEADER}")
    return caller


async def by_token(request: HTTPConnection, token: str) -> Caller:
    config = request.app.state.config
    if not token or not config.external_auth:
        raise NotLoggedInError(f"Log in first, and send the token as {TOKEN_HEADER}")
    try:
        async with asyncio.timeout(_PATIENCE):
            login: Login = await Master(config, token).ask(WhoAmI(), Login)
    except TimeoutError:
        raise LinkError(f"The master did not answer within {_PATIENCE} s") from None
    check_address(request, login.user)
    return Caller(request, token, login)


async def by_password(request: HTTPConnection, credentials: Mapping[str, Any]) -> Caller:
    config = request.app.state.config
    fields = [credentials.get(name) for name in ("eauth", "username", "password")]
    if not config.external_auth:
        raise NotLoggedInError("Nobody can log in: the master's config has no external_auth")
    if not all(isinstance(field, str | int) for field in fields):
        raise NotLoggedInError("A login needs username, password and eauth")
    eauth, user, password = map(str, fields)
    check_address(request, user)
    try:
        lifetime = float(credentials["token_expire"]) if credentials.get("token_expire") else None
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError("token_expire must be a number of seconds") from None
    login = await owner(request).ask(
        LogIn(eauth, user, password, address_of(request), lifetime), Login
    )
    check_address(request, login.user)  # a directory may spell the name differently
    return Caller(request, login.token, login)


def check_address(request: HTTPConnection, user: str) -> None:
    settings: Settings = request.app.state.settings
    if not settings.admits(user, address_of(request)):
        raise NotLoggedInError("This user may not connect from this address")


def _csrf(token: str) -> str:
    """Derived from the token, so that every salt-api of a cluster agrees without keeping it."""
    return hmac.new(token.encode(), b"csrf", hashlib.sha256).hexdigest()

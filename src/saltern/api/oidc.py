"""Logging in to the console through an OpenID Connect provider: the code flow, with PKCE."""

import hmac
import secrets
import ssl
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.common.security import is_secure_transport
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from saltern.api.callers import address_of, check_address, owner
from saltern.api.sessions import has_tls, set_cookie
from saltern.config import MasterConfig
from saltern.config.prefixed import read_prefixed
from saltern.errors import ConfigError, NotLoggedInError, describe_os_error
from saltern.logs import Log, Throttled
from saltern.messages.access import Login, LogInVerified

_log = Throttled(Log(__name__))

# The browser holds an attempt's secrets, so any salt-api of a cluster can finish it.
_COOKIE, _ATTEMPT_SECONDS = "oidc_attempt", 600
_TIMEOUT = 15
_FAILURES = (AuthlibBaseError, JoseError, httpx2.HTTPError, ValueError)


class OidcSettings(Struct, frozen=True):
    issuer: str
    client_id: str
    redirect_uri: str  # not worked out from a request, whose Host header the caller chooses
    client_secret: str = ""
    scope: str = "openid profile email"
    username_claim: str = "sub"  # the only one that users can never choose for themselves
    groups_claim: str = "groups"
    ca_file: str = ""


class Provider:
    def __init__(self, config: MasterConfig) -> None:
        self._settings = settings = read_prefixed(config, "auth.oidc.", OidcSettings)
        where = f"{config.conf_file}: auth.oidc"
        for name in ("issuer", "redirect_uri"):
            if not is_secure_transport(getattr(settings, name)):
                raise ConfigError(f"{where}.{name}: expected an https:// address")
        try:
            trust = ssl.create_default_context(cafile=settings.ca_file or None)
        except OSError as error:
            raise ConfigError(f"{where}.ca_file: {describe_os_error(error)}") from None
        self._client: Any = OAuth().register(
            "oidc",
            client_id=settings.client_id,
            client_secret=settings.client_secret or None,
            issuer=settings.issuer,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.scope.split()])),
                "code_challenge_method": "S256",
                "verify": trust,
                "timeout": _TIMEOUT,
            },
        )

    async def login_address(self, state: str, nonce: str, verifier: str) -> str:
        await self._check_endpoints()
        made = await self._client.create_authorization_url(
            self._settings.redirect_uri, state=state, nonce=nonce, code_verifier=verifier
        )
        return str(made["url"])

    async def identify(self, code: str, nonce: str, verifier: str) -> tuple[str, list[str]]:
        """The user's name and groups, from an ID token that Authlib has verified."""
        settings = self._settings
        await self._check_endpoints()
        token = await self._client.fetch_access_token(
            settings.redirect_uri, code=code, code_verifier=verifier
        )
        claims = await self._client.parse_id_token(token, nonce=nonce) or {}
        user, groups = claims.get(settings.username_claim), claims.get(settings.groups_claim)
        if not isinstance(user, str):
            raise ValueError(f"the ID token has no '{settings.username_claim}'")
        if settings.username_claim == "email" and claims.get("email_verified") is not True:
            raise ValueError(f"the provider has not verified the address {user!r:.100}")
        listed = groups if isinstance(groups, list) else [groups]
        return user, [group for group in listed if isinstance(group, str)]

    async def _check_endpoints(self) -> None:
        metadata = await self._client.load_server_metadata()
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            if not is_secure_transport(str(metadata.get(name))):
                raise ValueError(f"the provider's {name} is not an https:// address")


async def begin(request: Request) -> Response:
    """Send a browser to the OpenID Connect provider."""
    attempt = [secrets.token_urlsafe(32) for _ in ("state", "nonce", "verifier")]
    try:
        response = RedirectResponse(await request.app.state.oidc.login_address(*attempt), 303)
    except _FAILURES as error:
        return _refusal(request, "failed", error)
    _keep_attempt(request, response, ".".join(attempt), _ATTEMPT_SECONDS)
    return response


async def finish(request: Request) -> Response:
    """Trade the provider's code for a session cookie, and send the browser to the console."""
    attempt, query = request.cookies.get(_COOKIE, "").split("."), request.query_params
    is_whole = len(attempt) == 3 and all(attempt)
    if not (is_whole and hmac.compare_digest(attempt[0].encode(), query.get("state", "").encode())):
        return _refusal(request, "expired", "this browser did not begin it, or too long ago")
    response = await _log_in(request, *attempt[1:])
    _keep_attempt(request, response, "", 0)
    return response


async def _log_in(request: Request, nonce: str, verifier: str) -> Response:
    if not (code := request.query_params.get("code")):
        return _refusal(request, "refused", request.query_params.get("error"))
    try:
        user, groups = await request.app.state.oidc.identify(code, nonce, verifier)
    except _FAILURES as error:
        return _refusal(request, "failed", error)
    try:
        check_address(request, user)
        login = await owner(request).ask(LogInVerified(user, groups, address_of(request)), Login)
    except NotLoggedInError as error:
        return _refusal(request, "refused", error)
    response = RedirectResponse("../console/", 303)
    set_cookie(request, response, login.token, round(login.expire - login.start))
    return response


def _refusal(request: Request, kind: str, cause: object) -> Response:
    """The cause goes only to the log, since the caller has not logged in."""
    address = address_of(request)
    _log.warning((address, kind), "A login by oidc from %s failed: %.300r", address, cause)
    return RedirectResponse(f"../console/#/?oidc={kind}", 303)


def _keep_attempt(request: Request, response: Response, value: str, seconds: int) -> None:
    # Lax, since the browser comes back from another site.
    secure = has_tls(request)
    response.set_cookie(_COOKIE, value, seconds, secure=secure, httponly=True, samesite="lax")

"""Every route, once: for the router, and for the OpenAPI description."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from saltern import __version__
from saltern.api import commands, events, monitoring, sessions, site_app
from saltern.api.bodies import FORM, JSON, YAML, reply
from saltern.api.callers import COOKIE, CSRF_HEADER, TOKEN_HEADER
from saltern.api.lowstate import CLIENTS
from saltern.api.settings import Settings
from saltern.config import MasterConfig

_TEXT, _FLAG, _NUMBER = ({"type": name} for name in ("string", "boolean", "number"))
_CREDENTIALS = {"username": _TEXT, "password": _TEXT, "eauth": _TEXT}
_CHUNK = {
    "type": "object",
    "required": ["fun"],
    "properties": {
        "client": {"enum": CLIENTS},
        "tgt": {"type": ["string", "array"]},
        "tgt_type": _TEXT,
        "fun": _TEXT,
        "arg": {"type": "array"},
        "kwarg": {"type": "object"},
        "timeout": _NUMBER,
        "batch": {"type": ["string", "integer"]},
        "full_return": _FLAG,
        "token": _TEXT,
        **_CREDENTIALS,
    },
}
_SCHEMAS = {
    "Credentials": {
        "type": "object",
        "required": list(_CREDENTIALS),
        "properties": _CREDENTIALS | {"token_expire": _NUMBER},
    },
    "Lowstate": {"oneOf": [_CHUNK, {"type": "array", "items": _CHUNK}]},
    "NewKey": {"type": "object", "required": ["mid"], "properties": {"mid": _TEXT, "force": _FLAG}},
    "Anything": {},
    "Error": {
        "type": "object",
        "properties": {"status": {"type": "integer"}, "return": _TEXT, "error": _TEXT},
    },
}
_SCHEMES = {
    "token": {"type": "apiKey", "in": "header", "name": TOKEN_HEADER},
    "bearer": {"type": "http", "scheme": "bearer"},
    "cookie": {
        "type": "apiKey",
        "in": "cookie",
        "name": COOKIE,
        "description": f"A POST needs the {CSRF_HEADER} header too.",
    },
}


class Endpoint(Struct, frozen=True):
    method: str
    path: str
    handler: Callable[[Request], Awaitable[Response]]
    takes: str = ""  # one of the schemas
    is_open: bool = False
    gives: str = JSON
    status: int = 200


def endpoints(config: MasterConfig, settings: Settings) -> list[Endpoint]:
    hook, open_hook = "/" + settings.webhook_url.strip("/"), settings.webhook_disable_auth
    open_metrics = settings.metrics_disable_auth
    always = [
        Endpoint("GET", "/", commands.welcome, is_open=True),
        Endpoint("POST", "/", commands.run_as_caller, "Lowstate"),
        Endpoint("POST", "/run", commands.run_with_credentials, "Lowstate", is_open=True),
        Endpoint("POST", "/token", sessions.make_tokens, "Credentials", is_open=True),
        Endpoint("GET", "/keys", commands.list_keys),
        Endpoint("GET", "/keys/{id}", commands.list_keys),
        Endpoint("POST", "/keys", commands.make_key, "NewKey", gives="application/x-tar"),
        Endpoint("GET", "/events", events.follow, gives="text/event-stream"),
        Endpoint("GET", "/ws", events.need_upgrade, gives="", status=101),
        Endpoint("POST", hook, events.hook, "Anything", open_hook),
        Endpoint("POST", hook + "/{path:path}", events.hook, "Anything", open_hook),
        Endpoint("GET", "/stats", monitoring.stats, is_open=settings.stats_disable_auth),
        Endpoint("GET", "/metrics", monitoring.metrics, is_open=open_metrics, gives="text/plain"),
        Endpoint("GET", "/healthz", monitoring.health, is_open=True),
        Endpoint("GET", "/openapi.json", describe, is_open=True),
    ]
    with_sessions = [
        Endpoint("GET", "/login", sessions.show_login, is_open=True),
        Endpoint("POST", "/login", sessions.log_in, "Credentials", is_open=True),
        Endpoint("POST", "/logout", sessions.log_out),
        Endpoint("GET", "/minions", commands.list_minions),
        Endpoint("GET", "/minions/{id}", commands.list_minions),
        Endpoint("POST", "/minions", commands.start_jobs, "Lowstate", status=202),
        Endpoint("GET", "/jobs", commands.list_jobs),
        Endpoint("GET", "/jobs/{jid}", commands.show_job),
    ]
    if has_oidc(config, settings):
        from saltern.api import oidc

        with_sessions += [
            Endpoint("GET", "/oidc/login", oidc.begin, is_open=True, gives="", status=303),
            Endpoint("GET", "/oidc/callback", oidc.finish, is_open=True, gives="", status=303),
        ]
    app = "/" + settings.app_path.strip("/")
    with_app = [
        Endpoint("GET", path, site_app.page, is_open=True, gives="text/html")
        for path in (app, app.rstrip("/") + "/{path:path}")
        if settings.app
    ]
    return always + (with_sessions if settings.enable_sessions else []) + with_app


def has_oidc(config: MasterConfig, settings: Settings) -> bool:
    return settings.enable_sessions and "oidc" in config.external_auth


async def describe(request: Request) -> Response:
    """Describe this API in OpenAPI 3.1."""
    settings: Settings = request.app.state.settings
    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints(request.app.state.config, settings):
        paths.setdefault(each.path.replace(":path", ""), {})[each.method.lower()] = _operation(each)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "salt-api (Saltern)", "version": __version__},
        "servers": [{"url": settings.root_prefix}],
        "paths": paths,
        "components": {"schemas": _SCHEMAS, "securitySchemes": _SCHEMES},
    }
    return reply(request, document)


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    gives: dict[str, Any] = {endpoint.gives: {}} if endpoint.gives else {}
    operation: dict[str, Any] = {
        "summary": endpoint.handler.__doc__,
        "security": [] if endpoint.is_open else [{name: []} for name in _SCHEMES],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": _TEXT}
            for name in re.findall(r"{(\w+)", endpoint.path)
        ],
        "responses": {
            str(endpoint.status): {"description": "Done", "content": gives},
            "default": {"description": "Refused, or failed", "content": _content("Error", JSON)},
        },
    }
    body = {"requestBody": {"content": _content(endpoint.takes, JSON, YAML, FORM)}}
    return operation | body if endpoint.takes else operation


def _content(schema: str, *kinds: str) -> dict[str, Any]:
    return {kind: {"schema": {"$ref": f"#/components/schemas/{schema}"}} for kind in kinds}

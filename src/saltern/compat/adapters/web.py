"""`salt.utils.url` and `salt.utils.http`."""

import re
from collections.abc import Collection
from typing import Any

from saltern.compat.adapters.exceptions import SaltInvocationError
from saltern.compat.runtime import calling_runtime
from saltern.config import Config
from saltern.errors import ArgumentError, CommandError
from saltern.modules.http.sending import NoAnswerError, Request
from saltern.tree.urls import parse_salt_url

_REQUEST_OPTIONS = (
    *("params", "data", "header_dict", "header_list", "username", "password"),
    *("verify_ssl", "ca_bundle", "timeout"),
)
_IGNORED_OPTIONS = ("opts", "backend", "node", "raise_error", "hide_fields")


def create(path: str, saltenv: str | None = None) -> str:
    return f"salt://{path}?saltenv={saltenv}" if saltenv else f"salt://{path}"


def parse(url: str) -> tuple[str, str | None]:
    path, saltenv = parse_salt_url(url, "")
    return path, saltenv or None


def validate(url: str, protos: Collection[str]) -> bool:
    return "://" in url and url.partition("://")[0].lower() in protos


def strip_proto(url: str) -> str:
    return re.sub(r"^[^:/]+://", "", url)


def redact_http_basic_auth(output: str) -> str:
    return re.sub(r"(https?)://[^/\s]*@", r"\1://<redacted>@", output)


def query(
    url: str,
    method: str = "GET",
    *,
    decode: bool = False,
    decode_type: str = "auto",
    status: bool = False,
    headers: bool = False,
    text: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Send a request. As in Salt, a failure is the key `error` of the result."""
    if unknown := options.keys() - {*_REQUEST_OPTIONS, *_IGNORED_OPTIONS}:
        raise SaltInvocationError(f"Saltern's http.query does not support '{min(unknown)}'")
    request = Request(method=method, **{k: v for k, v in options.items() if k in _REQUEST_OPTIONS})
    try:
        response = request.send(_callers_config(), url)
    except (NoAnswerError, ArgumentError) as error:
        return {"error": str(error)}
    body = _readable(response.body)
    if response.status >= 300:
        reason = f"HTTP {response.status}: {response.reason}"
        return {"status": response.status, "error": reason, "body": body}
    extras = {"status": response.status, "headers": response.headers, "text": body}
    wanted = {"status": status, "headers": headers, "text": text}
    result = {"body": body} | {key: value for key, value in extras.items() if wanted[key]}
    if decode:
        kind = (response.content_type or "json") if decode_type == "auto" else decode_type
        result |= _decoded(body, kind)
    return result


def _callers_config() -> Config:
    try:
        return calling_runtime().ctx.config
    except CommandError:  # `query` itself is the target of a thread
        return Config()


def _readable(body: bytes) -> str | bytes:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body


def _decoded(body: str | bytes, kind: str) -> dict[str, Any]:
    from saltern.compat.adapters.formats import from_json, from_yaml

    if "json" in kind or "yaml" in kind:
        return {"dict": (from_json if "json" in kind else from_yaml)(body)}
    return {"text": body}

"""`salt.utils.url` and `salt.utils.http`."""

import re
from collections.abc import Collection
from typing import Any

from saltern.compat.adapters.exceptions import SaltInvocationError
from saltern.tree.urls import parse_salt_url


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
    verify_ssl: bool = True,
    ca_bundle: str | None = None,
    timeout: float = 60,
    **options: Any,
) -> dict[str, Any]:
    """Send a request. As in Salt, a failure is the key `error` of the result."""
    import ssl
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    for ignored in ("opts", "backend", "node", "raise_error", "hide_fields"):
        options.pop(ignored, None)
    trust = ssl.create_default_context(cafile=ca_bundle)
    if not verify_ssl:
        trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    try:
        with urlopen(_request(url, method, **options), timeout=timeout, context=trust) as response:
            body = _readable(response.read())
    except HTTPError as error:
        with error:
            reason = f"HTTP {error.code}: {error.reason}"
            return {"status": error.code, "error": reason, "body": _readable(error.read())}
    except (OSError, ValueError, HTTPException) as error:
        return {"error": redact_http_basic_auth(str(getattr(error, "reason", error)))}
    extras = {"status": response.status, "headers": dict(response.headers), "text": body}
    wanted = {"status": status, "headers": headers, "text": text}
    result = {"body": body} | {key: value for key, value in extras.items() if wanted[key]}
    if decode:
        kind = (
            response.headers.get("Content-Type", "json") if decode_type == "auto" else decode_type
        )
        result |= _decoded(body, kind)
    return result


def _request(
    url: str,
    method: str,
    params: dict[str, Any] | None = None,
    data: Any = None,
    header_dict: dict[str, str] | None = None,
    header_list: Collection[str] | None = None,
    username: str | None = None,
    password: str | None = None,
    **unknown: Any,
) -> Any:
    from base64 import b64encode
    from urllib.parse import urlencode
    from urllib.request import Request

    if unknown:
        raise SaltInvocationError(f"Saltern's http.query does not support '{min(unknown)}'")
    if not validate(url, ("http", "https")):
        raise ValueError("the URL must start with http:// or https://")
    if params:
        url += ("&" if "?" in url else "?") + urlencode(params, doseq=True)
    body = urlencode(data) if isinstance(data, dict) else data
    request = Request(url, body.encode() if isinstance(body, str) else body, method=method.upper())
    listed = (line.partition(":")[::2] for line in header_list or ())
    fields = {"User-Agent": "Saltern", **(header_dict or {}), **dict(listed)}
    if username:
        fields["Authorization"] = "Basic " + b64encode(f"{username}:{password}".encode()).decode()
    for name, value in fields.items():
        # Unredirected, so that a server cannot pass a token on to another.
        request.add_unredirected_header(name.strip(), str(value).strip())
    return request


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

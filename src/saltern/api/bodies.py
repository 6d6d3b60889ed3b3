"""Reading requests and writing replies, in the formats that Salt's clients use."""

import json
from typing import Any
from urllib.parse import parse_qs

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from saltern.dialect.arguments import parse_value, split_keyword
from saltern.dialect.dumping import dump_yaml
from saltern.dialect.yaml import load_yaml
from saltern.errors import ArgumentError, YamlError

JSON, YAML, FORM = "application/json", "application/x-yaml", "application/x-www-form-urlencoded"
_MAX_DEPTH = 200


async def read_text(request: Request) -> str:
    limit, body = request.app.state.settings.max_request_body_size, bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"A body may take {limit} bytes (max_request_body_size)")
    try:
        return body.decode()
    except UnicodeDecodeError:
        raise ArgumentError("The body is not UTF-8") from None


async def read_body(request: Request) -> Any:
    return parse_body(request, await read_text(request))


def parse_body(request: Request, text: str) -> Any:
    kind = request.headers.get("content-type", FORM).partition(";")[0].strip().lower()
    if not text:
        return None
    if kind == FORM:
        return _parse_form(text)
    if kind not in (JSON, YAML, "text/yaml", "text/plain"):
        raise HTTPException(406, f"Send JSON, YAML or a form, not {kind:.100}")
    try:
        return load_yaml(text, "the body") if "yaml" in kind else msgspec.json.decode(text)
    except (msgspec.DecodeError, YamlError, RecursionError) as error:
        if kind == "text/plain":
            return text
        raise ArgumentError(f"The body cannot be read: {error}") from None


async def read_chunks(request: Request) -> list[dict[str, Any]]:
    """Salt's "lowstate": one mapping, or a list of them."""
    body = await read_body(request)
    chunks = body if isinstance(body, list) else [body]
    if not chunks or not all(
        isinstance(chunk, dict) and all(isinstance(key, str) for key in chunk) for chunk in chunks
    ):
        raise ArgumentError("The body must be a mapping, or a list of mappings")
    return chunks


def _parse_form(text: str) -> dict[str, Any]:
    fields = parse_qs(text)
    form: dict[str, Any] = {key: v[0] if len(v) == 1 else v for key, v in fields.items()}
    if "arg" in form:
        form["arg"] = [word if split_keyword(word) else parse_value(word) for word in fields["arg"]]
    if "kwarg" in form:
        form["kwarg"] = parse_value(form["kwarg"])
    return form


def to_json(data: Any) -> bytes:
    try:
        return msgspec.json.encode(data, enc_hook=str)
    except (TypeError, ValueError, RecursionError):
        return json.dumps(_with_text_keys(data)).encode()


def _with_text_keys(value: Any, depth: int = 0) -> Any:
    """A minion can return what JSON cannot hold."""
    if depth > _MAX_DEPTH:
        return "..."
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_keys(item, depth + 1) for item in value]
    return value if isinstance(value, str) else json.loads(msgspec.json.encode(value, enc_hook=str))


def reply(request: HTTPConnection, data: Any, status: int = 200) -> Response:
    accept, body = request.headers.get("accept", ""), to_json(data)
    if YAML in accept and JSON not in accept:
        return Response(dump_yaml(json.loads(body), default_flow_style=False), status, None, YAML)
    return Response(body, status, media_type=JSON)

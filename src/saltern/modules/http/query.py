"""http.query, and waiting for one to succeed."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from saltern.errors import ArgumentError, CommandError, SalternError
from saltern.modules.file.placing import write_file
from saltern.modules.http.sending import UNSUPPORTED, NoAnswerError, Request, Response
from saltern.registry import ArgumentGroup, Context, execution

T = TypeVar("T")


class Parts(ArgumentGroup, frozen=True, kw_only=True):
    """Which parts of a response to give, besides its body."""

    status: bool = False
    headers: bool = False
    text: bool = False
    decode: bool = False
    decode_type: str = "auto"
    decode_body: bool = True
    raise_error: bool = True
    text_out: str | None = None


@execution("http.query", effect="writes", unsupported=UNSUPPORTED)
def query(ctx: Context, url: str, request: Request, parts: Parts) -> dict[str, Any]:
    """Send a request and give its `body`; a failure is the key `error`.

    `status`, `headers` and `text` add those keys, and `decode` adds JSON, YAML or XML as `dict`.
    The request takes `method`, `params`, `data` or `data_file`, `header_dict`, `username` and
    `password`, `verify_ssl`, `ca_bundle`, `cert` and `timeout`.

    Example: salt '*' http.query http://localhost:8080/health decode=True status=True
    """
    if parts.decode_type not in ("auto", "json", "yaml", "xml", "plain"):
        raise ArgumentError("'decode_type' must be auto, json, yaml, xml or plain")
    try:
        response = request.send(ctx.config, url)
    except NoAnswerError as error:
        return ({"status": 0} if parts.status else {}) | {"error": str(error)}
    body = _readable(response) if parts.decode_body else response.body
    if response.status >= 300 and parts.raise_error:
        failure = f"HTTP {response.status}: {response.reason}"
        return {"status": response.status, "error": failure, "body": body}
    if parts.text_out:
        write_file(ctx, parts.text_out, response.body)
    headers = {name.title(): value for name, value in response.headers.items()}
    extras = {"status": response.status, "headers": headers, "text": body}
    result = {"body": body} | {key: value for key, value in extras.items() if getattr(parts, key)}
    return result | _decoded(response, parts.decode_type) if parts.decode else result


@execution("http.wait_for_successful_query", effect="writes", unsupported=UNSUPPORTED)
def wait_for_successful_query(
    ctx: Context,
    url: str,
    wait_for: float = 300,
    *,
    request: Request,
    parts: Parts,
    request_interval: float = 1,
) -> dict[str, Any]:
    """Repeat `http.query` until it gives no error, for up to `wait_for` seconds.

    Example: salt '*' http.wait_for_successful_query http://localhost:8080/health wait_for=60
    """
    return repeat_until(
        lambda: query(ctx, url, request, parts),
        lambda result: "error" not in result,
        wait_for,
        request_interval,
    )


def repeat_until(
    attempt: Callable[[], T], is_good: Callable[[T], bool], seconds: float, interval: float
) -> T:
    """Give the first good result or, when the time is up, the last."""
    deadline = time.monotonic() + seconds
    while not is_good(result := attempt()) and (left := deadline - time.monotonic()) > 0:
        time.sleep(max(0, min(interval, left)))
    return result


def _readable(response: Response) -> str | bytes:
    named = re.search(r"charset=\"?([\w-]+)", response.content_type)
    try:
        return response.body.decode(named[1] if named else "utf-8")
    except (UnicodeError, LookupError):
        return response.body


def _decoded(response: Response, kind: str) -> dict[str, Any]:
    from xml.etree import ElementTree

    from saltern.dialect.serializers import deserialize

    if kind == "auto":
        named = response.content_type or "json"
        kind = next((each for each in ("xml", "json", "yaml") if each in named), "plain")
    text = _readable(response)
    if kind == "plain":
        return {"text": text}
    try:
        if kind == "xml":
            return {"dict": [_element(each) for each in ElementTree.fromstring(response.body)]}
        readable = text if isinstance(text, str) else text.decode(errors="replace")
        return {"dict": deserialize(kind, readable)}
    except (SalternError, ElementTree.ParseError) as error:
        raise CommandError(f"The response is not {kind.upper()}: {error}") from None


def _element(element: Any) -> dict[str, Any]:
    """Children by tag, as a list where a tag repeats; an element without any, by its own tag."""
    found: dict[str, list[Any]] = {}
    for child in element if len(element) else [element]:
        value = _element(child) if len(child) else child.text
        found.setdefault(child.tag.rpartition("}")[2], []).append(value)
    return {tag: values if len(values) > 1 else values[0] for tag, values in found.items()}

"""Sending the request that the arguments of `http.query` describe."""

from typing import Any

from msgspec import Struct

from saltern.config import Config
from saltern.dialect.text import decode_text
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.registry import ArgumentGroup

UNSUPPORTED = (
    *("cookies", "cookie_jar", "persist_session", "session_cookie_jar", "data_render"),
    *("header_render", "stream", "streaming_callback", "header_callback", "handle", "formdata"),
    *("headers_out", "decode_out", "opts"),
)
_TIMEOUT = 60


class NoAnswerError(CommandError):
    """The server could not be reached, or broke off."""


class Response(Struct, frozen=True):
    status: int
    reason: str
    headers: dict[str, str]
    content_type: str
    body: bytes


class Request(ArgumentGroup, frozen=True, kw_only=True):
    method: str = "GET"
    params: Any = None
    data: Any = None
    data_file: str | None = None
    header_dict: Any = None
    header_list: Any = None
    header_file: str | None = None
    username: str | None = None
    password: str | None = None
    auth: Any = None
    agent: str = "Saltern"
    verify_ssl: bool | None = None
    ca_bundle: str | None = None
    cert: Any = None
    timeout: float | None = None
    # Salt's choices of a library and of what to log: there is one, and nothing is logged.
    backend: Any = None
    hide_fields: Any = None

    def send(self, config: Config, url: str) -> Response:
        from saltern.host import http_client

        if not url.lower().startswith(("http://", "https://")):
            raise ArgumentError("The URL must start with http:// or https://")
        for name, value in (("params", self.params), ("header_dict", self.header_dict)):
            if not isinstance(value or {}, dict):
                raise ArgumentError(f"'{name}' must be a mapping")
        verify = config.raw.get("verify_ssl", True) if self.verify_ssl is None else self.verify_ssl
        request = http_client.Request(
            url=self._with_params(url),
            method=self.method.upper(),
            headers=self._headers(),
            body=self._body(),
            timeout=self.timeout or config.raw.get("http_request_timeout") or _TIMEOUT,
            verify_ssl=bool(verify),
            ca_bundle=self.ca_bundle,
            cert=[str(path) for path in as_list(self.cert)],
        )
        try:
            with http_client.send(request, config) as answer:
                body = b"".join(answer.chunks)
        except http_client.TransferError as error:
            raise NoAnswerError(str(error)) from None
        return Response(
            answer.status, answer.reason, answer.headers, answer.header("Content-Type"), body
        )

    def _with_params(self, url: str) -> str:
        from urllib.parse import urlencode

        if not self.params:
            return url
        url = url.partition("#")[0]
        return url + ("&" if "?" in url else "?") + urlencode(self.params, doseq=True)

    def _headers(self) -> dict[str, str]:
        from saltern.host.http_client import basic_auth

        lines = [str(line) for line in as_list(self.header_list)]
        if self.header_file:
            lines += decode_text(_read(self.header_file), self.header_file).splitlines()
        pairs = [*(self.header_dict or {}).items(), *(x.partition(":")[::2] for x in lines if x)]
        headers = {"User-Agent": self.agent} | {str(k).strip(): str(v).strip() for k, v in pairs}
        if login := as_list(self.auth) or (self.username and [self.username, self.password or ""]):
            headers["Authorization"] = basic_auth(":".join(map(str, login)).encode())
        return headers

    def _body(self) -> bytes | None:
        from urllib.parse import urlencode

        body = _read(self.data_file) if self.data_file else self.data
        body = urlencode(body, doseq=True) if isinstance(body, dict) else body
        return body if body is None or isinstance(body, bytes) else str(body).encode()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror}") from None

"""Sending one request. Its login and headers go to its own server, not to where that redirects."""

from typing import Any

from msgspec import Struct

from saltern.config import Config
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.downloads import Route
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
        from http.client import HTTPException, InvalidURL
        from urllib.error import HTTPError
        from urllib.request import build_opener

        if not url.lower().startswith(("http://", "https://")):
            raise ArgumentError("The URL must start with http:// or https://")
        timeout = self.timeout or config.raw.get("http_request_timeout") or _TIMEOUT
        try:
            opener = build_opener(*self._handlers(config, url))
            try:
                answer = opener.open(self._prepared(url), timeout=timeout)
            except HTTPError as error:
                answer = error
            with answer:
                return Response(answer.status, answer.reason, _headers_of(answer), answer.read())
        except (ValueError, InvalidURL):  # their text quotes what may be a secret
            raise ArgumentError("The URL, the method or a header is malformed") from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", None) or error
            raise NoAnswerError(str(cause) or type(cause).__name__) from None

    def _prepared(self, url: str) -> Any:
        import urllib.request
        from urllib.parse import quote, urlencode, urlsplit

        for name, value in (("params", self.params), ("header_dict", self.header_dict)):
            if not isinstance(value or {}, dict):
                raise ArgumentError(f"'{name}' must be a mapping")
        parts = urlsplit(url)
        path, query = (quote(text, safe="%/:=&?~+!$,;'@()*[]") for text in parts[2:4])
        query = "&".join(filter(None, [query, urlencode(self.params or {}, doseq=True)]))
        plain = parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query=query)
        body = _read(self.data_file) if self.data_file else self.data
        body = urlencode(body, doseq=True) if isinstance(body, dict) else body
        body = body if body is None or isinstance(body, bytes) else str(body).encode()
        agent = {"User-Agent": self.agent}
        return urllib.request.Request(plain.geturl(), body, agent, method=self.method.upper())

    def _handlers(self, config: Config, url: str) -> list[Any]:
        from urllib.parse import urlsplit
        from urllib.request import BaseHandler, HTTPSHandler

        own, request = urlsplit(url), self
        verifies = (
            config.raw.get("verify_ssl", True) if self.verify_ssl is None else self.verify_ssl
        )

        class Headers(BaseHandler):
            handler_order = 400  # before urllib fills in a Content-Type

            def http_request(self, sent: Any) -> Any:
                scheme, host, *_ = urlsplit(sent.full_url)
                if host == own.netloc.rpartition("@")[2] and scheme in (own.scheme, "https"):
                    for name, value in request._fields().items():
                        sent.add_unredirected_header(name, value)
                return sent

            https_request = http_request

        shared = Route(config, verify_ssl=False).handlers(url)
        handlers = [each for each in shared if not isinstance(each, HTTPSHandler)]
        return [*handlers, Headers(), HTTPSHandler(context=self._trust(config, bool(verifies)))]

    def _fields(self) -> dict[str, str]:
        from base64 import b64encode

        lines = [str(line) for line in as_list(self.header_list)]
        lines += _read(self.header_file).decode().splitlines() if self.header_file else []
        pairs = [*(self.header_dict or {}).items(), *(x.partition(":")[::2] for x in lines if x)]
        fields = {str(name).strip(): str(value).strip() for name, value in pairs}
        if login := as_list(self.auth) or (self.username and [self.username, self.password or ""]):
            token = b64encode(":".join(map(str, login)).encode()).decode()
            fields["Authorization"] = f"Basic {token}"
        return fields

    def _trust(self, config: Config, verifies: bool) -> Any:
        import ssl

        bundle = self.ca_bundle or config.raw.get("ca_bundle")
        if verifies and not bundle and not self.cert:
            return None  # the default, whose certificates are read only if they are needed
        try:
            context = ssl.create_default_context(cafile=bundle)
            if self.cert:
                certificate, *key = map(str, as_list(self.cert))
                context.load_cert_chain(certificate, key[0] if key else None, password="")
        except OSError as error:
            raise ArgumentError(f"Cannot load 'ca_bundle' or 'cert': {error.strerror}") from None
        if not verifies:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def _headers_of(answer: Any) -> dict[str, str]:
    return {name.title(): ",".join(answer.headers.get_all(name)) for name in answer.headers}


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror}") from None

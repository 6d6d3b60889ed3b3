"""Fetching a URL into a file. No error raised here quotes the URL's credentials."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from saltern.config import Config
from saltern.errors import CommandError
from saltern.host.files import CHUNK_SIZE, make_folders, replace_file

IDLE_TIMEOUT = 60  # seconds without a byte


class Route(Struct, frozen=True):
    """How servers are reached: with the config's `proxy_host`, `no_proxy` and `ca_bundle`."""

    config: Config
    verify_ssl: bool

    def handlers(self, url: str) -> list[Any]:
        from urllib.parse import urlsplit
        from urllib.request import HTTPSHandler, ProxyHandler

        handlers = [_login_handler(url), HTTPSHandler(context=self._trust())]
        if urlsplit(url).hostname in self.config.no_proxy:
            handlers.append(ProxyHandler({}))
        elif proxy := self._proxy():  # else the environment's proxy applies
            handlers.append(ProxyHandler({"http": proxy, "https": proxy}))
        return handlers

    def _proxy(self) -> str | None:
        from urllib.parse import quote

        host, port, user, password = (
            str(getattr(self.config, f"proxy_{key}") or "")
            for key in ("host", "port", "username", "password")
        )
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        return f"http://{login}{host}:{port}" if host and port else None

    def _trust(self) -> Any:
        import ssl

        if self.verify_ssl:
            bundle = self.config.ca_bundle
            return ssl.create_default_context(cafile=bundle) if bundle else None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context


class _NotModified(Exception):
    """The server says that the cached copy is current."""


def download(
    url: str,
    path: str,
    route: Route,
    *,
    shown_as: str,
    use_etag: bool = False,
    check: Callable[[str], None] | None = None,
) -> None:
    """Stream `url` to `path`, where it appears only if it is whole and `check` accepts it."""
    etag_file = f"{path}.etag"
    headers = {}
    if use_etag and os.path.isfile(path):
        with suppress(FileNotFoundError), open(etag_file, encoding="latin-1") as file:
            headers["If-None-Match"] = file.read()
    try:
        response = _open(url, shown_as, headers, route)
    except _NotModified:
        return
    with response:
        make_folders(os.path.dirname(path))
        with suppress(FileNotFoundError):
            os.unlink(etag_file)
        replace_file(path, _body(response, shown_as), mode=0o600, check=check)
        if use_etag and (etag := response.headers.get("ETag")):
            replace_file(etag_file, etag.encode("latin-1"), mode=0o600)


def is_served(url: str, route: Route) -> bool:
    # Not HEAD: signed URLs and some servers refuse it. The body is never read.
    try:
        _open(url, "", {}, route).close()
    except CommandError:
        return False
    return True


def _open(url: str, shown_as: str, headers: dict[str, str], route: Route) -> Any:
    import http.client
    import urllib.error
    import urllib.request

    try:
        opener = urllib.request.build_opener(*route.handlers(url))
        return opener.open(_request(url, headers), timeout=IDLE_TIMEOUT)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == 304 and headers:
            raise _NotModified from None
        reason = f"HTTP {error.code} {http.client.responses.get(error.code, '')}".strip()
    except urllib.error.URLError as error:
        reason = str(getattr(error.reason, "strerror", None) or error.reason)
    except (ValueError, http.client.InvalidURL):  # their text quotes the URL
        reason = "the URL is malformed"
    except (OSError, http.client.HTTPException) as error:
        reason = str(error) or type(error).__name__
    raise CommandError(f"Failed to cache {shown_as}: {reason}")


def _request(url: str, headers: dict[str, str]) -> Any:
    from urllib.parse import quote, urlsplit
    from urllib.request import Request

    parts = urlsplit(url)
    if parts.scheme == "ftp":  # its handler logs in by itself
        return Request(url)
    path, query = (quote(text, safe="%/:=&?~+!$,;'@()*[]") for text in (parts.path, parts.query))
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query=query)
    return Request(plain.geturl(), headers={"User-Agent": "Saltern", **headers})


def _login_handler(url: str) -> Any:
    """Send the URL's user and password to its own server, and to none that it redirects to."""
    from base64 import b64encode
    from urllib.parse import unquote_to_bytes, urlsplit
    from urllib.request import BaseHandler, Request

    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    token = b64encode(unquote_to_bytes(login if ":" in login else f"{login}:")).decode()

    class Login(BaseHandler):
        def http_request(self, request: Request) -> Request:
            scheme, netloc, *_ = urlsplit(request.full_url)
            if login and netloc == host and scheme in (parts.scheme, "https"):
                request.add_unredirected_header("Authorization", f"Basic {token}")
            return request

        https_request = http_request

    return Login()


def _body(response: Any, shown_as: str) -> Iterator[bytes]:
    from http.client import HTTPException

    received = 0
    try:
        while chunk := response.read(CHUNK_SIZE):
            received += len(chunk)
            yield chunk
    except (OSError, HTTPException) as error:
        raise CommandError(f"Failed to cache {shown_as}: the transfer broke off: {error}") from None
    promised = response.headers.get("Content-Length", "")
    if promised.isdecimal() and received < int(promised):
        raise CommandError(f"Failed to cache {shown_as}: got {received} of {promised} bytes")

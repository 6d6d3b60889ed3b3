"""Fetching a URL into a file. No error raised here quotes the URL's credentials."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from saltern.errors import CommandError
from saltern.host.files import CHUNK_SIZE, make_folders, replace_file

IDLE_TIMEOUT = 60  # seconds without a byte


class _NotModified(Exception):
    """The server says that the cached copy is current."""


def download(
    url: str,
    path: str,
    *,
    shown_as: str,
    verify_ssl: bool = True,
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
        response = _open(url, shown_as, headers, verify_ssl)
    except _NotModified:
        return
    with response:
        make_folders(os.path.dirname(path), mode=0o700)
        with suppress(FileNotFoundError):
            os.unlink(etag_file)
        replace_file(path, _body(response, shown_as), mode=0o600, check=check)
        if use_etag and (etag := response.headers.get("ETag")):
            replace_file(etag_file, etag.encode("latin-1"), mode=0o600)


def is_served(url: str, verify_ssl: bool) -> bool:
    # Not HEAD: signed URLs and some servers refuse it. The body is never read.
    try:
        _open(url, "", {}, verify_ssl).close()
    except CommandError:
        return False
    return True


def _open(url: str, shown_as: str, headers: dict[str, str], verify_ssl: bool) -> Any:
    import http.client
    import ssl
    import urllib.error
    import urllib.request

    handlers = [] if verify_ssl else [urllib.request.HTTPSHandler(context=_trusting_context())]
    try:
        opener = urllib.request.build_opener(*handlers)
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
    except (OSError, ssl.SSLError, http.client.HTTPException) as error:
        reason = str(error) or type(error).__name__
    raise CommandError(f"Failed to cache {shown_as}: {reason}")


def _trusting_context() -> Any:
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _request(url: str, headers: dict[str, str]) -> Any:
    from base64 import b64encode
    from urllib.parse import quote, unquote_to_bytes, urlsplit
    from urllib.request import Request

    parts = urlsplit(url)
    if parts.scheme == "ftp":  # its handler logs in by itself
        return Request(url)
    login, _, host = parts.netloc.rpartition("@")
    path, query = (quote(text, safe="%/:=&?~+!$,;'@()*[]") for text in (parts.path, parts.query))
    request = Request(
        parts._replace(netloc=host, path=path, query=query).geturl(),
        headers={"User-Agent": "Saltern", **headers},
    )
    if login:
        token = b64encode(unquote_to_bytes(login if ":" in login else f"{login}:")).decode()
        # Unredirected, so that a server cannot pass the password on to another.
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return request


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

"""Fetching a URL into a file. No error raised here quotes the URL's credentials."""

import http.client
import os
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from saltern.config import Config
from saltern.errors import ArgumentError, CommandError
from saltern.host.files import make_folders, replace_file
from saltern.host.http_client import Request, TransferError, send

_FTP_NO_SUCH_FILE = "550"


class Route(Struct, frozen=True):
    """How servers are reached: with the config's `proxy_host`, `no_proxy` and `ca_bundle`."""

    config: Config
    verify_ssl: bool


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
    request = Request(url, headers=headers, verify_ssl=route.verify_ssl)
    try:
        with send(request, route.config) as response:
            if response.status == http.client.NOT_MODIFIED and headers:
                return
            _require_success(response.status)
            make_folders(os.path.dirname(path))
            with suppress(FileNotFoundError):
                os.unlink(etag_file)
            replace_file(path, response.chunks, mode=0o600, check=check)
    except (TransferError, ArgumentError) as error:
        raise CommandError(f"Failed to cache {shown_as}: {error}") from None
    if use_etag and (etag := response.header("ETag")):
        replace_file(etag_file, etag.encode("latin-1"), mode=0o600)


def is_served(url: str, route: Route, *, shown_as: str) -> bool:
    """False only if the server says that it has no such file. Raises if it does not tell."""
    # Not HEAD: signed URLs and some servers refuse it. The body is never read.
    try:
        with send(Request(url, verify_ssl=route.verify_ssl), route.config) as response:
            if response.status in (http.client.NOT_FOUND, http.client.GONE):
                return False
            _require_success(response.status)
    except (TransferError, ArgumentError) as error:
        if str(error).startswith(_FTP_NO_SUCH_FILE):
            return False
        raise CommandError(f"Cannot tell whether the source {shown_as} exists: {error}") from None
    return True


def _require_success(status: int) -> None:
    if status >= 300:
        raise TransferError(f"HTTP {status} {http.client.responses.get(status, '')}".strip())

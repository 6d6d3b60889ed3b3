"""Finding what a `cp` function is to copy, and putting it down."""

import os

from saltern.errors import ArgumentError
from saltern.logs import Log
from saltern.modules.file.sources import MissingSourceError, Source, Verification, find_source
from saltern.registry import Context
from saltern.registry.services import Listing
from saltern.tree.urls import normalize, parse_salt_url

log = Log(__name__)


def open_source(
    ctx: Context,
    url: str,
    saltenv: str | None,
    source_hash: str | None = None,
    verify_ssl: bool = True,
    use_etag: bool = False,
) -> Source | None:
    """Find a URL or path; None if there is no such file. It is verified only if a hash is given."""
    how = Verification(
        source_hash=source_hash or "",
        source_hash_name=None,
        skip_verify=not source_hash,
        verify_ssl=verify_ssl,
        use_etag=use_etag,
    )
    try:
        return find_source(ctx, url, how, saltenv=saltenv)
    except MissingSourceError as error:
        log.warning("%s", error)
        return None


def open_folder(ctx: Context, url: str, saltenv: str | None) -> tuple[str, str, Listing]:
    """The path, environment and content of a `salt://` folder."""
    if not url.startswith("salt://"):
        raise ArgumentError(f"'{url}' must start with salt://")
    path, saltenv = parse_salt_url(url, saltenv or ctx.saltenv)
    return normalize(path) or "", saltenv, ctx.files.walk(path, saltenv)


def empty_folders(listing: Listing) -> list[str]:
    parents = {os.path.dirname(path) for path in (*listing.files, *listing.folders)}
    return [folder for folder in listing.folders if folder not in parents]

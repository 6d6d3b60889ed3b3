"""Finding what a `cp` function is to copy, and putting it down."""

import os
import stat
from collections.abc import Iterable

from saltern.errors import ArgumentError, CommandError
from saltern.host.files import look_at, make_folders, replace_file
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


def write_file(
    dest: str,
    data: bytes | Iterable[bytes],
    *,
    makedirs: bool = False,
    mode: int | None = None,
    mode_if_new: int | None = None,
) -> str:
    """Replace `dest`, or the file that it links to, in one step. Returns `dest`."""
    path = os.path.realpath(dest)
    if makedirs:
        make_folders(os.path.dirname(path))
    old = look_at(path)
    if old and not stat.S_ISREG(old.st_mode):
        raise CommandError(f"{dest} exists and is not a regular file")
    replace_file(path, data, mode=mode_if_new if mode is None and not old else mode)
    return dest

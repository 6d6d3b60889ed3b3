"""Copies under their own names in `cachedir`, where Salt keeps them."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.files import look_at, make_folders, read_chunks, replace_file
from saltern.modules.cp.places import empty_folders, open_folder, open_source
from saltern.modules.file.sources import (
    REMOTE_SCHEMES,
    LocalSource,
    Source,
    TreeSource,
    cache_path,
    local_path_of,
)
from saltern.registry import Context, execution
from saltern.tree.patterns import matches_any
from saltern.tree.urls import normalize, parse_salt_url


@execution("cp.cache_file", effect="reads", on="minion")
def cache_file(
    ctx: Context,
    path: str,
    saltenv: str | None = None,
    source_hash: str | None = None,
    verify_ssl: bool = True,
    use_etag: bool = False,
) -> str | bool:
    """Bring a file to this host and give its path there; False if there is no such file.

    With `source_hash`, a download is checked, and not repeated while the copy fits.

    Example: salt '*' cp.cache_file salt://nginx/nginx.conf
    """
    source = open_source(ctx, path, saltenv, source_hash, verify_ssl, use_etag)
    return keep(ctx, source) if source else False


@execution("cp.cache_files", effect="reads", on="minion")
def cache_files(ctx: Context, paths: Any, saltenv: str | None = None) -> list[str | bool]:
    """Cache several files, given as a list or with commas between them.

    Example: salt '*' cp.cache_files salt://motd,salt://issue
    """
    urls = [str(url) for url in paths] if isinstance(paths, list) else str(paths).split(",")
    saltenv = saltenv or ctx.saltenv
    places = [parse_salt_url(url, saltenv) for url in urls if url.startswith("salt://")]
    for each in {env for _, env in places}:
        ctx.files.prefetch([path for path, env in places if env == each], each)
    return [cache_file(ctx, url, saltenv) for url in urls]


@execution("cp.cache_dir", effect="reads", on="minion")
def cache_dir(
    ctx: Context,
    path: str,
    saltenv: str | None = None,
    include_empty: bool = False,
    include_pat: Any = None,
    exclude_pat: Any = None,
) -> list[str]:
    """Cache the files below a `salt://` folder.

    The patterns are globs, or after `E@` regular expressions, for a file's path in the tree.

    Example: salt '*' cp.cache_dir salt://nginx exclude_pat='*.sls'
    """
    _, saltenv, listing = open_folder(ctx, path, saltenv)
    files = [
        file
        for file in listing.files
        if (not include_pat or matches_any(file, include_pat))
        and not matches_any(file, exclude_pat)
    ]
    ctx.files.prefetch(files, saltenv)
    cached = [str(cache_file(ctx, f"salt://{file}", saltenv)) for file in files]
    for folder in empty_folders(listing) if include_empty else ():
        cached.append(_tree_copy(ctx, folder, saltenv))
        make_folders(cached[-1], mode=0o700)
    return cached


@execution("cp.cache_master", effect="reads", on="minion")
def cache_master(ctx: Context, saltenv: str | None = None) -> list[str]:
    """Cache every file of an environment.

    Example: salt '*' cp.cache_master
    """
    return cache_dir(ctx, "salt://", saltenv)


@execution("cp.cache_local_file", effect="reads", on="minion")
def cache_local_file(ctx: Context, path: str) -> str:
    """Keep a copy of one of this host's files, and give its path; "" if there is no such file.

    Example: salt '*' cp.cache_local_file /etc/hosts
    """
    return _refresh(cache_dest(ctx, path), LocalSource(path)) if os.path.isfile(path) else ""


@execution("cp.cache_dest", effect="reads", on="minion")
def cache_dest(ctx: Context, url: str, saltenv: str | None = None) -> str:
    """Tell where a file is cached, or would be.

    Example: salt '*' cp.cache_dest https://example.com/app.tar.gz
    """
    saltenv = saltenv or ctx.saltenv
    if url.startswith("salt://"):
        return _tree_copy(ctx, *parse_salt_url(url, saltenv))
    if url.startswith(REMOTE_SCHEMES):
        return cache_path(ctx, url, saltenv)
    return f"{ctx.config.cachedir}/localfiles{os.path.abspath(local_path_of(url))}"


@execution("cp.is_cached", effect="reads", on="minion")
def is_cached(ctx: Context, path: str, saltenv: str | None = None) -> str:
    """Give the path of a file's cached copy; "" if there is none.

    Example: salt '*' cp.is_cached salt://nginx/nginx.conf
    """
    urls = [path] if "://" in path else [f"salt://{path}", path]
    return next(filter(os.path.exists, (cache_dest(ctx, url, saltenv) for url in urls)), "")


@execution("cp.list_minion", effect="reads", on="minion")
def list_minion(ctx: Context, saltenv: str | None = None) -> list[str]:
    """List the copies that the `cp.cache_*` functions have made of tree and local files.

    Example: salt '*' cp.list_minion
    """
    tops = (_tree_copy(ctx, "", saltenv or ctx.saltenv), f"{ctx.config.cachedir}/localfiles")
    walks = (step for top in tops for step in os.walk(top))
    return sorted(os.path.join(folder, name) for folder, _, names in walks for name in names)


def keep(ctx: Context, source: Source) -> str:
    """The path of a current copy of `source`, under its own name."""
    if isinstance(source, TreeSource):
        return _refresh(_tree_copy(ctx, source.path, source.saltenv), source)
    return source.local_path()


def _tree_copy(ctx: Context, path: str, saltenv: str) -> str:
    if (plain := normalize(path)) is None or not normalize(saltenv):
        raise ArgumentError(f"salt://{path}?saltenv={saltenv} lies outside the state tree")
    return os.path.normpath(f"{ctx.config.cachedir}/files/{saltenv}/{plain}")


def _refresh(copy: str, source: Source) -> str:
    old = look_at(copy)
    if not old or not source.is_content_of(copy, old.st_size):
        make_folders(os.path.dirname(copy), mode=0o700)
        replace_file(copy, read_chunks(source.local_path()), mode=0o600)
    return copy

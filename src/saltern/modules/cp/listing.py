"""What the state tree holds."""

import os
import stat
from typing import Any

from saltern.errors import ConfigError
from saltern.host.files import file_digest
from saltern.modules.file.sources import local_path_of
from saltern.registry import Context, execution
from saltern.registry.services import Listing
from saltern.tree.urls import parse_salt_url


@execution("cp.envs", effect="data")
def envs(ctx: Context) -> list[str]:
    """List the environments of the state tree.

    Example: salt '*' cp.envs
    """
    return ctx.files.environments()


@execution("cp.list_master", effect="data")
def list_master(ctx: Context, saltenv: str | None = None, prefix: str = "") -> list[str]:
    """List the files of an environment whose paths start with `prefix`.

    Example: salt '*' cp.list_master prefix=nginx/
    """
    return _starting_with(ctx, saltenv, prefix).files


@execution("cp.list_master_dirs", effect="data")
def list_master_dirs(ctx: Context, saltenv: str | None = None, prefix: str = "") -> list[str]:
    """List the folders of an environment whose paths start with `prefix`.

    Example: salt '*' cp.list_master_dirs
    """
    return _starting_with(ctx, saltenv, prefix).folders


@execution("cp.list_master_symlinks", effect="data")
def list_master_symlinks(
    ctx: Context, saltenv: str | None = None, prefix: str = ""
) -> dict[str, str]:
    """Map the symbolic links of an environment to what they point to.

    Example: salt '*' cp.list_master_symlinks
    """
    return _starting_with(ctx, saltenv, prefix).links


@execution("cp.list_states", effect="data")
def list_states(ctx: Context, saltenv: str | None = None) -> list[str]:
    """List the names of the SLS files of an environment.

    Example: salt '*' cp.list_states saltenv=dev
    """
    paths = (path[:-4] for path in list_master(ctx, saltenv) if path.endswith(".sls"))
    return sorted({path.removesuffix("/init").replace("/", ".") for path in paths})


@execution("cp.hash_file", effect="reads", on="minion")
def hash_file(ctx: Context, path: str, saltenv: str | None = None) -> dict[str, str] | str:
    """Give the digest, of the configured `hash_type`, of a `salt://` or local file; "" if none.

    Example: salt '*' cp.hash_file salt://nginx/nginx.conf
    """
    import hashlib

    algorithm = ctx.config.hash_type
    if algorithm not in hashlib.algorithms_available:
        raise ConfigError(f"hash_type: '{algorithm}' is not a hash that this host has")
    if _mode(ctx, path, saltenv) is None:
        return ""
    place = parse_salt_url(path, saltenv or ctx.saltenv)
    if not path.startswith("salt://"):
        digest = file_digest(local_path_of(path), algorithm)
    elif algorithm == "sha256":
        digest = ctx.files.digest(*place)
    else:
        digest = file_digest(ctx.files.local_path(*place), algorithm)
    return {"hsum": digest, "hash_type": algorithm}


@execution("cp.stat_file", effect="reads", on="minion")
def stat_file(ctx: Context, path: str, saltenv: str | None = None, octal: bool = True) -> Any:
    """Give the permissions of a `salt://` or local file, or with `octal=False` its `st_mode`.

    Example: salt '*' cp.stat_file salt://scripts/deploy.sh
    """
    if (mode := _mode(ctx, path, saltenv)) is None:
        return None
    return f"{mode:04o}" if octal else stat.S_IFREG | mode


def _mode(ctx: Context, url: str, saltenv: str | None) -> int | None:
    if url.startswith("salt://"):
        found = ctx.files.find(*parse_salt_url(url, saltenv or ctx.saltenv))
        return found.mode if found else None
    path = local_path_of(url)
    return stat.S_IMODE(os.stat(path).st_mode) if os.path.isfile(path) else None


def _starting_with(ctx: Context, saltenv: str | None, prefix: str) -> Listing:
    prefix = prefix.strip("/")
    below = ctx.files.walk(os.path.dirname(prefix), saltenv or ctx.saltenv)
    return Listing(
        [path for path in below.files if path.startswith(prefix)],
        [path for path in below.folders if path.startswith(prefix)],
        {path: to for path, to in below.links.items() if path.startswith(prefix)},
    )

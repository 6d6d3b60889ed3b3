"""Looking at the state tree as minions get it, and fetching its git remotes."""

import os
from typing import Any

from msgspec.structs import replace

from saltern.config import Config
from saltern.dialect.values import as_names
from saltern.errors import CommandError, TreeError, did_you_mean
from saltern.host.files import remove_path
from saltern.master.features.git_remotes import git_repositories
from saltern.master.runners._summaries import utc
from saltern.registry import Context, runner
from saltern.registry.services import Listing
from saltern.tree.sources import gitfs_repositories, open_state_tree, update_remotes


@runner("fileserver.envs", effect="reads")
def envs(ctx: Context, backend: Any = None) -> list[str]:
    """List the environments. `backend` is `roots` or `gitfs`, or `-NAME` to leave one out.

    Example: salt-run fileserver.envs
    """
    return sorted(open_state_tree(_limited(ctx, backend)).environments())


@runner("fileserver.file_list", effect="reads")
def file_list(ctx: Context, saltenv: str = "base", backend: Any = None) -> list[str]:
    """List an environment's files.

    Example: salt-run fileserver.file_list saltenv=dev
    """
    return _walk(ctx, saltenv, backend).files


@runner("fileserver.dir_list", effect="reads")
def dir_list(ctx: Context, saltenv: str = "base", backend: Any = None) -> list[str]:
    """List an environment's folders.

    Example: salt-run fileserver.dir_list
    """
    return _walk(ctx, saltenv, backend).folders


@runner("fileserver.empty_dir_list", effect="reads")
def empty_dir_list(ctx: Context, saltenv: str = "base", backend: Any = None) -> list[str]:
    """List an environment's empty folders.

    Example: salt-run fileserver.empty_dir_list
    """
    listing = _walk(ctx, saltenv, backend)
    parents = set(map(os.path.dirname, [*listing.files, *listing.folders, *listing.links]))
    return [folder for folder in listing.folders if folder not in parents]


@runner("fileserver.symlink_list", effect="reads")
def symlink_list(ctx: Context, saltenv: str = "base", backend: Any = None) -> dict[str, str]:
    """List an environment's symbolic links, with what each points to.

    Example: salt-run fileserver.symlink_list
    """
    return _walk(ctx, saltenv, backend).links


@runner("fileserver.update", effect="writes")
def update(ctx: Context, backend: Any = None) -> bool:
    """Fetch every git remote now. One that fails keeps its last good commits, and fails this.

    Example: salt-run fileserver.update
    """
    if problems := update_remotes(_limited(ctx, backend)):
        raise CommandError("\n".join(problems))
    return True


@runner("fileserver.remotes", effect="reads")
def remotes(ctx: Context) -> dict[str, dict[str, Any]]:
    """Tell when each remote of gitfs and git pillar was fetched. Exits with 1 if one is failing.

    Example: salt-run fileserver.remotes
    """
    listed = {
        copy.name: {"fetched": utc(copy.stored_refs().succeeded or None), "problem": copy.problem()}
        for copy in git_repositories(ctx.config)
    }
    ctx.retcode = int(any(remote["problem"] for remote in listed.values()))
    return listed


@runner("fileserver.clear_cache", effect="writes")
def clear_cache(ctx: Context, backend: Any = None) -> dict[str, list[str]]:
    """Drop the files that were unpacked from git remotes, and fetch those again.

    Commits stay: they are all that there is to serve while a remote is down.

    Example: salt-run fileserver.clear_cache
    """
    copies = gitfs_repositories(_limited(ctx, backend))
    for copy in copies:
        remove_path(f"{copy.folder}/blobs")
    update(ctx, backend)
    return {"cleared": [copy.name for copy in copies]}


@runner("fileserver.clear_file_list_cache", "fileserver.clear_lock", effect="writes")
def clear_nothing(
    ctx: Context, saltenv: Any = None, backend: Any = None, remote: Any = None
) -> dict[str, Any]:
    """Do nothing, for Salt's scripts: a listing is never stale, and a lock dies with its holder.

    Example: salt-run fileserver.clear_file_list_cache
    """
    return {}


def _walk(ctx: Context, saltenv: str, backend: Any) -> Listing:
    files = open_state_tree(_limited(ctx, backend))
    listing = files.walk("", saltenv)
    if not listing.files and saltenv not in (known := files.environments()):
        raise TreeError(f"There is no environment '{saltenv}'.{did_you_mean(saltenv, known)}")
    return listing


def _limited(ctx: Context, backend: Any) -> Config:
    def spelled(names: Any) -> list[str]:
        return [f"{name}fs" if str(name).endswith("git") else str(name) for name in names]

    asked = spelled(as_names(backend))
    wanted = [name for name in asked if not name.startswith("-")]
    names = wanted or spelled(ctx.config.fileserver_backend)
    return replace(ctx.config, fileserver_backend=[n for n in names if f"-{n}" not in asked])

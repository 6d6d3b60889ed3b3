"""Putting a clone in place of what a folder holds."""

import os
from urllib.parse import unquote

from saltern.errors import CommandError
from saltern.host.accounts import primary_gid, uid_of
from saltern.host.files import make_folders
from saltern.host.folders import is_within, staging_area
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.host.merging import is_needed_by, plan_merge
from saltern.host.readiness import require_user
from saltern.modules.git.running import Caller, Git, Options
from saltern.ops import MergeFolder
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath, removable


@execution("git.clone_over", effect="writes")
def clone_over(
    ctx: Context, cwd: AbsolutePath, url: str, rev: str | None = None, *, options: Options
) -> bool:
    """Clone `url`, and only then put the clone in place of all that the folder `cwd` holds.

    With `rev`, the clone must have that commit. The folder stays, with its owner and mode.

    Example: salt '*' git.clone_over /srv/app https://example.com/app.git
    """
    check_clone_over(cwd, url, options)
    require_user(user := options.user)
    target = os.path.realpath(cwd)
    with ctx.applier.hold(target):
        old = os.listdir(target)
        with staging_area(target) as staging:
            os.chmod(staging, os.stat(staging).st_mode | 0o011)  # for `user` to pass through
            clone = os.path.join(staging, "clone")
            group = primary_gid(user) if user and not os.stat(target).st_mode & 0o2000 else None
            mode = 0o700 | os.stat(target).st_mode & 0o2000
            make_folders(clone, mode=mode, uid=uid_of(user) if user else None, gid=group)
            ctx.call("git.clone", clone, url, **options.given())
            if rev and not Git(ctx, clone, options).commit(operand(rev, "revision")):
                raise CommandError(f"Revision '{rev}' does not exist in {hide_logins(url)}")
            merge = plan_merge(clone, target, removed=old)
            ctx.applier.apply(MergeFolder(target, source=clone, merge=merge))
    return True


def check_clone_over(folder: str, url: str, caller: Caller) -> None:
    """Refuse to empty a folder that the clone itself, or the next fetch, depends on."""
    removable(os.path.realpath(folder))
    needed = [os.path.expanduser(key) for key in caller.identity if "://" not in key]
    if url.startswith("file://") or ":" not in url.partition("/")[0]:
        path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
        source = os.path.join("/", path)
        store = f"{source}/.git" if os.path.exists(f"{source}/.git") else source
        if is_within(folder, store):
            raise CommandError(f"Refusing to empty {folder}: it is part of the repository {url}")
        needed.append(store)
    for path in needed:
        if is_needed_by(path, folder):
            raise CommandError(f"Refusing to empty {folder}: it holds {path.removesuffix('/.git')}")

"""The pkg functions for repositories."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from saltern.errors import CommandError
from saltern.host.found import inspect
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.interface import FileEdit, RepoEdit
from saltern.modules.pkg.provider import open_repositories
from saltern.modules.pkg.refreshing import Refreshes
from saltern.modules.pkg.tools import run_unattended
from saltern.ops import Access, Parents, Remove, WriteFile
from saltern.registry import Context, ReadContext, execution


@execution("pkg.list_repos", effect="reads")
def list_repos(ctx: ReadContext, **settings: Any) -> dict[str, Any]:
    """List the configured repositories: by URI on apt and apk, and by ID elsewhere.

    Example: salt '*' pkg.list_repos
    """
    return open_repositories(ctx, "list_repos").listing(settings)


@execution("pkg.get_repo", effect="reads")
def get_repo(ctx: ReadContext, repo: str, **settings: Any) -> dict[str, Any]:
    """Describe a repository, named by its line on apt and by its ID on dnf; {} if there is none.

    Example: salt '*' pkg.get_repo epel
    """
    return open_repositories(ctx, "get_repo").describe(repo, settings)


@execution("pkg.mod_repo", effect="writes", unsupported=("copr",))
def mod_repo(ctx: Context, repo: str, **settings: Any) -> dict[str, Any]:
    """Add or change a repository. The arguments are those of the `pkgrepo.managed` state.

    Example: salt '*' pkg.mod_repo epel enabled=False
    """
    repositories = open_repositories(ctx, "mod_repo")
    edit = carry_out(ctx, lambda: repositories.plan_change(repo, settings))
    if edit.files and edit.afterwards:
        run_unattended(edit.afterwards)
    if edit.files and edit.wants_refresh:
        ctx.call_internal("pkg.refresh_db")
    return {repo: edit.after}


@execution("pkg.del_repo", effect="writes")
def del_repo(ctx: Context, repo: str, **settings: Any) -> str:
    """Remove a repository, and its file if nothing else is in it.

    Example: salt '*' pkg.del_repo 'deb https://apt.example.com/ stable main'
    """
    repositories = open_repositories(ctx, "del_repo")
    edit = carry_out(ctx, lambda: repositories.plan_removal(repo, settings))
    if not edit.files:
        raise CommandError(f"Repo {repo} does not exist")
    return f"Repo '{repo}' has been removed from {edit.before['file']}."


def carry_out(ctx: Context, plan: Callable[[], RepoEdit]) -> RepoEdit:
    """Only planning shows which files are to change, so plan again once they are locked."""
    locked: set[str] = set()
    with ExitStack() as locks:
        edit = plan()
        while paths := {os.path.realpath(file.path) for file in edit.files} - locked:
            locks.enter_context(ctx.applier.hold(*paths))
            locked |= paths
            edit = plan()
        for file in edit.files:
            _write(ctx, file)
            ctx.shared(Refreshes).expire()
    return edit


def _write(ctx: Context, edit: FileEdit) -> None:
    if edit.content is None:
        ctx.applier.apply(Remove(edit.path))
    elif isinstance(edit.content, str):
        SystemFile(edit.path).store(ctx, edit.content)
    else:
        # A new keyring is readable by all, whatever the umask: apt reads it as its own user.
        found = inspect(os.path.realpath(edit.path))
        access = Access(mode=None if found.exists else 0o644)
        parents = Parents(create=True, access=Access(mode=0o755))
        key = ctx.contents.add(edit.content())
        ctx.applier.apply(WriteFile(found.path, key, access, parents), found)

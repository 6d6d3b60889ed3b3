"""The pkg functions for repositories."""

from typing import Any

from saltern.errors import CommandError
from saltern.modules.pkg.packages import Packages
from saltern.modules.pkg.provider import Options, RepoEdit, open_repositories
from saltern.registry import Context, execution


@execution("pkg.list_repos", effect="reads")
def list_repos(ctx: Context, **settings: Any) -> dict[str, Any]:
    """List the configured repositories: by URI on apt, and by ID on dnf and yum.

    Example: salt '*' pkg.list_repos
    """
    return open_repositories(ctx).listing(settings)


@execution("pkg.get_repo", effect="reads")
def get_repo(ctx: Context, repo: str, **settings: Any) -> dict[str, Any]:
    """Describe a repository, named by its line on apt and by its ID on dnf; {} if there is none.

    Example: salt '*' pkg.get_repo epel
    """
    return open_repositories(ctx).describe(repo, settings)


@execution("pkg.mod_repo", effect="writes", unsupported=("copr",))
def mod_repo(ctx: Context, repo: str, **settings: Any) -> dict[str, Any]:
    """Add or change a repository. The arguments are those of the `pkgrepo.managed` state.

    Example: salt '*' pkg.mod_repo epel enabled=False
    """
    edit = open_repositories(ctx).plan_change(repo, settings)
    carry_out(ctx, edit)
    refresh_after(ctx, edit)
    return {repo: edit.after}


@execution("pkg.del_repo", effect="writes")
def del_repo(ctx: Context, repo: str, **settings: Any) -> str:
    """Remove a repository, and its file if nothing else is in it.

    Example: salt '*' pkg.del_repo 'deb https://apt.example.com/ stable main'
    """
    edit = open_repositories(ctx).plan_removal(repo, settings)
    if not edit.actions:
        raise CommandError(f"Repo {repo} does not exist")
    carry_out(ctx, edit)
    return f"Repo '{repo}' has been removed from {edit.before['file']}."


def carry_out(ctx: Context, edit: RepoEdit) -> None:
    for action in edit.actions:
        action()
        ctx.shared(Packages).expire()


def refresh_after(ctx: Context, edit: RepoEdit) -> None:
    if edit.actions and edit.wants_refresh:
        ctx.shared(Packages).refresh(Options())

"""Fetching the remotes of git pillar."""

from saltern.dialect.values import as_list
from saltern.errors import CommandError
from saltern.logs import Log
from saltern.pillar.sources.git import parse_remote
from saltern.registry import Context, runner
from saltern.tree.repository import Repository

log = Log(__name__)


@runner("git_pillar.update", effect="writes")
def update(
    ctx: Context, branch: str | None = None, repo: str | None = None
) -> dict[str, bool | None]:
    """Fetch now: every remote, or those with this branch, or this URL or `name`.

    Each gives True if it has changed, None if it has not, and False if the fetch failed.

    Example: salt-run git_pillar.update branch=master
    """
    config = ctx.config
    entries = [entry for source in config.ext_pillar for entry in as_list(source.get("git"))]
    if not entries:
        raise CommandError("No git_pillar remotes are configured")
    outcomes: dict[str, bool | None] = {}
    by_url: dict[str, bool | None] = {}
    for remote in (parse_remote(entry, config) for entry in entries):
        copy = Repository(remote.url, config.cachedir, remote.credentials)
        if branch in (None, remote.branch) and repo in (None, remote.url, copy.name, remote.name):
            if remote.url not in by_url:
                by_url[remote.url] = _fetch(copy)
            outcomes[f"{remote.branch} {copy.name}"] = by_url[remote.url]
    if not outcomes:
        raise CommandError("Specified git branch/repo not found in ext_pillar config")
    ctx.retcode = int(False in outcomes.values())
    return outcomes


def _fetch(copy: Repository) -> bool | None:
    old = copy.stored_refs()
    if problem := copy.update():
        log.error("%s", problem)
        return False
    new = copy.stored_refs()
    return (old.branches, old.tags) != (new.branches, new.tags) or None

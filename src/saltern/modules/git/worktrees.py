"""Further working trees of one repository."""

import os
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.modules.cmd.executing import split_words
from saltern.modules.git.reading import is_worktree, operands
from saltern.modules.git.running import Git, Options
from saltern.ops import Remove
from saltern.registry import Context, execution
from saltern.registry.types import RemovablePath


@execution("git.list_worktrees", effect="reads")
def list_worktrees(
    ctx: Context, cwd: str, stale: bool = False, *, options: Options, all: bool = False
) -> dict[str, dict[str, Any]]:
    """Describe the working trees by path: those that exist, the `stale` ones, or `all`.

    Example: salt '*' git.list_worktrees /srv/app
    """
    if all and stale:
        raise ArgumentError("'all' and 'stale' cannot both be set to True")
    git, found = Git(ctx, cwd, options), {}
    for block in git("worktree", "list", "--porcelain").split("\n\n"):
        facts = dict(line.partition(" ")[::2] for line in block.splitlines())
        is_stale = not os.path.isdir(facts["worktree"])
        if "HEAD" not in facts or not (all or is_stale == stale):  # a bare one has no HEAD
            continue
        branch = facts.get("branch", "").removeprefix("refs/heads/") or None
        tags = [] if branch else git("tag", "--points-at", facts["HEAD"]).splitlines()
        found[facts["worktree"]] = {
            "stale": is_stale,
            "HEAD": facts["HEAD"],
            "detached": not branch,
            "branch": branch,
            **({"tags": tags} if tags else {}),
        }
    return found


@execution("git.worktree_add", effect="writes")
def worktree_add(
    ctx: Context,
    cwd: str,
    worktree_path: str,
    ref: str | None = None,
    reset_branch: bool = False,
    force: bool = False,
    detach: bool = False,
    *,
    options: Options,
    branch: str | None = None,
) -> str:
    """Add a working tree on a new `branch`, which is by default named after its folder.

    Example: salt '*' git.worktree_add /srv/app /srv/hotfix origin/main
    """
    if branch and detach:
        raise ArgumentError("Only one of 'branch' and 'detach' is allowed")
    name = branch or os.path.basename(worktree_path.rstrip("/"))
    words = ["--detach"] if detach else ["-B" if reset_branch else "-b", *operands(name)]
    words += [*(["--force"] if force else []), *split_words(options.opts)]
    done = Git(ctx, cwd, options).online("worktree", "add", *words, *operands(worktree_path, ref))
    return (done.stderr + done.stdout).strip()


@execution("git.worktree_prune", effect="writes")
def worktree_prune(
    ctx: Context,
    cwd: str,
    dry_run: bool = False,
    verbose: bool = True,
    expire: str | None = None,
    *,
    options: Options,
) -> str:
    """Forget the working trees whose folders are gone, and give what git says.

    Example: salt '*' git.worktree_prune /srv/app expire=1.day.ago
    """
    flags = {"--dry-run": dry_run, "--verbose": verbose, f"--expire={expire}": expire}
    words = [*(flag for flag, is_set in flags.items() if is_set), *split_words(options.opts)]
    done = Git(ctx, cwd, options).online("worktree", "prune", *words)
    return (done.stderr + done.stdout).strip()


@execution("git.worktree_rm", effect="writes")
def worktree_rm(ctx: Context, cwd: RemovablePath, options: Options) -> bool:
    """Remove the folder of a tree that `git.worktree_add` made, with any changes in it.

    Example: salt '*' git.worktree_rm /srv/hotfix
    """
    is_top = os.path.isfile(os.path.join(cwd, ".git"))
    if not (is_top and is_worktree(ctx, cwd, options)):
        raise CommandError(f"{cwd} is not a git worktree")
    ctx.applier.apply(Remove(os.path.realpath(cwd), recursive=True))
    return True

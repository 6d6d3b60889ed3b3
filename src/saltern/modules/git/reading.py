"""Questions about a repository. Each function takes `user`, and most take `opts` and `git_opts`."""

import os

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.modules.cmd.executing import split_words
from saltern.modules.git.running import Git, Options, parse_refs
from saltern.registry import Context, execution
from saltern.registry.types import Names

_STATES = {"M": "modified", "A": "new", "D": "deleted", "??": "untracked"}


@execution("git.version", effect="reads")
def version(ctx: Context, versioninfo: bool = False) -> str | list[int | str]:
    """Give git's version; with `versioninfo`, as a list of its parts.

    Example: salt '*' git.version
    """
    text = Git(ctx, "/", Options())("--version").split()[2]
    return [int(p) if p.isdecimal() else p for p in text.split(".")] if versioninfo else text


@execution("git.current_branch", effect="reads")
def current_branch(ctx: Context, cwd: str, options: Options) -> str:
    """Give the branch that is checked out, or "HEAD" if none is.

    Example: salt '*' git.current_branch /srv/app
    """
    return Git(ctx, cwd, options).branch() or "HEAD"


@execution("git.revision", effect="reads")
def revision(
    ctx: Context, cwd: str, rev: str = "HEAD", short: bool = False, *, options: Options
) -> str:
    """Give the id of a revision.

    Example: salt '*' git.revision /srv/app short=True
    """
    length = ["--short"] if short else []
    return Git(ctx, cwd, options)("rev-parse", *length, operand(rev, "revision"))


@execution("git.rev_parse", effect="reads")
def rev_parse(ctx: Context, cwd: str, rev: str | None = None, *, options: Options) -> str:
    """Run `git rev-parse`.

    Example: salt '*' git.rev_parse /srv/app 'main@{upstream}' opts='--abbrev-ref'
    """
    return run_command(ctx, cwd, options, "rev-parse", *operands(rev))


@execution("git.describe", effect="reads")
def describe(ctx: Context, cwd: str, rev: str = "HEAD", *, options: Options) -> str:
    """Name a revision by the nearest annotated tag, or else by its short id.

    Example: salt '*' git.describe /srv/app
    """
    return run_command(ctx, cwd, options, "describe", "--always", *operands(rev))


@execution("git.status", effect="reads")
def status(ctx: Context, cwd: str, options: Options) -> dict[str, list[str]]:
    """List the files that are modified, new, deleted and untracked.

    Example: salt '*' git.status /srv/app
    """
    found: dict[str, list[str]] = {}
    listing = Git(ctx, cwd, options)("status", "-z", "--porcelain", "--no-renames")
    for entry in filter(None, listing.split("\0")):
        code = entry[:2].strip()
        found.setdefault(_STATES.get(code, code), []).append(entry[3:])
    return found


@execution("git.has_local_changes", effect="reads")
def has_local_changes(ctx: Context, cwd: str, options: Options) -> bool:
    """Tell whether a tracked file has uncommitted changes. Submodules do not count.

    Example: salt '*' git.has_local_changes /srv/app
    """
    scope = ("--untracked-files=no", "--ignore-submodules")
    return bool(Git(ctx, cwd, options)("status", "--porcelain", *scope))


@execution("git.has_stale_submodules", effect="reads")
def has_stale_submodules(ctx: Context, cwd: str, options: Options) -> bool:
    """Tell whether a submodule is missing, or at another commit than the recorded one.

    Example: salt '*' git.has_stale_submodules /srv/app
    """
    listing = Git(ctx, cwd, options)("submodule", "status", "--recursive")
    return any(line.startswith(("-", "+")) for line in listing.splitlines())


@execution("git.merge_base", effect="reads")
def merge_base(
    ctx: Context,
    cwd: str,
    refs: Names = (),
    *,
    options: Options,
    octopus: bool = False,
    is_ancestor: bool = False,
    independent: bool = False,
    fork_point: str | None = None,
    all: bool = False,
) -> str | bool | list[str]:
    """Give the best common ancestor of `refs`; with `is_ancestor`, whether the first of two is.

    `all` lists every such ancestor. The other arguments are the options of `git merge-base`.

    Example: salt '*' git.merge_base /srv/app refs=HEAD,origin/main is_ancestor=True
    """
    git = Git(ctx, cwd, options)
    flags = {"--octopus": octopus, "--independent": independent, "--fork-point": fork_point}
    words = [flag for flag, is_set in (flags | {"--all": all}).items() if is_set]
    words += operands(fork_point, *refs)
    if not is_ancestor:
        bases = git("merge-base", *words).splitlines()
        return bases if all else bases[0]
    if len(refs) != 2:
        raise ArgumentError("Two refs/commits are required if 'is_ancestor' is True")
    return git.ask("merge-base", "--is-ancestor", *words) is not None


@execution("git.merge_tree", effect="reads")
def merge_tree(
    ctx: Context, cwd: str, ref1: str, ref2: str, base: str | None = None, *, options: Options
) -> str:
    """Show what merging two revisions would give, without touching the index or the files.

    Example: salt '*' git.merge_tree /srv/app HEAD origin/main
    """
    git = Git(ctx, cwd, options)
    base = base or git.ask("merge-base", *operands(ref1, ref2))
    if not base:
        raise CommandError(f"Unable to determine merge base for {ref1} and {ref2}")
    return git("merge-tree", *operands(base, ref1, ref2))


@execution("git.diff", effect="writes")
def diff(
    ctx: Context,
    cwd: str,
    item1: str | None = None,
    item2: str | None = None,
    *,
    options: Options,
    no_index: bool = False,
    cached: bool = False,
    paths: Names = (),
) -> str:
    """Run `git diff`, on all files or on `paths`. With `no_index`, the items are any two files.

    Example: salt '*' git.diff /srv/app HEAD
    """
    if no_index:
        words = ["diff", *split_words(options.opts), "--no-index", "--", *operands(item1, item2)]
        done = Git(ctx, cwd, options).attempt(words)
        if done.retcode and not done.stdout:  # its status is also 1 if they differ
            raise CommandError(f"git diff failed: {done.stderr.strip()}")
        return done.stdout.rstrip("\n")
    staged = ["--cached"] if cached else []
    return run_command(ctx, cwd, options, "diff", *staged, *operands(item1, item2), "--", *paths)


@execution("git.is_worktree", effect="reads")
def is_worktree(ctx: Context, cwd: str, options: Options) -> bool:
    """Tell whether a folder is in a tree that `git worktree add` made.

    Example: salt '*' git.is_worktree /srv/app
    """
    if not os.path.isdir(cwd):
        return False
    found = Git(ctx, cwd, options).attempt(["rev-parse", "--absolute-git-dir"])
    return not found.retcode and os.path.isfile(os.path.join(found.stdout.rstrip("\n"), "gitdir"))


@execution("git.list_branches", effect="reads")
def list_branches(ctx: Context, cwd: str, remote: bool = False, *, options: Options) -> list[str]:
    """List the local branches or, with `remote`, the remotes' branches.

    Example: salt '*' git.list_branches /srv/app
    """
    return _names_under(Git(ctx, cwd, options), "refs/remotes" if remote else "refs/heads")


@execution("git.list_tags", effect="reads")
def list_tags(ctx: Context, cwd: str, options: Options) -> list[str]:
    """List the tags.

    Example: salt '*' git.list_tags /srv/app
    """
    return _names_under(Git(ctx, cwd, options), "refs/tags")


@execution("git.list_refs", effect="reads")
def list_refs(ctx: Context, cwd: str, options: Options) -> dict[str, str]:
    """Give the id of HEAD and of each ref, as `git.remote_refs` does for a remote.

    Example: salt '*' git.list_refs /srv/app
    """
    return Git(ctx, cwd, options).refs()


@execution("git.remotes", effect="reads")
def remotes(
    ctx: Context, cwd: str, options: Options, redact_auth: bool = True
) -> dict[str, dict[str, str]]:
    """Give each remote's fetch and push URLs.

    Example: salt '*' git.remotes /srv/app
    """
    found: dict[str, dict[str, str]] = {}
    for line in Git(ctx, cwd, options)("remote", "--verbose").splitlines():
        name, _, rest = line.partition("\t")
        url, _, use = rest.rpartition(" (")
        if url:
            shown = hide_logins(url) if redact_auth else url
            found.setdefault(name, {})[use.partition(")")[0]] = shown
    return found


@execution("git.remote_get", effect="reads")
def remote_get(
    ctx: Context, cwd: str, remote: str = "origin", *, options: Options, redact_auth: bool = True
) -> dict[str, str]:
    """Give one remote's fetch and push URLs.

    Example: salt '*' git.remote_get /srv/app
    """
    if found := remotes(ctx, cwd, options, redact_auth).get(remote):
        return found
    raise CommandError(f"The repository in {cwd} has no remote '{remote}'")


@execution("git.remote_refs", effect="reads")
def remote_refs(
    ctx: Context,
    url: str,
    heads: bool = False,
    tags: bool = False,
    *,
    options: Options,
    filter: str | None = None,
    cwd: str = "/",
) -> dict[str, str]:
    """Give the id of each ref of a repository at `url`; of branches or tags alone, if asked.

    `cwd` is a repository whose settings, such as a proxy, are needed to reach the server.

    Example: salt '*' git.remote_refs https://example.com/app.git tags=True
    """
    address = options.address(url)
    kinds = [flag for flag, wanted in (("--heads", heads), ("--tags", tags)) if wanted]
    words = ["ls-remote", *kinds, "--", address.url, *operands(filter)]
    return parse_refs(Git(ctx, cwd, options).online(*words, address=address).stdout)


@execution("git.ls_remote", effect="writes")
def ls_remote(
    ctx: Context,
    cwd: str | None = None,
    remote: str = "origin",
    ref: str | None = None,
    *,
    options: Options,
) -> dict[str, str]:
    """Do as `git.remote_refs`, for a URL or a remote of the repository in `cwd`.

    Example: salt '*' git.ls_remote /srv/app origin main
    """
    address = options.address(remote)
    words = ["ls-remote", *split_words(options.opts), "--", address.url, *operands(ref)]
    return parse_refs(Git(ctx, cwd or "/", options).online(*words, address=address).stdout)


def run_command(ctx: Context, cwd: str, options: Options, command: str, *words: str) -> str:
    git = Git(ctx, cwd, options)
    return git.online(command, *split_words(options.opts), *words).stdout.rstrip("\n")


def operands(*words: str | None) -> list[str]:
    return [operand(word, "name in git") for word in words if word]


def _names_under(git: Git, prefix: str) -> list[str]:
    return git("for-each-ref", "--format=%(refname:lstrip=2)", prefix).splitlines()

"""Git's commands that change a repository. Most take `user`, `identity`, `opts` and `git_opts`."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.modules.cmd.executing import split_words
from saltern.modules.git.reading import operands, remote_get, run_command
from saltern.modules.git.running import Caller, Git, Options
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import AbsolutePath, Names, Texts, absolute


class Setup(ArgumentGroup, frozen=True, kw_only=True):
    """How a new repository is laid out."""

    template: str | None = None
    separate_git_dir: str | None = None
    shared: Any = None

    def words(self) -> list[str]:
        shared = self.shared
        if shared is not None:  # YAML has dropped the zero of a mode
            shared = f"0{shared}" if type(shared) is int else str(shared).lower()
        given = {"template": self.template, "separate-git-dir": self.separate_git_dir}
        return [f"--{key}={value}" for key, value in (given | {"shared": shared}).items() if value]


@execution("git.init", effect="writes")
def init(ctx: Context, cwd: str, bare: bool = False, *, setup: Setup, options: Options) -> str:
    """Create an empty repository.

    Example: salt '*' git.init /srv/git/app.git bare=True
    """
    kind = ["--bare"] if bare else []
    return run_command(ctx, "/", options, "init", *kind, *setup.words(), "--", absolute(cwd))


@execution("git.clone", effect="writes")
def clone(ctx: Context, cwd: str, url: str, name: str | None = None, *, options: Options) -> bool:
    """Clone `url` to `cwd` or, if `name` is given, to a folder of that name in it.

    Example: salt '*' git.clone /srv/app https://example.com/app.git
    """
    address = options.address(url)
    target = os.path.join(absolute(cwd), name) if name else absolute(cwd)
    words = ["clone", *split_words(options.opts), "--", address.url, target]
    Git(ctx, "/", options).online(*words, address=address)
    return True


@execution("git.fetch", effect="writes")
def fetch(
    ctx: Context,
    cwd: str,
    remote: str | None = None,
    force: bool = False,
    refspecs: Names = (),
    *,
    options: Options,
) -> dict[str, Any]:
    """Fetch, and tell which branches and tags are new or updated.

    Example: salt '*' git.fetch /srv/app origin
    """
    git, address = Git(ctx, cwd, options), options.address(remote) if remote else None
    words = [*(["--force"] if force else []), *split_words(options.opts)]
    before = git.refs()
    git.online(
        "fetch", *words, *operands(address.url if address else None, *refspecs), address=address
    )
    return _fetched(before, git.refs())


@execution("git.pull", effect="writes")
def pull(ctx: Context, cwd: str, options: Options) -> str:
    """Run `git pull`.

    Example: salt '*' git.pull /srv/app opts='--ff-only'
    """
    return run_command(ctx, cwd, options, "pull")


@execution("git.push", effect="writes")
def push(
    ctx: Context, cwd: str, remote: str | None = None, ref: str | None = None, *, options: Options
) -> str:
    """Run `git push`.

    Example: salt '*' git.push /srv/app origin main
    """
    address = options.address(remote) if remote else None
    words = [*split_words(options.opts), *operands(address.url if address else None, ref)]
    return hide_logins(
        Git(ctx, cwd, options).online("push", *words, address=address).stdout.strip()
    )


@execution("git.checkout", effect="writes")
def checkout(
    ctx: Context, cwd: str, rev: str | None = None, force: bool = False, *, options: Options
) -> str:
    """Run `git checkout`, and give what it says.

    Example: salt '*' git.checkout /srv/app v2.1
    """
    words = [*(["--force"] if force else []), *split_words(options.opts), *operands(rev)]
    finished = Git(ctx, cwd, options).online("checkout", *words)
    return (finished.stderr + finished.stdout).strip()


@execution("git.reset", effect="writes")
def reset(ctx: Context, cwd: str, options: Options) -> str:
    """Run `git reset`.

    Example: salt '*' git.reset /srv/app opts='--hard HEAD'
    """
    return run_command(ctx, cwd, options, "reset")


@execution("git.discard_local_changes", effect="writes")
def discard_local_changes(ctx: Context, cwd: str, path: str = ".", *, options: Options) -> str:
    """Undo the changes under `path` that are not staged.

    Example: salt '*' git.discard_local_changes /srv/app
    """
    return run_command(ctx, cwd, options, "checkout", "--", path)


@execution("git.merge", effect="writes")
def merge(ctx: Context, cwd: str, rev: str | None = None, *, options: Options) -> str:
    """Run `git merge`.

    Example: salt '*' git.merge /srv/app origin/main opts='--ff-only'
    """
    return run_command(ctx, cwd, options, "merge", *operands(rev))


@execution("git.rebase", effect="writes")
def rebase(ctx: Context, cwd: str, rev: str = "master", *, options: Options) -> str:
    """Run `git rebase`.

    Example: salt '*' git.rebase /srv/app origin/main
    """
    return run_command(ctx, cwd, options, "rebase", *operands(rev))


@execution("git.stash", effect="writes")
def stash(ctx: Context, cwd: str, action: str = "save", *, options: Options) -> str:
    """Run `git stash`.

    Example: salt '*' git.stash /srv/app pop
    """
    return Git(ctx, cwd, options)("stash", *operands(action), *split_words(options.opts))


@execution("git.submodule", effect="writes")
def submodule(ctx: Context, cwd: str, command: str, options: Options) -> str:
    """Run `git submodule`.

    Example: salt '*' git.submodule /srv/app update opts='--init --recursive'
    """
    words = [*operands(command), *split_words(options.opts)]
    return hide_logins(Git(ctx, cwd, options).online("submodule", *words).stdout.rstrip("\n"))


@execution("git.add", effect="writes")
def add(ctx: Context, cwd: str, filename: str, options: Options) -> str:
    """Stage a file.

    Example: salt '*' git.add /etc hosts
    """
    return run_command(ctx, cwd, options, "add", "--verbose", "--", filename)


@execution("git.rm", effect="writes")
def rm(ctx: Context, cwd: str, filename: str, options: Options) -> str:
    """Remove a file, and stage that.

    Example: salt '*' git.rm /etc motd
    """
    return run_command(ctx, cwd, options, "rm", "--", filename)


@execution("git.commit", effect="writes")
def commit(ctx: Context, cwd: str, message: str, options: Options, filename: Texts = ()) -> str:
    """Commit what is staged, or one file.

    Example: salt '*' git.commit /etc 'Add the backup host'
    """
    return run_command(ctx, cwd, options, "commit", f"--message={message}", "--", *filename)


@execution("git.branch", effect="writes")
def branch(ctx: Context, cwd: str, name: str | None = None, *, options: Options) -> bool:
    """Run `git branch`.

    Example: salt '*' git.branch /srv/app old opts='-d'
    """
    run_command(ctx, cwd, options, "branch", *operands(name))
    return True


@execution("git.tag", effect="writes")
def tag(
    ctx: Context,
    cwd: str,
    name: str,
    ref: str = "HEAD",
    message: str | None = None,
    *,
    options: Options,
) -> str:
    """Tag a revision; with `message`, the tag is annotated. `opts='-d'` deletes it.

    Example: salt '*' git.tag /srv/app deployed
    """
    deletes = {"-d", "--delete"} & set(split_words(options.opts))
    words = [f"--message={message}"] if message else []
    return run_command(ctx, cwd, options, "tag", *words, *operands(name, None if deletes else ref))


@execution("git.symbolic_ref", effect="writes")
def symbolic_ref(
    ctx: Context, cwd: str, ref: str, value: str | None = None, *, options: Options
) -> str:
    """Give the ref that a symbolic ref points to, or point it to `value`.

    Example: salt '*' git.symbolic_ref /srv/git/app.git HEAD refs/heads/main
    """
    return run_command(ctx, cwd, options, "symbolic-ref", *operands(ref, value))


@execution("git.archive", effect="writes")
def archive(
    ctx: Context,
    cwd: str,
    output: AbsolutePath,
    rev: str = "HEAD",
    prefix: str | None = None,
    *,
    options: Options,
    format: str | None = None,
) -> bool:
    """Write a revision's files to a tar or zip archive, as the ending of `output` says.

    Their names start with `prefix`: by default, the name of the repository's folder.

    Example: salt '*' git.archive /srv/app /tmp/app.tar.gz v2.1
    """
    git = Git(ctx, cwd, options)
    if prefix is None:
        prefix = os.path.basename(git.folder.rstrip("/")) + "/"
    # Git empties `output` before it reads its other arguments, so try those first.
    words = [f"--prefix={prefix}", *([f"--format={format}"] if format else []), *operands(rev)]
    git("rev-parse", "--verify", f"{rev}^{{tree}}")
    if format and format not in git("archive", "--list").split():
        raise ArgumentError(f"Git has no archive format '{format}'")
    run_command(ctx, cwd, options, "archive", f"--output={output}", *words)
    return True


@execution("git.remote_set", effect="writes", unsupported=("push_https_user", "push_https_pass"))
def remote_set(
    ctx: Context,
    cwd: str,
    url: str,
    remote: str = "origin",
    *,
    options: Options,
    push_url: str | None = None,
) -> dict[str, str]:
    """Add a remote or change its URL. A user and password in the URL are not stored.

    Example: salt '*' git.remote_set /srv/app https://example.com/app.git
    """
    git = Git(ctx, cwd, options)
    is_known = git.ask("config", "--get", f"remote.{operand(remote, 'remote')}.url")
    git("remote", "set-url" if is_known else "add", "--", remote, options.address(url).url)
    if push_url:
        git("remote", "set-url", "--push", "--", remote, Caller().address(push_url).url)
    return remote_get(ctx, cwd, remote, options=options)


def _fetched(before: dict[str, str], after: dict[str, str]) -> dict[str, Any]:
    report: dict[str, Any] = {}
    for ref, new in after.items():
        old = before.get(ref)
        if old == new or ref == "HEAD" or ref.endswith(("^{}", "/HEAD")):
            continue
        name = ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]
        if ref.startswith("refs/tags/"):
            report.setdefault("updated tags" if old else "new tags", []).append(name)
        elif old:
            report.setdefault("updated branches", {})[name] = {"old": old[:7], "new": new[:7]}
        else:
            report.setdefault("new branches", []).append(name)
    return report

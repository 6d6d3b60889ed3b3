"""Password files of web servers, through htpasswd. No password appears on a command line."""

import os
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line, operand
from saltern.host.tools import run_tool
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath


@execution("webutil.useradd", effect="writes")
def useradd(
    ctx: Context,
    pwfile: AbsolutePath,
    user: str,
    password: str,
    opts: str = "",
    runas: str | None = None,
) -> dict[str, Any]:
    """Add a user or change a password. `opts` are htpasswd's letters, such as B for bcrypt.

    Example: salt web01 webutil.useradd /etc/nginx/users ada s3cret opts=B
    """
    with ctx.applier.hold(os.path.realpath(pwfile)):
        create = "" if os.path.exists(pwfile) else "c"
        return _htpasswd(f"i{opts}{create}", pwfile, user, runas, password)


@execution("webutil.userdel", effect="writes")
def userdel(
    ctx: Context,
    pwfile: AbsolutePath,
    user: str,
    runas: str | None = None,
    all_results: bool = False,
) -> Any:
    """Remove a user, and give the lines that htpasswd prints; with `all_results`, as `cmd.run_all`.

    Example: salt web01 webutil.userdel /etc/nginx/users ada
    """
    if not os.path.exists(pwfile):
        raise CommandError(f"The htpasswd file {pwfile} does not exist")
    with ctx.applier.hold(os.path.realpath(pwfile)):
        done = _htpasswd("D", pwfile, user, runas)
    return done if all_results else (done["stdout"] + done["stderr"]).splitlines()


@execution("webutil.verify", effect="reads")
def verify(
    ctx: Context,
    pwfile: AbsolutePath,
    user: str,
    password: str,
    opts: str = "",
    runas: str | None = None,
) -> bool:
    """Tell whether the file holds this user with this password. `opts` has no effect.

    Example: salt web01 webutil.verify /etc/nginx/users ada s3cret
    """
    return not _htpasswd("iv", pwfile, user, runas, password)["retcode"]


def _htpasswd(
    letters: str, pwfile: str, user: str, runas: str | None, password: str = ""
) -> dict[str, Any]:
    if not letters.isalnum():
        raise ArgumentError("'opts' must be letters, such as B")
    typed = one_line(password, "the password") + "\n"
    arguments = [f"-{letters}", pwfile, operand(user, "user")]
    done = run_tool("htpasswd", *arguments, check=False, stdin=typed, runas=runas)
    said = {"stdout": done.stdout.strip(), "stderr": done.stderr.strip()}
    return {"pid": done.pid, "retcode": done.retcode} | said

"""Programs under supervisord.

`user` runs supervisorctl, `conf_file` is its configuration, and `bin_env` its path or virtualenv.
"""

import os
import re
import shlex
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.readiness import NotReadyError, find_tool, require_user
from saltern.host.tools import run_tool
from saltern.registry import ArgumentGroup, Context, execution

_CONFIGS = [f"{etc}/supervisord.conf" for etc in ("/etc/supervisor", "/etc", "/usr/local/etc")]
_IS_DOWN = re.compile(r"(?m)^(unix|http)://\S+ (no such file|refused connection)|^error: <class")
_STATUS = re.compile(r"(?m)^(\S+) +([A-Z]+)\b *(.*)")


class Supervisor(ArgumentGroup, frozen=True, kw_only=True):
    user: str | None = None
    conf_file: str | None = None
    bin_env: str | None = None

    def ask(self, *words: str) -> tuple[int, str]:
        require_user(self.user)
        program = self.bin_env or "supervisorctl"
        if self.bin_env and os.path.isdir(program):
            program = os.path.join(program, "bin", "supervisorctl")
        if self.conf_file and not os.path.exists(self.conf_file):
            raise NotReadyError(f"There is no file at {self.conf_file}")
        options = ["-c", self.conf_file] if self.conf_file else []
        # From "/", since it would take a supervisord.conf in the working folder first.
        done = run_tool(find_tool(program), *options, *words, check=False, runas=self.user, cwd="/")
        said = (done.stdout + done.stderr).strip()
        if done.retcode and _IS_DOWN.search(said):
            raise NotReadyError(f"supervisord is not running: {said}")
        return done.retcode, said

    def command(self, ctx: Context, *words: str) -> str:
        """As in Salt, a failure is a text that holds ERROR. It fails the job too."""
        status, said = self.ask(*words)
        if status:
            ctx.retcode = status
        return f"ERROR: {said}" if status and "ERROR" not in said else said


def _process(name: str) -> str:
    return (
        one_word(name, "name").removesuffix("*") if name.endswith(":*") else one_word(name, "name")
    )


def _group(name: str) -> str:
    return _process(name).removesuffix(":")


@execution("supervisord.start", effect="writes")
def start(ctx: Context, name: str = "all", *, supervisor: Supervisor) -> str:
    """Start a program, a `group:`, or all.

    Example: salt web01 supervisord.start worker
    """
    return supervisor.command(ctx, "start", _process(name))


@execution("supervisord.stop", effect="writes")
def stop(ctx: Context, name: str = "all", *, supervisor: Supervisor) -> str:
    """Stop a program, a `group:`, or all.

    Example: salt web01 supervisord.stop worker
    """
    return supervisor.command(ctx, "stop", _process(name))


@execution("supervisord.restart", effect="writes")
def restart(ctx: Context, name: str = "all", *, supervisor: Supervisor) -> str:
    """Restart a program, a `group:`, or all.

    Example: salt web01 supervisord.restart worker
    """
    return supervisor.command(ctx, "restart", _process(name))


@execution("supervisord.add", effect="writes")
def add(ctx: Context, name: str, *, supervisor: Supervisor) -> str:
    """Take on a program or group that `supervisord.reread` has found.

    Example: salt web01 supervisord.add worker
    """
    return supervisor.command(ctx, "add", _group(name))


@execution("supervisord.remove", effect="writes")
def remove(ctx: Context, name: str, *, supervisor: Supervisor) -> str:
    """Drop a stopped program or group.

    Example: salt web01 supervisord.remove worker
    """
    return supervisor.command(ctx, "remove", _group(name))


@execution("supervisord.reread", effect="reads")
def reread(ctx: Context, *, supervisor: Supervisor) -> str:
    """Have supervisord read its files, and tell what differs. No program is touched.

    Example: salt web01 supervisord.reread
    """
    return supervisor.command(ctx, "reread")


@execution("supervisord.update", effect="writes")
def update(ctx: Context, *, supervisor: Supervisor, name: str | None = None) -> str:
    """Add, drop and restart programs as the files now say: all, or those of the group `name`.

    Example: salt web01 supervisord.update
    """
    return supervisor.command(ctx, "update", *([_group(name)] if name else []))


@execution("supervisord.custom", effect="writes")
def custom(ctx: Context, command: str, *, supervisor: Supervisor) -> str:
    """Run any command of supervisorctl.

    Example: salt web01 supervisord.custom 'signal HUP worker'
    """
    if not (words := shlex.split(command)):
        raise ArgumentError("supervisord.custom needs a command")
    return supervisor.command(ctx, one_word(words[0], "command"), *words[1:])


@execution("supervisord.status_raw", effect="reads")
def status_raw(ctx: Context, name: str | None = None, *, supervisor: Supervisor) -> str:
    """Give supervisorctl's report on one program, or all.

    Example: salt web01 supervisord.status_raw
    """
    status, said = supervisor.ask("status", *([_process(name)] if name else []))
    # Its status is not 0 if any program is stopped.
    if status and not (_STATUS.search(said) or "no such" in said):
        raise CommandError(f"supervisorctl failed: {said}")
    return said


@execution("supervisord.status", effect="reads")
def status(
    ctx: Context, name: str | None = None, *, supervisor: Supervisor
) -> dict[str, dict[str, str]]:
    """Give the `state` of one program, or of each, and the `reason` for it.

    Example: salt web01 supervisord.status
    """
    rows = _STATUS.findall(status_raw(ctx, name, supervisor=supervisor))
    return {name: {"state": state, "reason": why} for name, state, why in rows if state != "ERROR"}


@execution("supervisord.status_bool", effect="reads")
def status_bool(
    ctx: Context, name: str, expected_state: str | None = None, *, supervisor: Supervisor
) -> bool:
    """Tell whether there is such a program and, if given, it is in `expected_state`.

    Example: salt web01 supervisord.status_bool worker RUNNING
    """
    found = status(ctx, name, supervisor=supervisor).get(name)
    return found is not None and expected_state in (None, found["state"])


@execution("supervisord.options", effect="reads")
def options(ctx: Context, name: str, conf_file: str | None = None) -> dict[str, Any]:
    """Give a program's settings, from the configuration or a file that it includes.

    Example: salt web01 supervisord.options worker
    """
    import configparser
    import glob

    path = conf_file or next(filter(os.path.exists, _CONFIGS), _CONFIGS[0])
    folder = os.path.dirname(os.path.abspath(path))
    config = configparser.RawConfigParser(inline_comment_prefixes=(";", "#"), strict=False)
    try:
        if not config.read(path):
            raise CommandError(f"Unable to read from {path}")
        for pattern in config.get("include", "files", fallback="").split():
            config.read(
                sorted(glob.glob(os.path.join(folder, pattern.replace("%(here)s", folder))))
            )
        return {key: _typed(value) for key, value in config.items(f"program:{name}")}
    except configparser.NoSectionError:
        raise CommandError(f"Process '{name}' not found") from None
    except (configparser.Error, UnicodeError) as error:
        raise CommandError(f"Unable to read from {path}: {error}") from None


def _typed(value: str) -> Any:
    return (
        int(value)
        if value.isdecimal()
        else {"true": True, "false": False}.get(value.lower(), value)
    )

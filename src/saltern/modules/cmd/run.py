"""Run a command line. The functions differ in what they return."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import CommandError
from saltern.modules.cmd.executing import Ran, call
from saltern.modules.cmd.options import UNSUPPORTED, Options
from saltern.registry import Context, execution


@execution("cmd.run", effect="writes", unsupported=UNSUPPORTED)
def run(
    ctx: Context,
    cmd: Any,
    cwd: str | None = None,
    *,
    raise_err: bool = False,
    options: Options,
    **unknown: Any,
) -> str:
    """Run a command, and return its output and errors as one text.

    cmd: a command line, or a list of words, which no shell touches.
    cwd: where to run it; by default, the user's home.
    python_shell: pass the line to `shell`. On by default when this function is the job; off
        in a template or a module, where the line is only split into words.
    runas, group, umask: whom to run it as. The user's login environment comes along.
    env, clean_env, prepend_path: variables to add, whether to inherit none, a prefix for PATH.
    reset_system_locale: False keeps the host's locale in place of "C".
    stdin: text to feed it; a written `\\n` is a line break unless `stdin_raw_newlines` is set.
    timeout: seconds after which it is killed, with all that it started.
    ignore_timeout: a command that is killed for its `timeout` has succeeded.
    bg: do not wait for it.
    template: render `cmd` and `cwd` with this engine first.
    success_retcodes, success_stdout, success_stderr: statuses and texts that count as success.
    ignore_retcode: neither log a failure nor fail the job.
    raise_err: make a failure an error.
    hide_output, output_loglevel: return no output; log it at this level, or never ("quiet").
    redirect_stderr, rstrip, output_encoding: how the output is gathered.

    Example: salt '*' cmd.run 'ls -l | wc -l' cwd=/var/log runas=syslog
    """
    return _output(call(ctx, "cmd.run", cmd, cwd, _merged(options), unknown), raise_err, options)


@execution("cmd.shell", effect="writes", unsupported=UNSUPPORTED)
def shell(
    ctx: Context,
    cmd: Any,
    cwd: str | None = None,
    *,
    raise_err: bool = False,
    options: Options,
    **unknown: Any,
) -> str:
    """As cmd.run, but through a shell wherever it is called from.

    Example: salt '*' cmd.shell 'ps ax | grep -c [n]ginx'
    """
    options = replace(_merged(options), python_shell=options.python_shell is not False)
    return _output(call(ctx, "cmd.shell", cmd, cwd, options, unknown), raise_err, options)


@execution("cmd.run_stdout", effect="writes", unsupported=UNSUPPORTED)
def run_stdout(
    ctx: Context, cmd: Any, cwd: str | None = None, *, options: Options, **unknown: Any
) -> str:
    """As cmd.run, but return the standard output alone.

    Example: salt '*' cmd.run_stdout 'du -sh /var/log'
    """
    return call(ctx, "cmd.run_stdout", cmd, cwd, options, unknown)["stdout"]


@execution("cmd.run_stderr", effect="writes", unsupported=UNSUPPORTED)
def run_stderr(
    ctx: Context, cmd: Any, cwd: str | None = None, *, options: Options, **unknown: Any
) -> str:
    """As cmd.run, but return the standard error alone.

    Example: salt '*' cmd.run_stderr 'nginx -t'
    """
    return call(ctx, "cmd.run_stderr", cmd, cwd, options, unknown)["stderr"]


@execution("cmd.run_all", effect="writes", unsupported=UNSUPPORTED)
def run_all(
    ctx: Context, cmd: Any, cwd: str | None = None, *, options: Options, **unknown: Any
) -> Ran:
    """As cmd.run, but return `pid`, `retcode`, `stdout` and `stderr`.

    Example: salt '*' cmd.run_all 'nginx -t'
    """
    return call(ctx, "cmd.run_all", cmd, cwd, options, unknown)


@execution("cmd.retcode", effect="writes", unsupported=UNSUPPORTED)
def retcode(
    ctx: Context, cmd: Any, cwd: str | None = None, *, options: Options, **unknown: Any
) -> int | None:
    """As cmd.run, but return the exit status.

    Example: salt '*' cmd.retcode 'test -e /var/run/reboot-required' ignore_retcode=True
    """
    return call(ctx, "cmd.retcode", cmd, cwd, _merged(options), unknown)["retcode"]


@execution("cmd.run_bg", effect="writes", unsupported=UNSUPPORTED)
def run_bg(
    ctx: Context, cmd: Any, cwd: str | None = None, *, options: Options, **unknown: Any
) -> dict[str, int]:
    """As cmd.run, but return its `pid` at once. Its output is discarded.

    Example: salt '*' cmd.run_bg 'sleep 60; systemctl restart salt-minion'
    """
    return {"pid": call(ctx, "cmd.run_bg", cmd, cwd, replace(options, bg=True), unknown)["pid"]}


def _merged(options: Options) -> Options:
    return replace(options, redirect_stderr=options.redirect_stderr is not False)


def _output(ran: Ran, raise_err: bool, options: Options) -> str:
    if raise_err and ran["retcode"] and not options.ignore_retcode:
        raise CommandError(ran["stdout"] or f"The command failed with status {ran['retcode']}")
    return ran["stdout"]

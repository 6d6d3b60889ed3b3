"""Running one command by Salt's rules, for all `cmd.*` functions."""

import os
from collections.abc import Callable
from typing import Any, TypedDict

from msgspec.structs import replace

from saltern.errors import ArgumentError, CommandError, did_you_mean
from saltern.host import process
from saltern.logs import LEVELS, Log
from saltern.modules.cmd.options import Options
from saltern.modules.cmd.permission import require_permission
from saltern.registry import Context

log = Log(__name__)

Command = str | list[str]


class Ran(TypedDict):
    pid: int
    retcode: int | None  # None while it runs in the background
    stdout: str
    stderr: str


def call(
    ctx: Context,
    function: str,
    cmd: Any,
    cwd: str | None,
    options: Options,
    unknown: dict[str, Any],
) -> Ran:
    """Run a command for the execution function of that name."""
    warn_of_unknown(function, unknown)
    command, cwd = prepare(ctx, cmd, cwd, options)
    # What an operator typed is meant for a shell. What a template or a module put together may
    # hold anyone's text, so it gets one only by asking.
    typed = bool(options.forwarded_jid) or (ctx.job.function == function and ctx.state is None)
    if options.python_shell is None:
        options = replace(options, python_shell=typed or ctx.config.raw.get("cmd_safe") is False)
    return report(ctx, execute(ctx, command, cwd, options), options)


def warn_of_unknown(function: str, unknown: dict[str, Any]) -> None:
    for keyword in unknown:
        if not keyword.startswith("__"):
            hint = did_you_mean(keyword, Options.__struct_fields__)
            log.warning("%s ignores the argument '%s'.%s", function, keyword, hint)


def run_tool(ctx: Context, argv: list[str]) -> Ran:
    """Run a program for a function that returns what `cmd.run_all` would."""
    options = Options()
    return report(ctx, execute(ctx, argv, None, options), options)


def report(ctx: Context, ran: Ran, options: Options) -> Ran:
    """Pass a command's status on, to the job or to the guard that called for it.

    A state run ends by setting its own status. Its templates, which `state.show_sls` renders
    too, do not change it.
    """
    if ctx.state or not ctx.job.function.startswith("state."):
        ctx.retcode = 0 if options.ignore_retcode else ran["retcode"] or 0
    return ran


def prepare(
    ctx: Context, cmd: Any, cwd: str | None, options: Options
) -> tuple[Command, str | None]:
    """Make text of a command, and render it and `cwd` if they are templates."""
    if isinstance(cmd, list | tuple):
        command: Command = [_render(ctx, str(word), options) for word in cmd]
    elif isinstance(cmd, str | int | float):
        # YAML makes booleans of the programs `true` and `false`.
        command = _render(ctx, str(cmd).lower() if isinstance(cmd, bool) else str(cmd), options)
    else:
        raise ArgumentError(f"A command is text or a list of words, not {cmd!r:.100}")
    return command, cwd and _render(ctx, cwd, options)


def _render(ctx: Context, text: str, options: Options) -> str:
    if not options.template:
        return text
    from saltern.render.renderer import state_renderer

    saltenv, variables = options.saltenv or ctx.saltenv, pillar_variables(ctx, options)
    renderer = ctx.shared(state_renderer)
    return renderer.template(text, "<command>", saltenv, variables, options.template)


def pillar_variables(ctx: Context, options: Options) -> dict[str, Any]:
    """What a template gets in place of the usual pillar, if another was asked for."""
    override = options.pillar_override or options.pillar
    if not (override or options.pillarenv):
        return {}
    return {"pillar": ctx.node.fresh_pillar(ctx, options.pillarenv, override)}


def _as_line(command: Command) -> str:
    return command if isinstance(command, str) else " ".join(command)


def acting_user(ctx: Context, options: Options) -> str | None:
    """A state's `runas` covers every command that runs on its behalf."""
    if options.runas or not ctx.state:
        return options.runas or None
    controls = ctx.state.chunk.controls
    return None if "runas" in controls.cmd_opts_exclude else controls.runas


def execute(
    ctx: Context,
    command: Command,
    cwd: str | None,
    options: Options,
    wrap: Callable[[list[str]], list[str]] = list,
) -> Ran:
    """`wrap` may put a program in front of the command, once that has been permitted."""
    has_shell = bool(options.python_shell) and isinstance(command, str)
    require_permission(ctx, _as_line(command), has_shell, bool(options.forwarded_jid))
    shell, user, good = options.shell_path(), acting_user(ctx, options), options.good_statuses()
    argv = wrap(_argv(command, shell if options.python_shell else None))
    launch: dict[str, Any] = {
        "cwd": working_folder(cwd, user),
        "env": options.environment(),
        "clean_env": options.clean_env,
        "prepend_path": options.prepend_path,
        "runas": user,
        "group": options.group,
        "umask": options.mask(),
        "login_shell": shell,
    }
    # The rest of a command line may hold a password.
    program = next(iter(_as_line(command).split(None, 1)), "")
    _log(options, LEVELS["info"], f"Executing command '{program}' in directory '{launch['cwd']}'")
    if options.bg:
        return Ran(pid=process.start(argv, **launch), retcode=None, stdout="", stderr="")
    finished = process.run(
        argv,
        stdin=options.input_text(),
        timeout=options.timeout,
        merge_stderr=bool(options.redirect_stderr),
        encoding=options.encoding(),
        **launch,
    )
    out, err, status = finished.stdout, finished.stderr, finished.retcode
    if options.rstrip:
        out, err = out.rstrip(), err.rstrip()
    if finished.timed_out:
        notice = f"{_as_line(command)} : Timed out after {options.timeout:g} seconds"
        out = f"{notice}\n{out}" if out else notice
        status = 0 if options.ignore_timeout else 1
    elif status in good or options.output_shows_success(out, err):
        status = 0
    if options.hide_output:
        out = err = ""
    ran = Ran(pid=finished.pid, retcode=status, stdout=out, stderr=err)
    _log_outcome(program, ran, options)
    return ran


def _argv(command: Command, shell: str | None) -> list[str]:
    return [shell, "-c", command] if shell and isinstance(command, str) else split_words(command)


def split_words(words: Any) -> list[str]:
    """Split text as a shell would, expanding nothing. A list is split already."""
    if isinstance(words, list | tuple):
        return [str(word) for word in words]
    import shlex

    try:
        return [] if words is None else shlex.split(str(words))
    except ValueError as error:
        raise ArgumentError(f"Cannot split the command into words: {error}") from None


def working_folder(cwd: str | None, user: str | None) -> str:
    if not cwd:
        home = os.path.expanduser(f"~{user or ''}")
        return home if os.path.isdir(home) and os.access(home, os.R_OK) else "/"
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        raise CommandError(f"Specified cwd '{cwd}' either not absolute or does not exist")
    return cwd


def _log_outcome(program: str, ran: Ran, options: Options) -> None:
    level = LEVELS.get(options.output_loglevel.lower(), LEVELS["info"])
    if ran["retcode"] and not options.ignore_retcode:
        level = max(level, LEVELS["error"])
        _log(options, level, f"Command '{program}' failed with return code: {ran['retcode']}")
    for stream, text in (("stdout", ran["stdout"]), ("stderr", ran["stderr"])):
        if text:
            _log(options, level, f"{stream}: {text}")


def _log(options: Options, level: int, message: str) -> None:
    if options.output_loglevel.lower() != "quiet":
        redact = options.log_callback if callable(options.log_callback) else str
        log.emit(level, "%s", redact(message))

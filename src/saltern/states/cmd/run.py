"""The `cmd.*` states."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.modules.cmd.executing import execute_timed, prepare
from saltern.modules.cmd.options import UNSUPPORTED, Options
from saltern.modules.file.sourcetext import Templating
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Opaque, Plan
from saltern.states.cmd.call import call
from saltern.states.cmd.verdicts import RunCommand, plan_command


class Running(ArgumentGroup, frozen=True, kw_only=True):
    cwd: str | None = None
    stateful: Any = False
    ignore_timeout: bool = False

    def require_cwd(self) -> None:
        if self.cwd and not os.path.isdir(self.cwd):
            raise StateError(f'Desired working directory "{self.cwd}" is not available')


class Script(Templating, frozen=True, kw_only=True):
    source: Any = None
    args: Any = None


@state("cmd.run", unsupported=UNSUPPORTED)
def run(ctx: Context, name: str, how: Running, options: Options) -> Plan | Opaque:
    """Run a command line in a shell. Guard it with `creates`, `unless` or `onchanges`.

    It takes the arguments of the `cmd.run` function (cwd, runas, env, umask, timeout, ...), and:
    stateful: the command says whether it changed anything, by printing a JSON object or a last
        line like `changed=yes comment='did it'`. As `[{test_name: COMMAND}]`, a dry run
        runs that command instead.
    ignore_timeout: a command that times out has succeeded.

    Example:
        make install:
          cmd.run:
            - cwd: /usr/src/app
            - creates: /usr/local/bin/app
    """
    options.environment()  # a dry run should find a malformed one too
    options = replace(options, python_shell=options.python_shell is not False)

    def execute(line: str) -> Mapping[str, Any]:
        command, cwd = prepare(ctx, line, how.cwd, options)
        replace(how, cwd=cwd).require_cwd()
        ran, timed_out = execute_timed(ctx, command, cwd, options)
        return {**ran, "retcode": 0} if timed_out and how.ignore_timeout else ran

    prediction = Change(f'Command "{name}" would have been executed', {"cmd": name})
    step = RunCommand(name, execute, prediction, f'Command "{name}" run', bool(how.stateful))
    return plan_command(step, how.stateful)


@state("cmd.script", unsupported=UNSUPPORTED)
def script(ctx: Context, name: str, what: Script, how: Running, options: Options) -> Plan | Opaque:
    """Fetch a script and run it. Takes the arguments of cmd.run, and:

    source: its URL or path; by default, the first word of `name`.
    args: its arguments; by default, the rest of `name`.
    template: render it first, with the variables in `defaults` and `context`.

    Example:
        salt://app/migrate.sh:
          cmd.script:
            - args: --to latest
            - runas: app
    """
    options.environment()
    variables = what.variables()

    def execute(line: str) -> Mapping[str, Any]:
        from saltern.modules.cmd.script import NOT_FETCHED, fetch_script, run_script
        from saltern.modules.file.sources import MissingSourceError

        first_word, _, rest = line.partition(" ")
        source = what.source or first_word
        how.require_cwd()
        try:
            code = fetch_script(ctx, source, options, variables)
        except MissingSourceError as error:
            raise StateError(f"Unable to cache script: {error}", dict(NOT_FETCHED)) from None
        return run_script(ctx, source, code, what.args or rest, how.cwd, options)

    prediction = Change(f"Command '{name}' would have been executed")
    step = RunCommand(name, execute, prediction, f"Command '{name}' run", bool(how.stateful))
    return plan_command(step, how.stateful)


@state("cmd.wait", "cmd.watch", unsupported=UNSUPPORTED)
def wait(ctx: Context, name: str, how: Running, options: Options) -> Plan:
    """As cmd.run, but only when a state that it watches has changed.

    Example:
        newaliases:
          cmd.wait:
            - watch:
              - file: /etc/aliases
    """
    return Plan()


@state("cmd.wait_script", unsupported=UNSUPPORTED)
def wait_script(ctx: Context, name: str, what: Script, how: Running, options: Options) -> Plan:
    """As cmd.script, but only when a state that it watches has changed.

    Example:
        salt://app/reindex.sh:
          cmd.wait_script:
            - watch:
              - file: /etc/app/schema.json
    """
    return Plan()


@state("cmd.mod_watch", unsupported=UNSUPPORTED)
def mod_watch(
    ctx: Context, name: str, sfun: str, what: Script, how: Running, options: Options, **others: Any
) -> Plan | Opaque:
    """Run a state's command or script, when `watch` or `listen` calls for it.

    Example:
        systemctl daemon-reload:
          cmd.wait:
            - listen:
              - file: /etc/systemd/system/app.service
    """
    if sfun in ("call", "wait_call"):
        return call(ctx, name, others.get("func"), what.args, others.get("kws"))
    if sfun in ("script", "wait_script"):
        return script(ctx, name, what, how, options)
    return run(ctx, name, how, options)

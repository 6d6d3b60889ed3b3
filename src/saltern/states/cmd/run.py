"""The `cmd.*` states."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.host.logins import hide_logins
from saltern.modules.cmd.options import UNSUPPORTED, Options
from saltern.modules.file.sourcetext import Templating
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Opaque, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath
from saltern.states.cmd.call import call
from saltern.states.cmd.results import command_result

_MAY_BE_SECRET = (
    "stdin",
    "env",
    "password",
    "pillar",
    "pillar_override",
    "context",
    "args",
    "source",
)


class Running(ArgumentGroup, frozen=True, kw_only=True):
    cwd: str | None = None
    stateful: Any = False

    def test_name(self) -> str | None:
        """The command of `stateful: [{test_name: COMMAND}]`."""
        first = self.stateful[0] if isinstance(self.stateful, list) and self.stateful else None
        return (
            str(first["test_name"]) if isinstance(first, dict) and first.get("test_name") else None
        )


class Script(Templating, frozen=True, kw_only=True):
    source: Any = None
    args: Any = None


@state("cmd.run")
def run(
    ctx: ReadContext, name: str, how: Running, options: Options, root: AbsolutePath | None = None
) -> Plan:
    """Run a command line in a shell. Guard it with `creates`, `unless` or `onchanges`.

    It takes the arguments of the `cmd.run` function (cwd, runas, env, umask, timeout, ...), and:
    stateful: the command says whether it changed anything, by printing a JSON object or a last
        line like `changed=yes comment='did it'`. As `[{test_name: COMMAND}]`, a dry run
        runs that command instead.
    ignore_timeout: a command that times out has succeeded.
    root: run it in this folder by `cmd.run_chroot`. Its guards still run outside.

    Example:
        make install:
          cmd.run:
            - cwd: /usr/src/app
            - creates: /usr/local/bin/app
    """
    keywords = _keywords(how, options)

    def call_for(line: str) -> Call:
        bare = Call.of("cmd.run_chroot", root, line) if root else Call.of("cmd.run_all", line)
        return _with_keywords(ctx, bare, keywords)

    changes = {} if how.stateful else {"cmd": name}
    predicted = Change(f'Command "{name}" would have been executed', changes)
    done = command_result(f'Command "{name}" run', bool(how.stateful), "")
    step = Step(op=call_for(name), predicted=predicted, done=done)
    # With `template` or `root`, only the function can tell which folder is meant.
    return _plan(ctx, step, replace(how, cwd=None) if options.template or root else how, call_for)


@state("cmd.script", unsupported=UNSUPPORTED)
def script(ctx: ReadContext, name: str, what: Script, how: Running, options: Options) -> Plan:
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
    saltenv = options.saltenv or ctx.saltenv
    keywords = _keywords(how, options) | {"saltenv": saltenv}
    if variables := what.variables():
        keywords["context"] = variables

    def call_for(line: str) -> Call:
        first_word, _, rest = line.partition(" ")
        args = {"args": what.args or rest} if what.args or rest else {}
        source = {"source": what.source or first_word}
        return _with_keywords(ctx, Call("cmd.script"), source | args | keywords)

    shown = hide_logins(str(what.source or name.partition(" ")[0]))
    missing = f"Unable to cache script {shown} from saltenv '{saltenv}'"
    predicted = Change(f"Command '{name}' would have been executed")
    done = command_result(f"Command '{name}' run", bool(how.stateful), missing)
    return _plan(ctx, Step(op=call_for(name), predicted=predicted, done=done), how, call_for)


@state("cmd.wait", "cmd.watch")
def wait(
    ctx: ReadContext, name: str, how: Running, options: Options, root: AbsolutePath | None = None
) -> Plan:
    """As cmd.run, but only when a state that it watches has changed.

    Example:
        newaliases:
          cmd.wait:
            - watch:
              - file: /etc/aliases
    """
    return Plan()


@state("cmd.wait_script", unsupported=UNSUPPORTED)
def wait_script(ctx: ReadContext, name: str, what: Script, how: Running, options: Options) -> Plan:
    """As cmd.script, but only when a state that it watches has changed.

    Example:
        salt://app/reindex.sh:
          cmd.wait_script:
            - watch:
              - file: /etc/app/schema.json
    """
    return Plan()


@state("cmd.mod_watch")
def mod_watch(
    ctx: ReadContext,
    name: str,
    sfun: str,
    what: Script,
    how: Running,
    options: Options,
    root: AbsolutePath | None = None,
    **others: Any,
) -> Plan | Opaque:
    """Run a state's command or script, when `watch` or `listen` calls for it.

    Example:
        systemctl daemon-reload:
          cmd.wait:
            - listen:
              - file: /etc/systemd/system/app.service
    """
    if sfun in ("call", "wait_call"):
        return call(ctx, name, others.get("func"), as_list(what.args), others.get("kws") or {})
    if sfun in ("script", "wait_script"):
        if root:
            raise ArgumentError(f"cmd.{sfun}: Saltern does not support 'root'")
        return script(ctx, name, what, how, options)
    return run(ctx, name, how, options, root)


def _keywords(how: Running, options: Options) -> dict[str, Any]:
    options.environment()  # a dry run should find a malformed one too
    keywords = options.given() | {"python_shell": options.python_shell is not False}
    if keywords.pop("log_callback", None):
        keywords["output_loglevel"] = "quiet"  # a plan cannot hold the function that redacts
    return keywords | {"cwd": how.cwd} if how.cwd else keywords


def _with_keywords(ctx: ReadContext, bare: Call, keywords: dict[str, Any]) -> Call:
    secrets = {key: value for key, value in keywords.items() if key in _MAY_BE_SECRET}
    public = {key: value for key, value in keywords.items() if key not in secrets}
    return Call.of(bare.function, *bare.args, **public).with_secrets(ctx.contents, **secrets)


def _plan(ctx: ReadContext, step: Step, how: Running, call_for: Callable[[str], Call]) -> Plan:
    if how.cwd and not ctx.host.is_folder(how.cwd):
        missing = Change(f'Desired working directory "{how.cwd}" is not available', result=False)
        return Plan([Step(predicted=step.predicted, done=missing)])
    if test_name := how.test_name():
        return Plan([replace(step, preview=call_for(test_name), predicted=step.done)])
    return Plan([step])

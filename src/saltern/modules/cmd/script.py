"""Run scripts and snippets of code, from a private temporary file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from saltern.host.process import find_account
from saltern.logs import Log
from saltern.modules.cmd import executing
from saltern.modules.cmd.executing import Ran
from saltern.modules.cmd.options import UNSUPPORTED, Options
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.registry import Context, execution
from saltern.registry.types import Texts

log = Log(__name__)

_NOT_FETCHED = {"pid": 0, "retcode": 1, "stdout": "", "stderr": "", "cache_error": True}


@execution("cmd.script", effect="writes", unsupported=UNSUPPORTED)
def script(
    ctx: Context,
    source: str,
    args: Any = None,
    cwd: str | None = None,
    *,
    options: Options,
    templating: Templating,
    **variables: Any,
) -> dict[str, Any]:
    """Fetch a script and run it. Takes cmd.run's arguments, and returns what cmd.run_all would.

    source: a salt://, HTTP(S) or file:// URL, or a path.
    args: the script's arguments, as a list or as one text to be split into words.
    cwd: where it runs, and where its copy is put; use it if /tmp is mounted noexec.
    template: render it first, with `defaults`, `context` and any further keywords as variables.

    Example: salt '*' cmd.script salt://scripts/rotate.sh '--keep 7'
    """
    from saltern.modules.file.sources import MissingSourceError

    if not options.template:
        executing.warn_of_unknown("cmd.script", variables)
    try:
        code = _fetch_script(ctx, source, options, variables | templating.variables())
    except MissingSourceError as error:
        log.error("Unable to cache script: %s", error)
        executing.report(ctx, Ran(pid=0, retcode=1, stdout="", stderr=""), options)
        return dict(_NOT_FETCHED)
    return dict(executing.report(ctx, _run_script(ctx, source, code, args, cwd, options), options))


@execution("cmd.script_retcode", effect="writes", unsupported=UNSUPPORTED)
def script_retcode(
    ctx: Context,
    source: str,
    args: Any = None,
    cwd: str | None = None,
    *,
    template: str | None = "jinja",
    **others: Any,
) -> Any:
    """As cmd.script, but return the exit status. Here `template` is jinja by default.

    Example: salt '*' cmd.script_retcode salt://scripts/check.sh
    """
    return ctx.call("cmd.script", source, args, cwd, template=template, **others)["retcode"]


@execution("cmd.exec_code_all", effect="writes", unsupported=UNSUPPORTED)
def exec_code_all(
    ctx: Context,
    lang: str,
    code: str,
    cwd: str | None = None,
    args: Texts = (),
    *,
    options: Options,
    **unknown: Any,
) -> Ran:
    """Have the interpreter `lang` run some code, and return what cmd.run_all would.

    args: one argument for the code, or a list of them.

    Example: salt '*' cmd.exec_code_all python3 'import sys; print(sys.argv[1])' args=hello
    """
    executing.warn_of_unknown("cmd.exec_code", unknown)
    data, user = code.encode(errors="surrogateescape"), executing.acting_user(ctx, options)
    with _private_file(data, "", None, user, keep=options.bg) as path:
        argv = _self_removing([lang, path, *args], path, options)
        return executing.report(ctx, executing.execute(ctx, argv, cwd, options), options)


@execution("cmd.exec_code", effect="writes", unsupported=UNSUPPORTED)
def exec_code(
    ctx: Context,
    lang: str,
    code: str,
    cwd: str | None = None,
    args: Texts = (),
    *,
    options: Options,
    **unknown: Any,
) -> str:
    """As cmd.exec_code_all, but return the standard output alone.

    Example: salt '*' cmd.exec_code perl 'print 6 * 7'
    """
    return exec_code_all(ctx, lang, code, cwd, args, options=options, **unknown)["stdout"]


def _fetch_script(ctx: Context, url: Any, options: Options, variables: dict[str, Any]) -> bytes:
    from saltern.modules.file.sources import fetch_source

    source = fetch_source(ctx, url, skip_verify=True, saltenv=options.saltenv)
    if not options.template:
        return source.read()
    variables = variables | executing.pillar_variables(ctx, options)
    return source_text(ctx, source, options.template, variables).encode(errors="surrogateescape")


def _run_script(
    ctx: Context, url: Any, code: bytes, args: Any, cwd: str | None, options: Options
) -> Ran:
    words, user = executing.split_words(args), executing.acting_user(ctx, options)
    suffix = os.path.splitext(url.partition("?")[0])[1] if isinstance(url, str) else ""
    folder = cwd and executing.working_folder(cwd, user)
    shell = [] if code.startswith((b"#!", b"\x7fELF")) else [options.shell_path()]
    with _private_file(code, suffix, folder, user, keep=options.bg) as path:
        argv = _self_removing([*shell, path, *words], path, options)
        return executing.execute(ctx, argv, cwd, replace(options, python_shell=False))


def _self_removing(argv: list[str], path: str, options: Options) -> list[str]:
    """In the background, the file outlives this call, so the command has to remove it."""
    return ["/bin/sh", "-c", '"$@"; rm -f -- "$0"', path, *argv] if options.bg else argv


@contextmanager
def _private_file(
    data: bytes, suffix: str, folder: str | None, user: str | None, keep: bool
) -> Iterator[str]:
    import tempfile

    uid = find_account(user).pw_uid if user else -1
    descriptor, path = tempfile.mkstemp(suffix, "saltern-", folder or None)
    started = False
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            os.fchmod(descriptor, 0o500)
            os.fchown(descriptor, uid, -1)
        yield path
        started = True
    finally:
        if not (keep and started):
            with suppress(FileNotFoundError):
                os.unlink(path)

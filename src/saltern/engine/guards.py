"""The checks around a state: `onlyif`, `unless` and `creates` before it, `check_cmd` after."""

import os
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.engine.slots import fill_slots
from saltern.errors import ArgumentError, CommandError
from saltern.logs import Log
from saltern.registry import Context
from saltern.registry.chunk import Chunk

log = Log(__name__)

# A guard's commands share these arguments with the state, unless `cmd_opts_exclude` names them.
COMMAND_OPTIONS = (
    "cwd",
    "runas",
    "env",
    "prepend_path",
    "umask",
    "timeout",
    "success_retcodes",
    "shell",
)


def reason_to_skip(ctx: Context, chunk: Chunk) -> str | None:
    """Evaluate a state's guards. Return their findings if any of them skips the state."""
    findings: list[tuple[bool, str]] = []
    controls = chunk.controls
    if controls.onlyif:
        met = all(_holds(ctx, chunk, each, if_unrunnable=False) for each in controls.onlyif)
        findings.append((not met, f"onlyif condition is {str(met).lower()}"))
    if controls.unless:
        met = all(_holds(ctx, chunk, each, if_unrunnable=True) for each in controls.unless)
        findings.append((met, f"unless condition is {str(met).lower()}"))
    if controls.creates is not None:
        findings.append(_already_created(fill_slots(ctx, controls.creates)))
    if any(skip for skip, _ in findings):
        return "\n".join(text for _, text in findings)
    return None


def passes_checks(ctx: Context, chunk: Chunk) -> bool:
    commands = chunk.controls.check_cmd
    return all(c if isinstance(c, bool) else _succeeds(ctx, str(c), {}) for c in commands)


def _already_created(paths: Any) -> tuple[bool, str]:
    if paths is None or not all(os.path.exists(str(path)) for path in as_list(paths)):
        return False, "Creates files not found"
    return True, "All files in creates exist" if isinstance(paths, list) else f"{paths} exists"


def _holds(ctx: Context, chunk: Chunk, condition: Any, if_unrunnable: bool) -> bool:
    """As in Salt, a command that cannot start (its user may be missing) skips the state."""
    if isinstance(condition, bool | int):
        return bool(condition)
    if isinstance(condition, dict):
        return _function_is_true(ctx, condition)
    if not isinstance(condition, str):
        raise ArgumentError(f"A guard must be a command, a function or a boolean: {condition!r}")
    given, unshared = chunk.arguments, chunk.controls.cmd_opts_exclude
    shared = (key for key in COMMAND_OPTIONS if given.get(key) is not None and key not in unshared)
    options = fill_slots(ctx, {key: given[key] for key in shared})
    try:
        return _succeeds(ctx, condition, options)
    except CommandError as error:
        log.warning("State '%s' is skipped, because its guard cannot run: %s", chunk.id, error)
        return if_unrunnable


def _succeeds(ctx: Context, command: str, options: dict[str, Any]) -> bool:
    status = ctx.call("cmd.retcode", command, python_shell=True, ignore_retcode=True, **options)
    return bool(status == 0)


def _function_is_true(ctx: Context, condition: dict[str, Any]) -> bool:
    if "fun" not in condition:
        raise ArgumentError(
            f"The guard {condition!r} has no 'fun'. If it is a command with a colon, quote it."
        )
    kwargs = fill_slots(ctx, condition)
    function, args = str(kwargs.pop("fun")), as_list(kwargs.pop("args", None))
    key = kwargs.pop("get_return", None)
    ctx.retcode = 0
    value = ctx.call(function, *args, **kwargs)
    return not ctx.retcode and bool(traverse(value, key) if key else value)

"""Calling execution functions as states."""

from itertools import takewhile
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, SalternError, UnknownFunctionError
from saltern.registry import Context, Opaque, Outcome, Plan, ReadContext, state
from saltern.registry.functions import Function

# A state keeps these keywords for itself, so the older syntax writes them as `m_name` and so on.
_PREFIXED = ("name", "names", "fun", "state", "saltenv")


@state("module.run", "module.mod_watch", on="minion", unsupported=("returner",))
def run(ctx: ReadContext, name: str, sfun: str | None = None, **arguments: Any) -> Opaque:
    """Call execution functions on every run. It fails if one returns false or reports a failure.

    Name each function as an argument, with a list of its own arguments; to call one twice, add
    a suffix, as in `test.echo:2`. In the older syntax, `name` is the function and its arguments
    stand beside it, with `m_` before name, names, fun, state and saltenv, and with `args` and
    `kwargs` for those that the function does not name.

    Example:
        note-the-release:
          module.run:
            - grains.setval:
              - release
              - val: 42
    """
    if calls := {key: value for key, value in arguments.items() if "." in key}:
        functions = {key: ctx.function(key.partition(":")[0]) for key in calls}
        return Opaque(lambda ctx, dry_run: _run_each(ctx, functions, calls, dry_run))
    try:
        function = ctx.function(name)
    except UnknownFunctionError as error:
        raise ArgumentError(f"Module function {name} is not available: {error}") from None
    return Opaque(lambda ctx, dry_run: _run_named(ctx, function, arguments, dry_run))


@state("module.wait", "module.watch", on="minion")
def wait(ctx: ReadContext, name: str, **arguments: Any) -> Plan:
    """Do as `module.run`, but only when a watched state changes.

    Example:
        tell-the-master:
          module.wait:
            - event.send:
              - app/deployed
            - watch:
              - file: /srv/app/release
    """
    return Plan()


def _run_each(
    ctx: Context, functions: dict[str, Function], calls: dict[str, Any], dry_run: bool
) -> Outcome:
    if dry_run:
        return Outcome(None, f"Function {', '.join(functions)} to be executed.")
    failures, successes, changes = [], [], {}
    for key, function in functions.items():
        try:
            value = function.call(ctx, *_listed_arguments(calls[key]))
        except (SalternError, OSError) as error:
            failures.append(f"'{key}' failed: {error}")
            continue
        if _reports_failure(value):
            reason = value.get("comment", value) if isinstance(value, dict) else value
            failures.append(f"'{key}' failed: {reason}")
        else:
            changes[key] = value
            summary = value.get("comment", "Success") if isinstance(value, dict) else value
            successes.append(f"{key}: {summary}")
    return Outcome(not failures, ", ".join(failures + successes), changes)


def _listed_arguments(listed: Any) -> tuple[list[Any], dict[str, Any]]:
    items = as_list(listed)
    kwargs = {str(k): v for item in items if isinstance(item, dict) for k, v in item.items()}
    return [item for item in items if not isinstance(item, dict)], kwargs


def _run_named(
    ctx: Context, function: Function, arguments: dict[str, Any], dry_run: bool
) -> Outcome:
    if dry_run:
        return Outcome(None, f"Module function {function.name} is set to execute")
    value = function.call(ctx, *_flat_arguments(function, arguments))
    comment = f"Module function {function.name} executed"
    return Outcome(not _reports_failure(value), comment, {"ret": value})


def _flat_arguments(
    function: Function, arguments: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    given = arguments | {key: arguments[f"m_{key}"] for key in _PREFIXED if f"m_{key}" in arguments}
    named = function.keywords()
    kwargs = {key: given.pop(key) for key in named if key in given}
    rest, others = given.get("args", given.get("names", [])), given.get("kwargs", {})
    if not isinstance(rest, list):
        raise ArgumentError("'args' must be a list")
    if not isinstance(others, dict):
        raise ArgumentError("'kwargs' must be a mapping")
    leading = [kwargs.pop(key) for key in takewhile(kwargs.__contains__, named)] if rest else []
    return leading + rest, kwargs | others


def _reports_failure(value: Any) -> bool:
    if not isinstance(value, dict):
        return value is False
    if value.get("result") is False or value.get("retcode", 0) != 0:
        return True
    return any(_reports_failure(each) for each in value.values() if isinstance(each, dict))

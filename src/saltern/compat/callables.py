"""Saltern's functions in the form that users' code calls them: `__salt__["cmd.run"]("id")`."""

from collections.abc import Callable
from typing import Any

from saltern.compat.dunders import plain, unwrap
from saltern.compat.faults import as_salt_errors
from saltern.compat.functions import UserFunction
from saltern.compat.runtime import Runtime
from saltern.errors import ArgumentError, ErrorList, SalternError
from saltern.registry.functions import Function, Kind


def as_callable(runtime: Runtime, function: Function, kind: Kind = "modules") -> Callable[..., Any]:
    if isinstance(function, UserFunction):
        runtime.refresh_states()
        return function.unguarded

    def call(*args: Any, **kwargs: Any) -> Any:
        # Users pass their own keywords on, with the job's and the state's bookkeeping.
        given = {
            key: unwrap(each)
            for key, each in kwargs.items()
            if not key.startswith("__") or key in function.keywords()
        }
        if kind == "states":
            return _run_state(runtime, function, args, given)
        try:
            with as_salt_errors():
                return function.call(runtime.ctx, [unwrap(each) for each in args], given)
        except ErrorList as error:
            if not function.name.startswith("state."):
                raise
            runtime.ctx.retcode = error.retcode
            return error.problems  # as in Salt, the caller checks for a list

    call.__name__, call.__doc__ = function.name.partition(".")[2], function.doc
    call.__module__ = runtime.importer.root
    return call


def _run_state(
    runtime: Runtime, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Run a built-in state for a user's, and give its result as Salt's function would."""
    from saltern.engine.arguments import describe_unknown, describe_unsupported, sort_arguments
    from saltern.engine.converging import converge, failure

    arguments = sort_arguments(plain(kwargs), function)
    try:
        if arguments.unsupported:
            raise ArgumentError(describe_unsupported(arguments.unsupported, function))
        ctx = runtime.ctx
        outcome = converge(
            ctx, lambda: function.call(ctx, plain(args), arguments.own), bool(ctx.opts["test"])
        )
    except (SalternError, OSError) as error:
        outcome = failure(error)
    warnings = [*outcome.warnings, *(describe_unknown(key, function) for key in arguments.unknown)]
    return {
        "name": args[0] if args else kwargs.get("name"),
        "result": outcome.result,
        "comment": outcome.comment,
        "changes": outcome.changes,
        **outcome.extra,
        **({"warnings": warnings} if warnings else {}),
    }

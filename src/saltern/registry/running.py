"""The job boundary: whatever a function does, it ends as a value and an exit status."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from saltern.errors import (
    CommandError,
    ErrorList,
    SalternError,
    UnknownFunctionError,
    describe_os_error,
)
from saltern.logs import Log
from saltern.registry.context import Context
from saltern.registry.functions import Kind

log = Log(__name__)


class Returned(Struct, frozen=True):
    value: Any
    retcode: int
    outputter: str | None = None
    raised: bool = False  # `value` is then the error's text, or a list of texts
    is_history: bool = False  # `value` is a stored copy in which secrets are masked
    kept: bytes = b""  # the value as it was stored, packed, if that hides secrets


def run_function(
    ctx: Context, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], kind: Kind = "modules"
) -> Returned:
    try:
        function = ctx.function(name, kind)
        try:
            value = function.call(ctx, args, kwargs)
        finally:
            _settle_network_changes(ctx)
    except ErrorList as error:
        outputter = "highstate" if name.startswith("state.") else None
        return Returned(error.problems, error.retcode, outputter, raised=True)
    except UnknownFunctionError as error:
        return Returned(str(error), error.retcode, raised=True)
    except SalternError as error:
        return Returned(f"ERROR: {error}", error.retcode, raised=True)
    except OSError as error:
        return Returned(f"ERROR: {name}: {describe_os_error(error)}", 1, raised=True)
    except (Exception, SystemExit) as error:
        log.exception("%s raised an unexpected error", name)
        return Returned(f"ERROR: {name} raised {type(error).__name__}: {error}", 1, raised=True)
    retcode = ctx.retcode or int(_reports_failure(value))
    return Returned(value, retcode, ctx.outputter or function.outputter, False, ctx.is_history)


def _settle_network_changes(ctx: Context) -> None:
    """A state run has settled its own, so as to fail the states that made them."""
    guard = ctx.node.link_guard
    if guard and ctx.state is None and (reverts := guard.settle()):
        raise CommandError("\n".join(revert.cause for revert in reverts))


def _reports_failure(value: Any) -> bool:
    """Salt's convention for functions that return a verdict."""
    return isinstance(value, dict) and not all(value.get(k, True) for k in ("result", "success"))

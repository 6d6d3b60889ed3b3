"""States that call a Python function, which only a `#!py` SLS can give."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.registry import Context, Opaque, Outcome, Plan, ReadContext, state
from saltern.registry.types import Items, Table


@state("cmd.call")
def call(
    ctx: ReadContext,
    name: str,
    func: Any,
    args: Items = (),
    kws: Table | None = None,
    **others: Any,
) -> Opaque:
    """Call `func(*args, **kws)`, a function of a `#!py` SLS.

    A dict that it returns gives the state's `result`, `changes` and `comment`. Any other value is
    reported as `retval`, and fails the state if it is false and not None.

    Example:
        #!py
        def run():
            return {"greet": {"cmd.call": [{"func": print}, {"args": ["hello"]}]}}
    """
    if not callable(func):
        raise ArgumentError(f"'func' must be a Python function, not {func!r:.100}")

    def run(_: Context, dry_run: bool) -> Outcome:
        if dry_run:
            return Outcome(None, f"The function of '{name}' would have been called")
        return _outcome(func(*args, **(kws or {})))

    return Opaque(run)


@state("cmd.wait_call")
def wait_call(ctx: ReadContext, name: str, func: Any, **others: Any) -> Plan:
    """As cmd.call, but only when a state that it watches has changed.

    Example:
        #!py
        def run():
            return {"greet": {"cmd.wait_call": [{"func": print}, {"watch": ["/etc/motd"]}]}}
    """
    return Plan()


def _outcome(value: Any) -> Outcome:
    if isinstance(value, dict):
        succeeded = value.get("result", False) is not False
        return Outcome(succeeded, str(value.get("comment", "")), dict(value.get("changes") or {}))
    comment = value if isinstance(value, str) else ""
    return Outcome(value is None or bool(value), comment, {"retval": value})

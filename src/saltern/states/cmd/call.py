"""States that call a Python function, which only a `#!py` SLS can give."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from saltern.engine.low import as_list
from saltern.errors import ArgumentError, StateError
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan


class _Call(Struct, frozen=True):
    name: str
    function: Callable[[], Any]

    def predict(self) -> Change:
        return Change(f"The function of '{self.name}' would have been called")

    def apply(self) -> Change:
        value = self.function()
        if isinstance(value, dict):
            succeeded = value.get("result", False) is not False
            change = Change(str(value.get("comment", "")), dict(value.get("changes") or {}))
        else:
            succeeded = value is None or bool(value)
            change = Change(value if isinstance(value, str) else "", {"retval": value})
        if not succeeded:
            raise StateError(change.comment, change.changes)
        return change


@state("cmd.call")
def call(
    ctx: Context, name: str, func: Any, args: Any = None, kws: Any = None, **others: Any
) -> Plan:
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
    return Plan([_Call(name, lambda: func(*as_list(args or []), **(kws or {})))])


@state("cmd.wait_call")
def wait_call(ctx: Context, name: str, func: Any, **others: Any) -> Plan:
    """As cmd.call, but only when a state that it watches has changed.

    Example:
        #!py
        def run():
            return {"greet": {"cmd.wait_call": [{"func": print}, {"watch": ["/etc/motd"]}]}}
    """
    return Plan()

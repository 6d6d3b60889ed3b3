"""States that hold a run until an execution function gives a wanted answer."""

import operator
import time
from collections.abc import Callable
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery
from saltern.targeting.expression import Facts, parse_target


class Pace(ArgumentGroup, frozen=True, kw_only=True):
    period: float = 1
    timeout: float = 60

    def repeat(self, attempt: Callable[[], Any]) -> tuple[bool, int]:
        """Whether an attempt succeeded in time, and how many were made."""
        deadline, count = time.monotonic() + self.timeout, 1
        while not attempt():
            if time.monotonic() + self.period >= deadline:
                return False, count
            time.sleep(max(self.period, 0))
            count += 1
        return True, count


@state("loop.until_no_eval", on="minion")
def until_no_eval(
    ctx: Context,
    name: str,
    expected: Any,
    compare_operator: str = "eq",
    *,
    pace: Pace,
    init_wait: float = 0,
    args: Any = None,
    kwargs: Any = None,
) -> Plan:
    """Call the function `name` every `period` seconds until it gives `expected`, up to `timeout`.

    `compare_operator` gets the answer and `expected`. It is an execution function, a name from
    Python's `operator` module, or `data.subdict_match`.

    Example:
        wait-for-postgres:
          loop.until_no_eval:
            - name: service.status
            - args: [postgresql]
            - expected: True
    """
    ask, fits = _question(ctx, name, args, kwargs), _comparison(ctx, compare_operator)

    def wait() -> Change:
        time.sleep(max(init_wait, 0))
        met, count = pace.repeat(lambda: fits(ask(), expected))
        if not met:
            raise StateError(f"Call did not produce the expected result after {count} attempts")
        return Change(f"Call provided the expected results in {count} attempts")

    predicted = Change(f'Would have waited for "{name}" to produce "{expected}".')
    return Plan([Discovery(predicted, wait)])


@state("loop.until", on="minion")
def until(
    ctx: Context, name: str, condition: str, m_args: Any = None, m_kwargs: Any = None, *, pace: Pace
) -> Plan:
    """As `loop.until_no_eval`, until the Python expression `condition` holds of the answer `m_ret`.

    Example:
        wait-for-three-workers:
          loop.until:
            - name: ps.pgrep
            - m_args: [worker]
            - condition: len(m_ret or []) >= 3
    """
    ask = _question(ctx, name, m_args, m_kwargs)
    try:
        expression = compile(condition, "condition", "eval")
    except SyntaxError as error:
        raise ArgumentError(f"'condition' is not a Python expression: {error.msg}") from None

    def wait() -> Change:
        # A state tree runs Python in other ways too: this gives it nothing new.
        if not pace.repeat(lambda: eval(expression, {"m_ret": ask()}))[0]:
            raise StateError(f"Timed out while waiting for condition {condition}")
        return Change(f"Condition {condition} was met")

    return Plan([Discovery(Change(f"The execution module {name} will be run"), wait)])


def _question(ctx: Context, name: str, args: Any, kwargs: Any) -> Callable[[], Any]:
    if not (isinstance(args, list | None) and isinstance(kwargs, dict | None)):
        raise ArgumentError(f"The arguments for {name} must be a list, and its keywords a mapping")
    function = ctx.function(name)
    return lambda: function.call(ctx, args or (), kwargs or {})


def _has_value(answer: Any, expression: Any) -> bool:
    return parse_target(str(expression), "pillar").matches(Facts("", {}, answer, {}))


def _comparison(ctx: Context, name: str) -> Callable[[Any, Any], Any]:
    if name == "data.subdict_match":
        return _has_value
    if "." in name:
        function = ctx.function(name)
        return lambda answer, expected: function.call(ctx, (answer, expected), {})
    if name not in operator.__all__:
        raise ArgumentError(f"'compare_operator' cannot be '{name}'. Try eq, ne, ge or contains")
    comparison: Callable[[Any, Any], Any] = getattr(operator, name)
    return comparison

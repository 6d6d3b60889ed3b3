"""States that hold a run until an execution function gives a wanted answer."""

import operator
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.ops import Poll
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import Duration
from saltern.states._sealed import sealed


class Timing(ArgumentGroup, frozen=True, kw_only=True):
    period: Duration = 1
    timeout: Duration = 60


@state("loop.until_no_eval", on="minion")
def until_no_eval(
    ctx: ReadContext,
    name: str,
    expected: Any,
    compare_operator: str = "eq",
    *,
    timing: Timing,
    init_wait: Duration = 0,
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
    arguments = _seal(ctx, name, args, kwargs, expected)
    if "." not in compare_operator and compare_operator not in operator.__all__:
        hint = "Try eq, ne, ge or contains"
        raise ArgumentError(f"'compare_operator' cannot be '{compare_operator}'. {hint}")
    if "." in compare_operator and compare_operator != "data.subdict_match":
        ctx.function(compare_operator)
    op = Poll(name, arguments, timing.period, timing.timeout, init_wait, compare_operator)
    predicted = sealed(ctx, Change(f'Would have waited for "{name}" to produce "{expected}".'))
    return Plan([Step(op=op, predicted=predicted, done=_compared())])


@state("loop.until", on="minion")
def until(
    ctx: ReadContext,
    name: str,
    condition: str,
    m_args: Any = None,
    m_kwargs: Any = None,
    *,
    timing: Timing,
) -> Plan:
    """As `loop.until_no_eval`, until the Python expression `condition` holds of the answer `m_ret`.

    Example:
        wait-for-three-workers:
          loop.until:
            - name: ps.pgrep
            - m_args: [worker]
            - condition: len(m_ret or []) >= 3
    """
    arguments = _seal(ctx, name, m_args, m_kwargs)
    try:
        compile(condition, "condition", "eval")
    except SyntaxError as error:
        raise ArgumentError(f"'condition' is not a Python expression: {error.msg}") from None
    op = Poll(name, arguments, timing.period, timing.timeout, condition=condition)
    predicted = Change(f"The execution module {name} will be run")
    return Plan([Step(op=op, predicted=predicted, done=_evaluated(condition))])


def _seal(ctx: ReadContext, name: str, args: Any, kwargs: Any, expected: Any = None) -> str:
    if not (isinstance(args, list | None) and isinstance(kwargs, dict | None)):
        raise ArgumentError(f"The arguments for {name} must be a list, and its keywords a mapping")
    ctx.function(name)  # the tree chose this name, so `whitelist_modules` must allow it
    return ctx.contents.seal({"args": args or [], "kwargs": kwargs or {}, "expected": expected})


@reporter
def _compared(ctx: ReadContext, polled: tuple[bool, int]) -> Change:
    is_met, count = polled
    if not is_met:
        raise StateError(f"Call did not produce the expected result after {count} attempts")
    return Change(f"Call provided the expected results in {count} attempts")


@reporter
def _evaluated(ctx: ReadContext, polled: tuple[bool, int], condition: str) -> Change:
    if not polled[0]:
        raise StateError(f"Timed out while waiting for condition {condition}")
    return Change(f"Condition {condition} was met")

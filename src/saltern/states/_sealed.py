"""Reports that quote a user's values, which must not stand in a plan."""

from typing import Any

from msgspec import convert

from saltern.errors import StateError
from saltern.ops import Call, Expectation
from saltern.registry import Change, ReadContext, Report, Step, reporter


def sealed(ctx: ReadContext, change: Change, if_false: str = "") -> Report:
    """As with a plain `Change`, the step fails if its call reports a failure."""
    return _unseal(ctx.contents.seal({"change": change}), if_false)


def sealed_step(
    ctx: ReadContext, op: Call, expect: Expectation | None, predicted: Change, done: Change
) -> Step:
    return Step(op=op, expect=expect, predicted=sealed(ctx, predicted), done=sealed(ctx, done))


@reporter
def _unseal(ctx: ReadContext, value: Any, digest: str, if_false: str) -> Change:
    if value is False:
        raise StateError(if_false or "The call returned False")
    if isinstance(value, dict) and value.get("result") is False:
        raise StateError(str(value.get("comment") or "The call failed"))
    return convert(ctx.contents.unseal(digest)["change"], Change)

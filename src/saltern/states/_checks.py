"""States that only look at the host, and fail if it is not as expected."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.registry import Change, Plan, Step


def verdict(passed: bool, comment: str, data: Any) -> Plan:
    """`data`, what was measured, goes into the state's result."""
    change = Change(comment, result=passed, extra={"data": data})
    return Plan([Step(predicted=change, done=change)])


def breach(value: float, minimum: float | None, maximum: float | None) -> str:
    """Words for the limit that `value` is beyond; "" if it is within both."""
    if minimum is not None and maximum is not None and minimum >= maximum:
        raise ArgumentError("minimum must be less than maximum")
    if minimum is not None and value < minimum:
        return f"below minimum of {minimum}"
    return f"above maximum of {maximum}" if maximum is not None and value > maximum else ""

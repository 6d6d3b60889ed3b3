"""A state's result, in Salt's shape."""

import time
from typing import Any

from saltern.engine.low import Low, Result
from saltern.registry import Outcome

_MASK = "**********"


def result_of(low: Low, outcome: Outcome, started: float | None = None) -> Result:
    """`started` is when the state began, by `time.time`."""
    now = time.time()
    started = started or now
    clock = time.strftime("%H:%M:%S", time.localtime(started))
    result = {
        "name": low["name"],
        "changes": outcome.changes,
        "result": outcome.result,
        "comment": outcome.comment,
        **outcome.extra,
        "__sls__": low.get("__sls__"),
        "start_time": f"{clock}.{int(started % 1 * 1e6):06}",
        "duration": round(max(0.0, now - started) * 1000, 3),
        "__id__": low["__id__"],
    }
    if outcome.warnings:
        result["warnings"] = outcome.warnings
    if low.get("no_log"):
        result |= {key: _masked(result[key]) for key in ("name", "comment", "changes")}
    return result


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each) for each in value]
    return _MASK if value else value

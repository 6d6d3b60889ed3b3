"""A state's result, in Salt's shape."""

import time
from functools import lru_cache
from typing import Any

from saltern.engine.low import Result
from saltern.registry import Outcome
from saltern.registry.chunk import Chunk

_MASK = "**********"


def result_of(chunk: Chunk, outcome: Outcome, started: float | None = None) -> Result:
    """`started` is when the state began, by `time.time`."""
    now = time.time()
    started = started or now
    result = {
        "name": chunk.name,
        "changes": outcome.changes,
        "result": outcome.result,
        "comment": outcome.comment,
        **outcome.extra,
        "__sls__": chunk.sls,
        "start_time": f"{_clock(int(started))}.{int(started % 1 * 1e6):06}",
        "duration": round(max(0.0, now - started) * 1000, 3),
        "__id__": chunk.id,
    }
    if outcome.warnings:
        result["warnings"] = outcome.warnings
    if chunk.controls.no_log:
        result |= {key: _masked(result[key]) for key in ("name", "comment", "changes")}
    return result


@lru_cache(maxsize=1)  # many states start within one second
def _clock(second: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(second))


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each) for each in value]
    return _MASK if value else value

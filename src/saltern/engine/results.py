"""A state's result, in Salt's shape."""

import time
from collections.abc import Container
from functools import lru_cache
from typing import Any

from saltern.engine.low import Result
from saltern.registry import Outcome
from saltern.registry.chunk import Chunk
from saltern.secrecy import MASK

_STRUCTURE = ("skip_watch", "force_mod_watch", "sub_state_run", "__state_ran__")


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
        texts = {"name", "comment", "changes", "warnings", *outcome.extra} & result.keys()
        result |= {key: _masked(result[key], chunk) for key in texts if key not in _STRUCTURE}
        result["__id__"] = shown_id(chunk)
    return result


def shown_id(chunk: Chunk) -> str:
    """Under `no_log`, an ID that serves as the name is hidden too, unless it is a plain label."""
    if chunk.controls.no_log and str(chunk.name) in chunk.id:
        return chunk.id if chunk.id.replace("-", "_").isidentifier() else MASK
    return chunk.id


def shown_tag(chunk: Chunk, taken: Container[str]) -> str:
    """The key of a result, without the name that `no_log` hides. It is none of `taken`."""
    state_id = shown_id(chunk)
    name = state_id if chunk.name == chunk.id else MASK
    while (tag := f"{chunk.module}_|-{state_id}_|-{name}_|-{chunk.function}") in taken:
        name += "*"
    return tag


@lru_cache(maxsize=1)  # many states start within one second
def _clock(second: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(second))


def _masked(value: Any, chunk: Chunk) -> Any:
    if isinstance(value, dict):
        return {
            MASK if key == chunk.name else key: _masked(each, chunk) for key, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [_masked(each, chunk) for each in value]
    return MASK if value else value

"""Summing up a job's results, one at a time, so that a large job is never all in memory."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from saltern.errors import LinkError
from saltern.messages.codec import unpack, unpack_value
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.schedule.causes import StateResult, cause_of, state_id

_SLOWEST = 8
_SHORT_VALUE = 120  # bytes
_A_YEAR = 365 * 86_400


class _TimedState(StateResult):
    duration: Any = 0  # in milliseconds


def digest(results: Iterable[Result]) -> dict[str, Any]:
    targets: dict[str, dict[str, Any]] = {}
    causes: dict[tuple[str, str], list[str]] = defaultdict(list)
    slowest: dict[str, tuple[float, str]] = {}
    for result in results:
        states = _states(result)
        targets[result.minion] = _line(result, states)
        if not result.ok and result.state not in OPEN_STATES:
            causes[result.state, cause_of(result)].append(result.minion)
        for tag, state in states.items():
            if (taken := _plausible(state.duration) / 1000) > slowest.get(tag, (0,))[0]:
                slowest[tag] = (taken, result.minion)
    return {
        "targets": targets,
        "causes": [
            {"state": state, "cause": cause, "minions": minions}
            for (state, cause), minions in sorted(causes.items(), key=lambda item: -len(item[1]))
        ],
        "slowest": [
            {"id": state_id(tag), "seconds": slowest[tag][0], "minion": slowest[tag][1]}
            for tag in heapq.nlargest(_SLOWEST, slowest, key=slowest.__getitem__)
        ],
    }


def _states(result: Result) -> dict[str, _TimedState]:
    if result.outputter != "highstate":
        return {}
    try:
        states: dict[str, _TimedState] = unpack(result.value, dict[str, _TimedState])
    except LinkError:  # the errors of a tree that did not compile
        return {}
    return states


def _line(result: Result, states: dict[str, _TimedState]) -> dict[str, Any]:
    line: dict[str, Any] = {"state": result.state}
    if result.started and result.finished:
        line["seconds"] = round(_plausible(result.finished - result.started), 3)
    if states:
        outcomes = [state.result for state in states.values()]
        changed = sum(state.result is True and state.has_changed for state in states.values())
        counts = {"failed": outcomes.count(False), "pending": outcomes.count(None)}
        return line | {"states": len(states), "changed": changed} | counts
    if not result.ok:
        return line | {"note": (result.cause or (result.returned and cause_of(result)) or "")[:200]}
    value = unpack_value(result.value) if len(result.value) <= _SHORT_VALUE else None
    return line | ({"note": str(value)} if isinstance(value, str | int | float) else {})


def _plausible(span: Any) -> float:
    """A duration that a minion reports may be nonsense."""
    return float(span) if isinstance(span, int | float) and 0 <= span < _A_YEAR * 1000 else 0.0

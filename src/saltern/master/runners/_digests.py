"""Summing up a job's results, one at a time, so that a large job is never all in memory."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from saltern.errors import LinkError
from saltern.messages.codec import unpack, unpack_value
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.schedule.causes import StateResult, cause_of, state_id

SIGNALS = ("saltutil.kill_job", "saltutil.term_job", "saltutil.signal_job")
_NO_SUCH_JOB = "no_such_job"
_SLOWEST = 8
_SHORT_VALUE = 120  # bytes
_A_YEAR = 365 * 86_400


class _TimedState(StateResult):
    duration: Any = 0  # in milliseconds
    warnings: Any = None


def digest(results: Iterable[Result], function: str = "") -> dict[str, Any]:
    targets: dict[str, dict[str, Any]] = {}
    causes: dict[tuple[str, str], list[str]] = defaultdict(list)
    slowest: dict[str, tuple[float, str]] = {}
    for result in results:
        states = _states(result)
        targets[result.minion] = _line(result, function, states)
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


def line_of(result: Result, function: str) -> dict[str, Any]:
    return _line(result, function, _states(result))


def shown_state(result: Result, function: str) -> str:
    """As in Salt, a signal for a job that is not running succeeds with "". That is no success."""
    hit_nothing = function in SIGNALS and result.ok and unpack_value(result.value) == ""
    return _NO_SUCH_JOB if hit_nothing else result.state


def error_texts(result: Result) -> Iterator[str]:
    """The cause of a failure in full. Of a state run, only the states that failed count."""
    yield cause_of(result)
    if not (states := _states(result)):
        yield from _texts(unpack_value(result.value))
    for tag, state in states.items():
        if state.result is False:
            yield from _texts([state_id(tag), state.comment, unpack_value(bytes(state.changes))])


def _texts(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict | list):
            waiting += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str):
            yield item


def _states(result: Result) -> dict[str, _TimedState]:
    if result.outputter != "highstate":
        return {}
    try:
        states: dict[str, _TimedState] = unpack(result.value, dict[str, _TimedState])
    except LinkError:  # the errors of a tree that did not compile
        return {}
    return states


def _line(result: Result, function: str, states: dict[str, _TimedState]) -> dict[str, Any]:
    line: dict[str, Any] = {"state": shown_state(result, function)}
    if result.started and result.finished:
        line["seconds"] = round(_plausible(result.finished - result.started), 3)
    elif states:
        line["seconds"] = round(sum(_plausible(each.duration) for each in states.values())) / 1000
    if line["state"] == _NO_SUCH_JOB:
        return line | {"note": "No job with that id is running on this host."}
    if states:
        outcomes = [state.result for state in states.values()]
        changed = sum(state.result is True and state.has_changed for state in states.values())
        counts = {"failed": outcomes.count(False), "pending": outcomes.count(None)}
        if warned := sum(1 for state in states.values() if state.warnings):
            counts["warned"] = warned
        return line | {"states": len(states), "changed": changed} | counts
    if not result.ok:
        return line | {"note": (result.cause or (result.returned and cause_of(result)) or "")[:200]}
    value = unpack_value(result.value) if len(result.value) <= _SHORT_VALUE else None
    return line | ({"note": str(value)} if isinstance(value, str | int | float) else {})


def _plausible(span: Any) -> float:
    """A duration that a minion reports may be nonsense."""
    return float(span) if isinstance(span, int | float) and 0 <= span < _A_YEAR * 1000 else 0.0

"""Deciding from the results of its requisites whether a state runs."""

from collections.abc import Iterable, Mapping
from enum import Enum, Flag, auto
from functools import cache
from typing import Any, NamedTuple


class Verdict(Enum):
    """The value of a verdict that stops a state is its comment."""

    RUN = auto()
    REACT = auto()  # run, and then call `mod_watch` unless its own changes serve the same end
    FAILED = "One or more requisite failed"
    NO_CHANGES = "State was not run because none of the onchanges reqs changed"
    NO_FAILURE = "State was not run because onfail req did not change"
    NO_PENDING_CHANGES = "No changes detected"
    SKIPPED = "State was not run because requisites were skipped by another state"


class _Seen(Flag):
    NOTHING = 0
    MET = auto()
    FAILURE = auto()
    NO_FAILURE = auto()
    CHANGES = auto()
    NO_CHANGES = auto()
    WATCHED_CHANGES = auto()
    PENDING = auto()  # the target of a `prereq` would change
    NOT_PENDING = auto()
    SKIP_REQUESTED = auto()  # a state returned `skip_req`: its changes are not to trigger others


class _Ending(NamedTuple):
    result: bool | None
    changed: bool
    ran: bool
    skips_others: bool


def decide(requisites: Iterable[tuple[str, Mapping[str, Any]]]) -> Verdict:
    """Each pair is a requisite and its target's result (for `prereq`, that of a dry run)."""
    return _decide(frozenset((kind, _ending_of(result)) for kind, result in requisites))


def _ending_of(result: Mapping[str, Any]) -> _Ending:
    ran, skips = result.get("__state_ran__", True), result.get("skip_req")
    return _Ending(result["result"], bool(result["changes"]), bool(ran), bool(skips))


@cache  # operations on flags are slow, and a run has few combinations
def _decide(requisites: frozenset[tuple[str, _Ending]]) -> Verdict:
    by_kind: dict[str, _Seen] = {}
    for kind, ending in requisites:
        sign = _observe(kind.partition("_")[0], ending)
        if ending.skips_others:
            sign |= _Seen.SKIP_REQUESTED
        by_kind[kind] = by_kind.get(kind, sign) | sign
    seen = _Seen.NOTHING
    for kind, signs in by_kind.items():
        seen |= _any_is_enough(signs) if kind.endswith("_any") or kind == "onfail" else signs
    return _conclude(seen)


def _observe(family: str, ending: _Ending) -> _Seen:
    outcome = ending.result
    if family == "onchanges":
        return _Seen.CHANGES if ending.changed and outcome is not False else _Seen.NO_CHANGES
    if family == "onfail":
        return _Seen.NO_FAILURE if outcome is True else _Seen.MET
    if outcome is False:
        return _Seen.FAILURE
    if family == "prereq":
        return _Seen.PENDING if outcome is None else _Seen.NOT_PENDING
    if family == "watch" and ending.changed:
        return _Seen.WATCHED_CHANGES
    return _Seen.MET if ending.ran else _Seen.NOTHING


def _any_is_enough(signs: _Seen) -> _Seen:
    """If one target is met, ignore the targets that are not."""
    if signs & (_Seen.MET | _Seen.WATCHED_CHANGES):
        return signs & ~(_Seen.FAILURE | _Seen.NO_FAILURE)
    return signs


def _conclude(seen: _Seen) -> Verdict:
    if _Seen.FAILURE in seen:
        return Verdict.FAILED
    if _Seen.SKIP_REQUESTED in seen and seen & (_Seen.CHANGES | _Seen.PENDING):
        return Verdict.SKIPPED
    if _Seen.NOT_PENDING in seen:
        return Verdict.RUN if _Seen.PENDING in seen else Verdict.NO_PENDING_CHANGES
    if _Seen.CHANGES not in seen:
        if _Seen.NO_FAILURE in seen:
            return Verdict.NO_FAILURE
        if _Seen.NO_CHANGES in seen:
            return Verdict.NO_CHANGES
    if _Seen.WATCHED_CHANGES in seen:
        return Verdict.RUN if _Seen.SKIP_REQUESTED in seen else Verdict.REACT
    return Verdict.NO_FAILURE if _Seen.NO_FAILURE in seen else Verdict.RUN

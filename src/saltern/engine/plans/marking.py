"""Which states of a dry run are certain, and which must be planned again when their turn comes.

A wrong "planned" costs a failed state and never an unapproved change, since the run checks it.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from saltern.dialect.values import as_list
from saltern.engine.plans.fingerprints import key_of
from saltern.engine.plans.rehearsal import Rehearsed
from saltern.engine.plans.saved import Mark
from saltern.engine.results import shown_id
from saltern.ops import Call, Fetch, Poll, Produce, Run, WriteFile
from saltern.registry import Change, Step

_PATH_ARGUMENTS = ("source", "sources", "target", "path", "filename")


class Marked(NamedTuple):
    mark: Mark
    reason: str = ""


def mark_states(states: Mapping[str, Rehearsed], varying: Collection[str]) -> dict[str, Marked]:
    """`varying` are the keys of the states that two dry runs disagreed on."""
    earlier, marks = _EarlierChanges(), {}
    for key, state in states.items():
        if reason := _why_unplannable(state, key in varying):
            marks[key] = Marked("unplannable", reason)
        elif cause := earlier.cause_for(state):
            marks[key] = Marked("dependent", f"It depends on what '{cause}' does first")
        else:
            marks[key] = Marked("planned")
        earlier.add(key, state, is_certain=marks[key].mark == "planned")
    return marks


def _why_unplannable(state: Rehearsed, varies: bool) -> str:
    if state.notes.is_opaque:
        return "It runs code that cannot be planned"
    if varies:
        return "It comes out differently each time that it is planned"
    if state.notes.is_partial and state.is_pending:
        return "What else it must do shows only after its first steps"
    ops = (step.op for step in state.notes.steps)
    if any(isinstance(op, WriteFile | Fetch) and op.content.startswith("url:") for op in ops):
        return "Its source has no digest, so its content is not known yet"
    if state.chunk.controls.retry is not False and state.result["result"] is not True:
        return "Each retry is planned anew"
    return ""


class _EarlierChanges:
    """Each holds the ID of the state that is behind it."""

    def __init__(self) -> None:
        self._latest = self._program = ""
        self._pending: dict[str, str] = {}  # by key
        self._uncertain: dict[str, str] = {}  # by key
        self._paths: dict[str, str] = {}
        self._folders: dict[str, str] = {}  # those above `_paths`

    def cause_for(self, state: Rehearsed) -> str:
        if state.node is None:
            return self._latest
        for kind, needed in state.node.requisites():
            key = key_of(needed.chunk)
            reacts = not kind.startswith("require")
            if cause := self._pending.get(key) or (self._uncertain.get(key, "") if reacts else ""):
                return cause
        for path in _paths_of(state):
            around = (self._folders.get(path), *map(self._paths.get, _upwards(path)))
            if cause := next(filter(None, around), ""):
                return cause
        return self._program or (self._latest if _may_read_anything(state) else "")

    def add(self, key: str, state: Rehearsed, is_certain: bool) -> None:
        label = shown_id(state.chunk)
        acts = state.is_pending or (not is_certain and state.result["result"] is False)
        if not is_certain:
            self._uncertain[key] = label
        if acts:
            self._latest = self._pending[key] = label
            if _may_change_anything(state):
                self._program = label
        for path in _paths_of(state, with_sources=False) if acts or not is_certain else ():
            self._paths.setdefault(path, label)
            for folder in _upwards(path):
                self._folders.setdefault(folder, label)


def _may_read_anything(state: Rehearsed) -> bool:
    """Whether its paths fail to tell what its plan rests on."""
    chunk, steps = state.chunk, state.notes.steps
    is_guarded = chunk.controls.onlyif or chunk.controls.unless or chunk.controls.creates
    if is_guarded or "__slot__:" in str(chunk.arguments) or any(map(_is_blocked, steps)):
        return True
    return state.result["result"] is False or (chunk.module != "file" and not steps)


def _may_change_anything(state: Rehearsed) -> bool:
    ops = [step.op for step in state.notes.steps if step.op]
    if state.chunk.module in ("service", "test"):
        return False
    if state.notes.is_partial or any(isinstance(op, Call | Run | Poll | Produce) for op in ops):
        return True
    return not ops and (state.notes.is_opaque or state.chunk.module != "file")


def _is_blocked(step: Step) -> bool:
    return step.op is None and isinstance(step.done, Change) and step.done.result is False


def _paths_of(state: Rehearsed, with_sources: bool = True) -> set[str]:
    chunk = state.chunk
    named = [chunk.name] if chunk.module != "cmd" else []
    for argument in _PATH_ARGUMENTS if with_sources else ():
        named += as_list(chunk.arguments.get(argument))
    named += [path for step in state.notes.steps if step.op for path in step.op.paths()]
    paths = (each.removeprefix("file://") for each in named if isinstance(each, str))
    return {path.rstrip("/") for path in paths if path.startswith("/")}


def _upwards(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]

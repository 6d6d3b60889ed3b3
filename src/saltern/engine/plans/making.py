"""From dry runs to what a plan keeps of each state, and what it shows."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.engine.compiler import Program
from saltern.engine.low import Result
from saltern.engine.plans.marking import mark_states
from saltern.engine.plans.rehearsal import Rehearsal, Rehearsed, rehearse
from saltern.engine.plans.saved import SavedState
from saltern.engine.session import Session
from saltern.errors import StateError
from saltern.ops import Found
from saltern.registry import Context

MOST_CONTENT = 4 * 2**20  # bytes in one plan; further files must render the same again
_LONGEST_SHOWN = 2**16
_SHOWN = ("name", "result", "comment", "changes", "warnings", "__id__", "__sls__", "__run_num__")


class Draft(Struct):
    saved: dict[str, SavedState]
    shown: dict[str, Result]  # the states that would change or fail, or cannot be planned
    rechecked: list[str]  # the IDs of those that are in order now, but depend on the former
    program: Program


def draft_plan(session: Session, compile_anew: Callable[[], Program]) -> Draft:
    program = compile_anew()
    first = rehearse(session, program, {})
    contents = _contents_to_keep(session.ctx, first)
    # A second look finds what would differ at every attempt to apply the plan.
    is_idle = not any(state.is_pending for state in first.states.values())
    second = first if is_idle else rehearse(session, compile_anew(), contents)
    if list(first.states) != list(second.states):
        raise StateError(
            "No plan was made: two renders of the tree gave different states. "
            "Does an ID or a name hold the time, or a random value?"
        )
    prints = {key: state.fingerprints() for key, state in first.states.items()}
    unsteady = {key: prints[key].differences(second.states[key].fingerprints()) for key in prints}
    marks = mark_states(first.states, {k for k in prints if set(unsteady[k]) - {"arguments"}})
    tags = {id(result): tag for tag, result in first.shown.items()}
    draft = Draft({}, {}, [], program)
    for key, state in first.states.items():
        mark, reason = marks[key]
        # Arguments matter only where there are no steps to tell what they may lead to.
        is_told = mark == "planned" or (state.notes.operations and not state.notes.is_partial)
        ignored = dict.fromkeys([*unsteady[key], *(["arguments"] if is_told else [])], "")
        draft.saved[key] = SavedState(mark, replace(prints[key], **ignored), contents.get(key, {}))
        if state.is_pending or state.result["result"] is False or mark == "unplannable":
            draft.shown[tags[id(state.result)]] = shown = _shown(state.result, mark, reason)
            if new_files := _new_files(session.ctx, state, draft.saved[key].contents):
                shown["new_files"] = new_files
        elif mark == "dependent":
            draft.rechecked.append(state.result["__id__"])
    return draft


def _shown(result: Result, mark: str, reason: str) -> dict[str, Any]:
    kept = {key: result[key] for key in _SHOWN if key in result}
    return kept | {"mark": mark} | ({"reason": reason} if reason else {})


def _new_files(ctx: Context, state: Rehearsed, kept: dict[str, bytes]) -> dict[str, str]:
    """A dry run gives no diff of a new file, and nobody can approve what they have not seen."""
    expected = (step.expect for step in state.notes.steps)
    missing = {each.path for each in expected if isinstance(each, Found) and not each.exists}
    return {
        path: data.decode(errors="replace")
        for path, data in kept.items()
        if path in missing and len(data) <= _LONGEST_SHOWN and not ctx.config.obfuscate_templates
    }


def _contents_to_keep(ctx: Context, rehearsal: Rehearsal) -> dict[str, dict[str, bytes]]:
    kept, room = {}, MOST_CONTENT
    for key, state in rehearsal.states.items():
        files = state.notes.rendered
        size = sum(map(len, files.values()))
        if files and size <= room and not _is_private(ctx, state):
            kept[key], room = files, room - size
    return kept


def _is_private(ctx: Context, state: Rehearsed) -> bool:
    arguments, files = state.chunk.arguments, state.notes.rendered
    is_hidden = any(arguments.get(key, True) is not True for key in ("show_changes", "show_diff"))
    if is_hidden or state.holds_secret or state.chunk.controls.no_log:
        return True
    texts = [*files, *(data.decode(errors="replace") for data in files.values())]
    return any(map(ctx.secrets.occur_in, texts))

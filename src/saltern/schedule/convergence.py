"""A host's highstates, folded into one small summary as their results arrive."""

from typing import Any

from saltern.messages.health import Highstate
from saltern.messages.jobs import MOST_CHANGED_FILES, Job, Result, TreeUsed
from saltern.schedule.causes import cause_of, read_states, state_id

ALWAYS_CHANGING_AFTER = 3  # runs in a row that change the same state
_STREAKS_KEPT = 10
_LONGEST_ID = 200


def is_real_highstate(job: Job, tree: TreeUsed | None = None) -> bool:
    if job.function not in ("state.apply", "state.highstate"):
        return False
    if "plan" in job.kwargs:  # only the host knows what the plan was for
        return bool(tree and tree.is_highstate)
    names_sls = any(job.args) or job.kwargs.get("mods")
    return not (names_sls or is_dry_run(job))


def is_dry_run(job: Job) -> bool:
    """Whether a job asks for one. Any other function may ignore `test`, and run."""
    if not job.function.startswith(("state.", "runner.state.", "runner.pillar.approve")):
        return False
    return _is_on(job.kwargs.get("test")) or _is_on(job.kwargs.get("mock"))


def after_highstate(
    before: Highstate | None, job: Job, result: Result, now: float
) -> Highstate | None:
    """The summary once this result is in; None if it is older news or proves nothing."""
    finished = result.finished if result.finished and 0 < result.finished < now else now
    if before and finished < before.finished:
        return None
    saltenv = str(job.kwargs.get("saltenv") or "")
    # Another environment has another top file, which may lack the state that failed.
    misses_failure = bool(before and not before.ok and saltenv not in ("", before.saltenv))
    if result.ok and (misses_failure or job.kwargs.get("exclude") or job.kwargs.get("whitelist")):
        return None
    # Equal causes are taken for one failure, and what a command prints may hold the time.
    summary = Highstate(result.jid, finished, result.ok, cause_of(result, quote=False))
    summary.saltenv = "" if result.ok or misses_failure else saltenv
    streaks, last_success = (before.streaks, before.last_success) if before else ({}, None)
    summary.last_success = finished if result.ok else last_success
    _note_trees(summary, before, result.tree)
    if (states := read_states(result.value)) is None:
        summary.streaks = {} if result.ok else streaks  # a run that did not start breaks none
        return summary
    if any(state.result is None for state in states.values()):
        return None  # the config, a grain or pillar has the host in test mode
    changed = [state_id(tag)[:_LONGEST_ID] for tag, state in states.items() if state.has_changed]
    summary.states, summary.changed = len(states), len(changed)
    summary.failed = sum(state.result is False for state in states.values())
    longest = sorted(dict.fromkeys(changed), key=lambda name: -streaks.get(name, 0))
    summary.streaks = {name: streaks.get(name, 0) + 1 for name in longest[:_STREAKS_KEPT]}
    return summary


def _note_trees(summary: Highstate, before: Highstate | None, tree: TreeUsed | None) -> None:
    if tree:  # a host's word is kept, so it is bounded
        files = [path[:_LONGEST_ID] for path in tree.files[:MOST_CHANGED_FILES]]
        digest, commit, origin = (text[:64] for text in (tree.digest, tree.commit, tree.origin))
        summary.tree = TreeUsed(digest, commit, origin=origin, files=files)
    if summary.ok:
        if summary.tree and before and not before.ok:  # its changes mend what the failure left
            summary.tree.origin, summary.tree.files = "", []
        return
    summary.first_bad = summary.tree and TreeUsed(summary.tree.digest, summary.tree.commit)
    if before and before.ok:
        summary.last_good = before.tree and TreeUsed(before.tree.digest, before.tree.commit)
    elif before:
        summary.last_good = before.last_good
        summary.first_bad = before.first_bad or summary.first_bad
        # A commit that came after a failure is not its cause.
        if summary.tree and before.tree and before.cause == summary.cause:
            summary.tree.origin, summary.tree.files = before.tree.origin, before.tree.files


def always_changing_states(summary: Highstate) -> list[str]:
    return [name for name, runs in summary.streaks.items() if runs >= ALWAYS_CHANGING_AFTER]


def _is_on(flag: Any) -> bool:
    return bool(flag) and str(flag).lower() not in ("false", "no", "off")

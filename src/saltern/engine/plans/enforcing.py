"""Holding a run to a saved plan: first as a whole, and then state by state."""

from collections.abc import Iterator

from saltern.engine.calling import MakePlan
from saltern.engine.compiler import Program
from saltern.engine.plans.fingerprints import (
    describe_plan,
    fingerprint,
    key_of,
    sources_fingerprint,
)
from saltern.engine.plans.rehearsal import Rehearsal, rehearse
from saltern.engine.plans.saved import SavedPlan
from saltern.engine.results import shown_id
from saltern.engine.session import Session
from saltern.errors import ConflictError, StateError
from saltern.registry import Opaque, Plan
from saltern.registry.chunk import Chunk

_MOST_NAMED = 10


class Enforcer:
    def __init__(self, session: Session, plan: SavedPlan) -> None:
        self._session, self._ctx, self._plan = session, session.ctx, plan
        self._contents = {key: state.contents for key, state in plan.states.items()}

    def check(self, program: Program) -> Rehearsal:
        """Repeat the plan's dry run. Raises ConflictError unless it comes out the same."""
        ctx, plan = self._ctx, self._plan
        if plan.sources and plan.sources != sources_fingerprint(ctx, program.chunks):
            raise self._refusal(["The tree or the pillar has changed, and no master pinned them"])
        now = rehearse(self._session, program, self._contents)
        if differences := list(self._differences(now)):
            raise self._refusal(differences)
        for key, state in now.states.items():
            # If its template still gives what was approved, it may see what earlier states do.
            if plan.states[key].mark != "planned" and state.notes.rendered == self._contents[key]:
                self._contents[key] = {}
        return now

    def plan(self, chunk: Chunk, make_plan: MakePlan, dry_run: bool) -> Plan | Opaque:
        key = key_of(chunk)
        with self._ctx.contents.choosing(self._contents.get(key, {}).get):
            plan = make_plan()
        saved = self._plan.states.get(key)
        # A reaction follows only from a change that the plan has allowed.
        if dry_run or chunk.function == "mod_watch" or (saved and saved.mark != "planned"):
            return plan
        expected, operations = describe_plan(self._ctx, plan)
        if isinstance(plan, Plan) and not operations:
            return plan
        found = fingerprint(expected), fingerprint(operations)
        if saved and operations and found == (saved.fingerprints.host, saved.fingerprints.steps):
            return plan
        raise StateError(
            "Not applied: something has changed during this run, so that it would no longer do "
            "what the plan shows. Make a new plan."
        )

    def _differences(self, now: Rehearsal) -> Iterator[str]:
        saved = self._plan.states
        for key, state in now.states.items():
            label = shown_id(state.chunk)
            if key not in saved:
                yield f"{label}: it is not in the plan"
            elif differing := saved[key].fingerprints.differences(state.fingerprints()):
                if state.result["result"] is False:
                    yield f"{label}: {state.result['comment']}"
                elif "host" in differing:
                    yield f"{label}: the host has changed"
                else:
                    yield f"{label}: it would no longer do what the plan shows"
        if gone := len(saved.keys() - now.states.keys()):
            yield f"{gone} of the plan's states would no longer run"
        elif [key for key in now.states if key in saved] != list(saved):
            yield "The states would run in another order"

    def _refusal(self, causes: list[str]) -> ConflictError:
        more = [f"and {len(causes) - _MOST_NAMED} more"] if len(causes) > _MOST_NAMED else []
        heading = f"The plan {self._plan.made.jid} is stale, and nothing was changed."
        return ConflictError("\n".join([heading, *causes[:_MOST_NAMED], *more]))

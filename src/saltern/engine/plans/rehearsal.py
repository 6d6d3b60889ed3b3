"""A quiet dry run that notes what each state planned."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from saltern.engine.calling import MakePlan
from saltern.engine.compiler import Program
from saltern.engine.graph import Node
from saltern.engine.low import Result
from saltern.engine.plans.fingerprints import describe_plan, fingerprint, key_of
from saltern.engine.plans.saved import Fingerprints
from saltern.engine.runner import Runner, RunOptions
from saltern.engine.session import Session
from saltern.registry import Context, Opaque, Plan, Step
from saltern.registry.chunk import Chunk

Rendered = Mapping[str, Mapping[str, bytes]]  # files, by the state's key and then by path


class Notes(Struct):
    steps: list[Step] = []
    is_opaque: bool = False
    is_partial: bool = False
    expected: list[Any] = []
    operations: list[Any] = []
    rendered: dict[str, bytes] = {}  # as rendered now, whatever was used in its place


class Rehearsed(Struct):
    """One state. A listener, or a state that another one reports, has no node."""

    chunk: Chunk
    node: Node | None
    result: Result
    notes: Notes
    holds_secret: bool

    @property
    def is_pending(self) -> bool:
        return self.result["result"] is None or bool(self.result["changes"])

    def fingerprints(self) -> Fingerprints:
        outcome = self.result["result"], self.result["changes"]
        parts = self.notes.expected, self.notes.operations, outcome, self.chunk.as_low()
        return Fingerprints(*map(fingerprint, parts))


class Rehearsal(Struct):
    states: dict[str, Rehearsed]  # by key, in the order of the run
    shown: dict[str, Result]  # the same results, as a state run returns them


def rehearse(session: Session, program: Program, approved: Rendered) -> Rehearsal:
    """Files in `approved` stand in for what their templates give now."""
    ctx = session.ctx
    noter = _Noter(ctx, approved)
    options = RunOptions(True, False, False, session.refresh_pillar, noter.plan, is_rehearsal=True)
    with ctx.forgetting():  # accumulators and the like must start afresh for the next run
        runner = Runner(ctx, program, options)
        shown = runner.run()
    nodes = {node.tag: node for node in program.graph.states}
    states = {}
    for chunk, result in runner.recorded():
        key, is_secret = key_of(chunk), chunk.tag in runner.withheld
        states[key] = Rehearsed(chunk, nodes.get(chunk.tag), result, noter.notes[key], is_secret)
    return Rehearsal(states, shown)


class _Noter:
    def __init__(self, ctx: Context, approved: Rendered) -> None:
        self._ctx, self._approved = ctx, approved
        self.notes: dict[str, Notes] = defaultdict(Notes)

    def plan(self, chunk: Chunk, make_plan: MakePlan, dry_run: bool) -> Plan | Opaque:
        key = key_of(chunk)
        if chunk.function != "mod_watch":
            self.notes[key] = Notes()  # the target of a `prereq` is planned twice
        notes, approved = self.notes[key], self._approved.get(key, {})

        def choose(path: str, data: bytes) -> bytes:
            notes.rendered[path] = data
            return approved.get(path, data)

        with self._ctx.contents.choosing(choose):
            plan = make_plan()
        expected, operations = describe_plan(self._ctx, plan)
        notes.expected += expected
        notes.operations += operations
        if isinstance(plan, Opaque):
            notes.is_opaque = True
        else:
            notes.steps += plan.steps
            notes.is_partial |= plan.partial
        if not notes.operations:
            notes.rendered.clear()
        return plan

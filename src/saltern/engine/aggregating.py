"""`aggregate`: installing the packages of neighbouring `pkg.installed` states in one transaction.

Each state still runs afterwards. It finds its packages there and is given their changes or, if the
transaction failed, installs them alone. So a failure stays with its state, and `watch` works.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from saltern.dialect.values import as_list
from saltern.engine.calling import Caller, MakePlan
from saltern.engine.chunks import read_chunk
from saltern.engine.graph import Node
from saltern.engine.low import REFERRING, Result
from saltern.engine.slots import find_slots
from saltern.engine.verdicts import Verdict, decide
from saltern.registry import Context, Outcome, Plan
from saltern.registry.chunk import Chunk, StateRun

Changes = dict[str, Any]

_OWN = REFERRING | {"aggregate", "order", "pkgs", "version"}
# A state with any other argument, such as a guard or `hold`, runs alone.
_COMMON = {
    "allow_updates",
    "cache_valid_time",
    "fromrepo",
    "ignore_epoch",
    "install_recommends",
    "refresh",
    "skip_verify",
}


def leading_group(ctx: Context, nodes: Iterable[Node], results: Mapping[str, Result]) -> list[Node]:
    """The states at the start of `nodes` that are alike, and already certain to run."""
    group: list[Node] = []
    named: set[str] = set()
    for node in nodes:
        if not (_may_join(ctx, node.chunk) and _is_certain(node, results)):
            break
        names = _names(node.chunk)
        if named & names or (group and _options(node.chunk) != _options(group[0].chunk)):
            break
        group.append(node)
        named |= names
    return group


def install_together(ctx: Context, run: StateRun, group: list[Node]) -> dict[str, Changes]:
    """Return each state's share of the changes, by its tag."""
    due: list[Chunk] = []

    def note_if_due(chunk: Chunk, make_plan: MakePlan, dry_run: bool) -> Plan:
        if isinstance(plan := make_plan(), Plan) and plan.steps:
            due.append(chunk)
        return Plan()

    planner = Caller(ctx, run, mock=False, review=note_if_due)
    for node in group:
        planner.call(node.chunk, (), dry_run=True)
    if len(due) < 2:
        return {}
    pkgs = [entry for chunk in due for entry in _entries(chunk)]
    joint = read_chunk(due[0].as_low() | {"pkgs": pkgs, "version": None})
    changes = Caller(ctx, run, mock=False).call(joint, (), dry_run=False).changes
    shares = [{n: changes[n] for n in sorted(_names(chunk)) if n in changes} for chunk in due]
    # Dependencies go to the first state. A virtual package's provider is among them.
    rest = {n: change for n, change in changes.items() if not any(n in each for each in shares)}
    return {
        chunk.tag: share | rest if chunk is due[0] or not share else share
        for chunk, share in zip(due, shares, strict=True)
    }


def credit(outcome: Outcome, share: Changes) -> None:
    if outcome.result and not outcome.changes:
        outcome.comment = f"The following packages were installed/updated: {', '.join(share)}"
    outcome.changes = share | outcome.changes


def _may_join(ctx: Context, chunk: Chunk) -> bool:
    wish = chunk.arguments.get("aggregate", ctx.config.state_aggregate)
    return (
        chunk.full_name == "pkg.installed"
        and (wish is True or "pkg" in as_list(wish))
        and chunk.arguments.keys() <= _OWN | _COMMON
        and isinstance(chunk.name, str)
        and isinstance(chunk.arguments.get("pkgs", []), list)
        and not (chunk.has_prereq or chunk.is_prereq_target or find_slots(chunk.as_low()))
    )


def _is_certain(node: Node, results: Mapping[str, Result]) -> bool:
    if node.tag in results or any(needed.tag not in results for needed in node.needs):
        return False
    return decide((kind, results[each.tag]) for kind, each in node.requisites()) is Verdict.RUN


def _options(chunk: Chunk) -> dict[str, Any]:
    return {key: value for key, value in chunk.arguments.items() if key in _COMMON}


def _entries(chunk: Chunk) -> list[Any]:
    version = chunk.arguments.get("version")
    alone = chunk.name if version is None else {chunk.name: version}
    return list(chunk.arguments.get("pkgs", [alone]))


def _names(chunk: Chunk) -> set[str]:
    words = (w for each in _entries(chunk) for w in (each if isinstance(each, dict) else [each]))
    return {str(word).partition("=")[0] for word in words}

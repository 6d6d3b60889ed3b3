"""`listen` and `listen_in`: calls of `mod_watch` that wait for the end of the run."""

from collections.abc import Iterator, Mapping

from saltern.engine.compiler import Program
from saltern.engine.graph import Node
from saltern.engine.low import CUMULATIVE, Low, Result, references, tag_of

Reference = tuple[str, str]


def as_reaction(low: Low) -> Low:
    """The call of `mod_watch` for a state."""
    return low | {"sfun": low["fun"], "fun": "mod_watch"}


def find_listeners(
    program: Program, results: Mapping[str, Result]
) -> tuple[list[Low], list[Reference]]:
    """The calls that are due, each once, and the references that name no state."""
    due: dict[str, Low] = {}
    missing: dict[Reference, None] = {}
    for reference, listeners, sources in _subscriptions(program):
        changed = any(results.get(source.tag, {}).get("changes") for source in sources)
        if (not sources or (changed and not listeners)) and reference[0] != "id":
            missing[reference] = None
        for listener in listeners if changed else ():
            kept = {key: value for key, value in listener.low.items() if key not in CUMULATIVE}
            low = as_reaction(kept) | {"__id__": f"listener_{kept['__id__']}"}
            due.setdefault(tag_of(low), low)
    return list(due.values()), list(missing)


def _subscriptions(program: Program) -> Iterator[tuple[Reference, list[Node], list[Node]]]:
    """Each reference, with the states that listen and those that they listen to."""
    for node in program.sequence:
        if "listen" in node.low:
            for module, target in references(node.low["listen"]):
                yield (module, str(target)), [node], program.graph.find(module, str(target))
        if "listen_in" in node.low:
            for module, target in references(node.low["listen_in"]):
                yield (module, str(target)), program.graph.find(module, str(target)), [node]

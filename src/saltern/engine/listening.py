"""`listen` and `listen_in`: calls of `mod_watch` that wait for the end of the run."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from saltern.engine.compiler import Program
from saltern.engine.graph import Node
from saltern.engine.low import CUMULATIVE, Result
from saltern.registry.chunk import Chunk, Reference


def as_mod_watch(chunk: Chunk, **changed: Any) -> Chunk:
    """The call of `mod_watch` for a state."""
    changed["arguments"] = changed.get("arguments", chunk.arguments) | {"sfun": chunk.function}
    return replace(chunk, function="mod_watch", **changed)


def find_listeners(
    program: Program, results: Mapping[str, Result]
) -> tuple[list[Chunk], list[Reference]]:
    """The calls that are due, each once, and the references that name no state."""
    due: dict[str, Chunk] = {}
    missing: dict[Reference, None] = {}
    for reference, listeners, sources in subscriptions(program):
        changed = any(results.get(source.tag, {}).get("changes") for source in sources)
        if (not sources or (changed and not listeners)) and reference.module != "id":
            missing[reference] = None
        for listener in listeners if changed else ():
            call = _as_listener(listener.chunk)
            due.setdefault(call.tag, call)
    return list(due.values()), list(missing)


def _as_listener(chunk: Chunk) -> Chunk:
    arguments = {key: value for key, value in chunk.arguments.items() if key not in CUMULATIVE}
    return as_mod_watch(chunk, id=f"listener_{chunk.id}", arguments=arguments, requisites={})


def subscriptions(program: Program) -> Iterator[tuple[Reference, list[Node], list[Node]]]:
    """Each reference, with the states that listen and those that they listen to."""
    for node in program.sequence:
        for reference in node.chunk.requisites.get("listen", ()):
            yield reference, [node], program.graph.find(*reference)
        for reference in node.chunk.requisites.get("listen_in", ()):
            yield reference, program.graph.find(*reference), [node]

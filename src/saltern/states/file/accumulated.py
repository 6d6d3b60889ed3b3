"""Text that several states contribute to one file."""

from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from saltern.errors import StateError
from saltern.registry import Plan, ReadContext, state
from saltern.registry.chunk import StateInfo
from saltern.registry.types import Items


class Accumulator(Struct):
    chunks: list[Any] = []
    readers: list[str] = []  # the IDs of the file states that its `require_in` and `watch_in` name


def accumulators(ctx: ReadContext) -> dict[str, dict[str, Accumulator]]:
    """This run's accumulators, by file and then by name. Use as `ctx.shared(accumulators)`."""
    return {}


@state("file.accumulated")
def accumulated(ctx: ReadContext, name: str, filename: str, text: Items | None) -> Plan:
    """Collect text for the `file.managed` or `file.blockreplace` state that writes `filename`.

    A template finds it in `accumulator[name]`. Name that state in `require_in` or `watch_in`.

    Example:
        web-hosts:
          file.accumulated:
            - filename: /etc/hosts
            - text: 10.0.0.5 web01
            - require_in:
              - file: /etc/hosts
    """
    if text is None:
        raise StateError("No text supplied for accumulator")
    readers = _readers(ctx.state) if ctx.state else []
    if not readers:
        where = f" in {ctx.state.chunk.sls}:{ctx.state.chunk.id}" if ctx.state else ""
        raise StateError(f"Orphaned accumulator {name}{where}")
    store = ctx.shared(accumulators).setdefault(filename, {}).setdefault(name, Accumulator())
    store.readers += readers
    before = len(store.chunks)
    for chunk in text:
        if chunk not in store.chunks:
            store.chunks.append(chunk)
    if len(store.chunks) == before:
        return Plan()
    return Plan(comment=f"Accumulator {name} for file {filename} was charged by text")


def _readers(current: StateInfo) -> list[str]:
    requisites = current.chunk.requisites
    references = [*requisites.get("require_in", ()), *requisites.get("watch_in", ())]
    targets = [each.target for each in references if each.module in ("file", "id")]
    return [
        chunk.id
        for chunk in current.run.chunks
        if chunk.module == "file"
        and any(
            word == target or fnmatchcase(word, target)
            for word in (chunk.id, str(chunk.name))
            for target in targets
        )
    ]

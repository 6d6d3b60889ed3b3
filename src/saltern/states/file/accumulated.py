"""Text that several states contribute to one file."""

from typing import Any

from msgspec import Struct

from saltern.errors import StateError
from saltern.registry import Context, Plan, state


class Accumulator(Struct):
    chunks: list[Any] = []
    readers: list[str] = []  # what its `require_in` and `watch_in` name: state IDs or names


def accumulators(ctx: Context) -> dict[str, dict[str, Accumulator]]:
    """This run's accumulators, by file and then by name. Use as `ctx.shared(accumulators)`."""
    return {}


@state("file.accumulated")
def accumulated(ctx: Context, name: str, filename: str, text: Any) -> Plan:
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
    low = ctx.state.low if ctx.state else {}
    requisites = [*(low.get("require_in") or ()), *(low.get("watch_in") or ())]
    readers = [each["file"] for each in requisites if isinstance(each, dict) and "file" in each]
    if not readers:
        raise StateError(f"Orphaned accumulator {name} in {low.get('__sls__')}:{low.get('__id__')}")
    store = ctx.shared(accumulators).setdefault(filename, {}).setdefault(name, Accumulator())
    store.readers += readers
    before = len(store.chunks)
    for chunk in text if isinstance(text, list) else [text]:
        if chunk not in store.chunks:
            store.chunks.append(chunk)
    if len(store.chunks) == before:
        return Plan()
    return Plan(comment=f"Accumulator {name} for file {filename} was charged by text")

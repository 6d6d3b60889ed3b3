"""Salt 3008's order of execution.

Of the states whose requisites have all run, the one with the lowest `order` goes next. A state
takes the order of a state that directly needs it, if that is lower. Ties go by module, name and
function.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import Any

from saltern.engine.graph import Node

_LAST = 1_000_000
_NAMES_PER_ORDER = 10_000.0

# A dependent's order is ignored if one declared before it has a stronger requisite.
_STRENGTH = {
    "onfail": 0,
    "onfail_any": 1,
    "onfail_all": 2,
    "require": 3,
    "require_any": 4,
    "onchanges": 5,
    "onchanges_any": 6,
    "watch": 7,
    "watch_any": 8,
    "prereq": 9,
}


class Ordering:
    """Sorts nodes. Those on or behind a cycle are left out of `sequence`."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._default = _default_order(nodes)
        self._orders = {node.tag: self._declared(node.chunk.order) for node in nodes}
        self._final: set[str] = set()
        self.sequence = self._sort(nodes)

    def record(self) -> None:
        """Give each chunk the number that it was sorted by, as `show_low_sls` prints it."""
        for node in self.sequence:
            node.chunk.order = self._orders[node.tag]

    def _sort(self, nodes: Sequence[Node]) -> list[Node]:
        waiting = {node: len(node.needs) for node in nodes}
        ready = [self._entry(node) for node in nodes if not node.needs]
        heapify(ready)
        sequence = []
        while ready:
            node = heappop(ready)[-1]
            sequence.append(node)
            for dependent in node.dependents:
                waiting[dependent] -= 1
                if not waiting[dependent]:
                    heappush(ready, self._entry(dependent))
        return sequence

    def _entry(self, node: Node) -> tuple[float, float, str, str, bool, Node]:
        chunk = node.chunk
        own = lowest = self._final_order(node)
        strongest = 0
        for dependent, kinds in node.dependents.items():
            for kind in kinds:
                if _STRENGTH[kind] >= strongest:
                    strongest = _STRENGTH[kind]
                    lowest = min(lowest, self._orders[dependent.tag])
        label = f"{chunk.module}{chunk.name}{chunk.function}"
        return lowest, own, label, node.tag, node.is_prereq_check, node

    def _declared(self, order: Any) -> float:
        if isinstance(order, int | float):
            return order
        if order == "first":
            return 0
        return self._default + _LAST if order == "last" else self._default

    def _final_order(self, node: Node) -> float:
        """Once a state is ready, its place among `names` counts, and -1 means near the end."""
        if node.tag not in self._final:
            self._final.add(node.tag)
            if position := node.chunk.name_order:
                self._orders[node.tag] += position / _NAMES_PER_ORDER
            if self._orders[node.tag] < 0:
                self._orders[node.tag] += self._default + _LAST
        return self._orders[node.tag]


def _default_order(nodes: Sequence[Node]) -> int:
    """The order of a state that has none: beyond every number in use."""
    default = 1
    for node in nodes:
        order = node.chunk.order
        if isinstance(order, int) and order >= default:
            default = order + 100
    return default

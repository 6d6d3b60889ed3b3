"""Salt 3008's order of execution.

Of the states whose requisites have all run, the one with the lowest `order` goes next. A state
borrows the order of a state that directly needs it, if that is lower. Ties go by module, name and
function.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import Any

from saltern.engine.graph import Node

_LAST = 1_000_000
_NAMES_PER_ORDER = 10_000.0

# A dependent lends its order unless one declared before it is bound by a stronger requisite.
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
        self._orders = {node.tag: self._declared(node.low.get("order")) for node in nodes}
        self._settled: set[str] = set()
        self.sequence = self._sort(nodes)

    def record(self) -> None:
        """Give each chunk the number that it was sorted by, as `show_low_sls` prints it."""
        for node in self.sequence:
            node.low["order"] = self._orders[node.tag]
            node.low.pop("name_order", None)

    def _sort(self, nodes: Sequence[Node]) -> list[Node]:
        waiting = {node: len(node.needs) for node in nodes}
        ready = [self._entry(node) for node in nodes if not node.needs]
        heapify(ready)
        sequence = []
        while ready:
            node = heappop(ready)[-1]
            sequence.append(node)
            for dependent in node.feeds:
                waiting[dependent] -= 1
                if not waiting[dependent]:
                    heappush(ready, self._entry(dependent))
        return sequence

    def _entry(self, node: Node) -> tuple[float, float, str, str, bool, Node]:
        low = node.low
        own = lowest = self._settle(node)
        strongest = 0
        for dependent, kinds in node.feeds.items():
            for kind in kinds:
                if _STRENGTH[kind] >= strongest:
                    strongest = _STRENGTH[kind]
                    lowest = min(lowest, self._orders[dependent.tag])
        label = f"{low['state']}{low['name']}{low['fun']}"
        return lowest, own, label, node.tag, node.is_forecast, node

    def _declared(self, order: Any) -> float:
        if isinstance(order, int | float):
            return order
        if order == "first":
            return 0
        return self._default + _LAST if order == "last" else self._default

    def _settle(self, node: Node) -> float:
        """Once a state is ready, its place among `names` counts, and -1 means near the end."""
        if node.tag not in self._settled:
            self._settled.add(node.tag)
            if position := node.low.get("name_order"):
                self._orders[node.tag] += position / _NAMES_PER_ORDER
            if self._orders[node.tag] < 0:
                self._orders[node.tag] += self._default + _LAST
        return self._orders[node.tag]


def _default_order(nodes: Sequence[Node]) -> int:
    """The order of a state that has none: beyond every number in use."""
    default = 1
    for node in nodes:
        order = node.low.get("order")
        if isinstance(order, int) and order >= default:
            default = order + 100
    return default

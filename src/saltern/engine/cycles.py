"""Finding the cycles of a requisite graph, and telling the real ones from the implied."""

from collections.abc import Collection, Iterator

from saltern.engine.graph import Graph, Node
from saltern.engine.low import function_of
from saltern.engine.problems import Problems

_MAX_SHOWN = 40


def cut_implied_cycles(graph: Graph) -> None:
    """Drop the edges of a cycle that only an include implies.

    `sls: a` also means the files that `a` includes. Where two files include each other, that
    would make each wait for itself.
    """
    knots = find_knots(graph.nodes)
    knot_of = {node: number for number, knot in enumerate(knots) for node in knot}
    for edge in graph.implied:
        needed, node, _ = edge
        if node in knot_of and knot_of[node] == knot_of.get(needed):
            graph.cut(edge)


def report_cycles(graph: Graph, problems: Problems) -> None:
    nodes = graph.nodes
    position = {node: number for number, node in enumerate(nodes)}
    for knot in find_knots(nodes):
        cycle = shortest_cycle(min(knot, key=position.__getitem__), set(knot))
        steps = [
            f"  {_label(node)} {_relation(node, needed)}"
            for node, needed in zip(cycle, [*cycle[1:], cycle[0]], strict=True)
        ]
        if len(steps) > _MAX_SHOWN:
            steps[_MAX_SHOWN - 1 : -1] = [f"  ... {len(steps) - _MAX_SHOWN} more ..."]
        low = cycle[0].low
        text = "\n".join(["is part of a cycle of requisites:", *steps, f"  {_label(cycle[0])}"])
        problems.add(low, low["__id__"], text, cycle[1 % len(cycle)].low["__id__"])


def find_knots(nodes: Collection[Node]) -> list[list[Node]]:
    """The groups in which every node waits for every other (Kosaraju's algorithm)."""
    knots = []
    assigned: set[Node] = set()
    for root in reversed(list(_postorder(nodes))):
        if root in assigned:
            continue
        knot = [root]
        assigned.add(root)
        for node in knot:
            fresh = [needed for needed in node.needs if needed not in assigned]
            assigned.update(fresh)
            knot += fresh
        if len(knot) > 1 or root in root.needs:
            knots.append(knot)
    return knots[::-1]


def _postorder(nodes: Collection[Node]) -> Iterator[Node]:
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(nodes))]
    while stack:
        node, onward = stack[-1]
        following = next((each for each in onward if each not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(following.feeds)))
        else:
            stack.pop()
            if node is not None:
                yield node


def shortest_cycle(start: Node, knot: Collection[Node]) -> list[Node]:
    """A path from `start` on which each node needs the next, and the last needs `start`."""
    came_from: dict[Node, Node] = {}
    queue = [start]
    for node in queue:
        for needed in node.needs:
            if needed in knot and needed not in came_from:
                came_from[needed] = node
                queue.append(needed)
    path = [came_from[start]]
    while path[-1] is not start:
        path.append(came_from[path[-1]])
    return path[::-1]


def _label(node: Node) -> str:
    low = node.low
    where = f" in {low['__sls__']}" if low.get("__sls__") else ""
    return f"{low['__id__']} ({function_of(low)}{where})"


def _relation(node: Node, needed: Node) -> str:
    kind = node.needs[needed][0]
    if kind not in node.low:
        return "is a prereq target of"
    return f"has '{kind}' on"

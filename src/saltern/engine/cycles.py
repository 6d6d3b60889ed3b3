"""Finding the cycles of a requisite graph, and removing those that the user did not write."""

from collections.abc import Collection, Iterator

from saltern.engine.graph import Graph, Node
from saltern.engine.problems import Problems

_MAX_SHOWN = 40


def cut_prereq_cycles(graph: Graph) -> None:
    """Let a state depend on one that has a `prereq` on it.

    A prereq check inherits the requisites of its state. But it cannot wait for a state that
    itself waits for the check. The real run still waits for both.
    """
    for group in find_cyclic_groups(graph.nodes):
        states = {node for node in group if not node.is_prereq_check}
        for check in (node for node in group if node.is_prereq_check):
            for kind, needed in list(check.requisites()):
                if needed in states:
                    graph.cut((needed, check, kind))


def cut_implied_cycles(graph: Graph) -> None:
    """Drop the edges of a cycle that only an include implies.

    `sls: a` also means the files that `a` includes. Where two files include each other, that
    would make each wait for itself.
    """
    groups = find_cyclic_groups(graph.nodes)
    group_of = {node: number for number, group in enumerate(groups) for node in group}
    for edge in list(graph.implied):
        needed, node, _ = edge
        if node in group_of and group_of[node] == group_of.get(needed):
            graph.cut(edge)


def report_cycles(graph: Graph, problems: Problems) -> None:
    nodes = graph.nodes
    position = {node: number for number, node in enumerate(nodes)}
    for group in find_cyclic_groups(nodes):
        cycle = shortest_cycle(min(group, key=position.__getitem__), set(group))
        steps = [
            f"  {_label(node)} {_relation(node, needed)}"
            for node, needed in zip(cycle, [*cycle[1:], cycle[0]], strict=True)
        ]
        if len(steps) > _MAX_SHOWN:
            steps[_MAX_SHOWN - 1 : -1] = [f"  ... {len(steps) - _MAX_SHOWN} more ..."]
        text = "\n".join(["is part of a cycle of requisites:", *steps, f"  {_label(cycle[0])}"])
        problems.add_for(cycle[0].chunk, text, cycle[1 % len(cycle)].chunk.id)


def find_cyclic_groups(nodes: Collection[Node]) -> list[list[Node]]:
    """The groups in which every node waits for every other (Kosaraju's algorithm)."""
    groups = []
    assigned: set[Node] = set()
    for root in reversed(list(_postorder(nodes))):
        if root in assigned:
            continue
        group = [root]
        assigned.add(root)
        for node in group:
            fresh = [needed for needed in node.needs if needed not in assigned]
            assigned.update(fresh)
            group += fresh
        if len(group) > 1 or root in root.needs:
            groups.append(group)
    return groups[::-1]


def _postorder(nodes: Collection[Node]) -> Iterator[Node]:
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(nodes))]
    while stack:
        node, onward = stack[-1]
        following = next((each for each in onward if each not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(following.dependents)))
        else:
            stack.pop()
            if node is not None:
                yield node


def shortest_cycle(start: Node, group: Collection[Node]) -> list[Node]:
    """A path from `start` on which each node needs the next, and the last needs `start`."""
    came_from: dict[Node, Node] = {}
    queue = [start]
    for node in queue:
        for needed in node.needs:
            if needed in group and needed not in came_from:
                came_from[needed] = node
                queue.append(needed)
    path = [came_from[start]]
    while path[-1] is not start:
        path.append(came_from[path[-1]])
    return path[::-1]


def _label(node: Node) -> str:
    chunk = node.chunk
    where = f" in {chunk.sls}" if chunk.sls else ""
    return f"{chunk.id} ({chunk.full_name}{where})"


def _relation(node: Node, needed: Node) -> str:
    kind = node.needs[needed][0]
    if kind not in node.chunk.requisites:
        return "is a prereq target of"
    return f"has '{kind}' on"

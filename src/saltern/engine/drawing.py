"""A program's requisite graph as text for Mermaid or Graphviz."""

from collections.abc import Iterator

from saltern.engine.compiler import Program
from saltern.engine.graph import Node


def as_dot(program: Program) -> str:
    names = _names(program)
    lines = ["digraph states {", "  node [shape=box];"]
    for node, name in names.items():
        label = "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"') for line in _label(node))
        lines.append(f'  {name} [label="{label}"];')
    lines += (f'  {names[a]} -> {names[b]} [label="{kind}"];' for a, b, kind in _arrows(program))
    return "\n".join([*lines, "}"])


def as_mermaid(program: Program) -> str:
    names = _names(program)
    escapes = {ord(character): f"#{ord(character)};" for character in '"#&<>`'}
    lines = ["flowchart TD"]
    for node, name in names.items():
        label = "<br>".join(line.translate(escapes) for line in _label(node))
        lines.append(f'  {name}["{label}"]')
    lines += (f"  {names[a]} -->|{kind}| {names[b]}" for a, b, kind in _arrows(program))
    return "\n".join(lines)


def _states(program: Program) -> list[Node]:
    return [node for node in program.sequence if not node.is_prereq_check]


def _names(program: Program) -> dict[Node, str]:
    return {node: f"s{number}" for number, node in enumerate(_states(program))}


def _label(node: Node) -> list[str]:
    chunk = node.chunk
    lines = dict.fromkeys((chunk.id, chunk.full_name, str(chunk.name)))
    return [" ".join(line.split()) for line in lines]


def _arrows(program: Program) -> Iterator[tuple[Node, Node, str]]:
    """Each arrow points from what happens first to what follows."""
    graph = program.graph
    for node in _states(program):
        check = graph.prereq_checks.get(node)
        for kind, needed in node.requisites():
            if not needed.is_prereq_check:
                yield needed, node, "prereq" if check in needed.needs else kind
        for module, target in node.chunk.requisites.get("listen", ()):
            yield from ((source, node, "listen") for source in graph.find(module, target))
        for module, target in node.chunk.requisites.get("listen_in", ()):
            yield from ((node, listener, "listen") for listener in graph.find(module, target))

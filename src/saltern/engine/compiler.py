"""From loaded high data to states in their order of execution."""

from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.engine import extending
from saltern.engine.chunks import flatten
from saltern.engine.declarations import check_functions
from saltern.engine.graph import Graph, Node
from saltern.engine.loading import Loader
from saltern.engine.ordering import Ordering
from saltern.engine.problems import Problems
from saltern.registry import Context
from saltern.registry.chunk import Chunk

# Salt gives these a `mod_watch`. Their compiled form keeps `watch` whether or not this host can
# load the module, so that it does not depend on where a tree is compiled.
_WATCHERS = frozenset({"at", "cmd", "event", "module", "mount", "pkg", "service", "test"})


class Program(Struct, frozen=True):
    graph: Graph
    sequence: list[Node]

    @classmethod
    def of_one(cls, chunk: Chunk) -> "Program":
        graph = Graph([chunk])
        return cls(graph, graph.states)

    @property
    def chunks(self) -> list[Chunk]:
        """As in Salt, the target of a `prereq` appears twice: first for its dry run."""
        return [node.chunk for node in self.sequence]

    def needed_for(self, wanted: Iterable[Node]) -> "Program":
        """The part that these states need, themselves included."""
        reached = list(wanted)
        seen = set(reached)
        for node in reached:
            fresh = [needed for needed in node.needs if needed not in seen]
            seen.update(fresh)
            reached += fresh
        return Program(self.graph, [node for node in self.sequence if node in seen])


def compile_program(loader: Loader, as_written: bool = False) -> Program:
    """Compile what was loaded, adding any faults to the loader's problems.

    `as_written` leaves `extend`, `exclude`, `use` and the `_in` forms unapplied, which is how
    Salt's `show_low_sls` shows a tree.
    """
    ctx, high, problems = loader.ctx, loader.high, loader.problems
    disabled = as_list(ctx.opts.get("disabled_requisites") or [])
    if not as_written:
        extending.apply_extends(high, problems)
    check_functions(high, problems)
    if not as_written:
        excluded = extending.excluded_ids(high)
        links = extending.find_links(high, disabled)
        extending.apply_uses(high, links)
        extending.apply_reversed(high, excluded, links, problems)
        high = {state_id: body for state_id, body in high.items() if state_id not in excluded}
    chunks = flatten(high, cache(lambda module: _can_watch(ctx, module)))
    graph = Graph(chunks, {sls: origin.includes for (_, sls), origin in loader.origins.items()})
    graph.link(problems, disabled)
    return Program(graph, order_graph(graph, problems))


def order_graph(graph: Graph, problems: Problems) -> list[Node]:
    nodes = graph.nodes
    ordering = Ordering(nodes)
    if len(ordering.sequence) < len(nodes):
        from saltern.engine import cycles

        cycles.cut_prereq_cycles(graph)
        cycles.cut_implied_cycles(graph)
        cycles.report_cycles(graph, problems)
        ordering = Ordering(nodes)
    ordering.record()
    return ordering.sequence


def _can_watch(ctx: Context, module: str) -> bool:
    return module in _WATCHERS or ctx.find(f"{module}.mod_watch", "states") is not None

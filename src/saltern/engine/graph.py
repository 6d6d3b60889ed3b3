"""The requisite graph: which states each state waits for, and why."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from saltern.engine.low import REQUISITES, is_glob
from saltern.engine.problems import Problems
from saltern.registry.chunk import Chunk


class Node:
    """A state, or its prereq check: the dry run that tells whether it would change."""

    __slots__ = ("chunk", "dependents", "is_prereq_check", "needs", "tag")

    def __init__(self, chunk: Chunk, is_prereq_check: bool = False) -> None:
        self.chunk, self.tag, self.is_prereq_check = chunk, chunk.tag, is_prereq_check
        # Each neighbour, with the requisites that join the two.
        self.needs: dict[Node, list[str]] = {}
        self.dependents: dict[Node, list[str]] = {}

    def requisites(self) -> Iterator[tuple[str, "Node"]]:
        return ((kind, needed) for needed, kinds in self.needs.items() for kind in kinds)

    def required(self) -> list[Chunk]:
        """The states that this one depends on by any requisite but `onfail`."""
        if not self.needs:
            return []
        return list(
            {needed.chunk: None for kind, needed in self.requisites() if "onfail" not in kind}
        )


Edge = tuple[Node, Node, str]  # what is needed, what needs it, and the requisite


class Graph:
    def __init__(
        self, chunks: Iterable[Chunk], includes: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """`includes` lists, for each SLS of the run, those that it includes."""
        self.states = list({node.tag: node for node in map(Node, chunks)}.values())
        self.prereq_checks: dict[Node, Node] = {}
        # Edges that an `sls:` requisite only implies, through an include. A cycle removes them.
        self.implied: set[Edge] = set()
        self._includes = includes or {}
        self._globs: dict[tuple[str, str], list[Node]] = {}

    @property
    def nodes(self) -> list[Node]:
        return [*self.states, *self.prereq_checks.values()]

    def link(self, problems: Problems, disabled: Collection[str] = ()) -> None:
        """Add an edge for every requisite."""
        kinds = [kind for kind in REQUISITES if kind not in disabled]
        for node in self.states:
            for kind in kinds if node.chunk.requisites else ():
                for module, target in node.chunk.requisites.get(kind, ()):
                    self._link(node, kind, module, target, problems)

    def find(self, module: str, target: str) -> list[Node]:
        """The states that a reference names. `module` may also be "id" or "sls"."""
        index = self._by_sls if module == "sls" else self._by_name.get(module, {})
        if not is_glob(target):
            return index.get(target, [])
        if (module, target) not in self._globs:
            names = (name for name in index if name == target or fnmatchcase(name, target))
            found = dict.fromkeys(node for name in names for node in index[name])
            self._globs[module, target] = list(found)
        return self._globs[module, target]

    def cut(self, edge: Edge) -> None:
        needed, node, kind = edge
        self.implied.discard(edge)
        node.needs[needed].remove(kind)
        if not node.needs[needed]:
            del node.needs[needed], needed.dependents[node]

    @cached_property
    def _by_name(self) -> dict[str, dict[str, list[Node]]]:
        index: dict[str, dict[str, list[Node]]] = {}
        for node in self.states:
            chunk = node.chunk
            for module in (chunk.module, "id"):
                names = index.setdefault(module, {})
                names.setdefault(chunk.id, []).append(node)
                if (name := str(chunk.name)) != chunk.id:
                    names.setdefault(name, []).append(node)
        return index

    @cached_property
    def _by_sls(self) -> dict[str, list[Node]]:
        index: dict[str, list[Node]] = {}
        for node in self.states:
            for sls in (node.chunk.sls, *node.chunk.included_from):
                if sls:
                    index.setdefault(sls, []).append(node)
        return index

    def _link(self, node: Node, kind: str, module: str, target: str, problems: Problems) -> None:
        found = self.find(module, target)
        if not found and module == "sls" and (target in self._includes or is_glob(target)):
            found = self._included_by(target)
        elif not found:
            text = f"has '{module}: {target}' under '{kind}', but no such state is in this run."
            text += self._hint(module, target, problems)
            problems.add_for(node.chunk, text, kind, target, missing=(module, target))
        for needed in found:
            implied = module == "sls" and not fnmatchcase(needed.chunk.sls or "", target)
            if needed is node and len(found) > 1:
                continue  # a reference that fits several states means the others
            if kind == "prereq":
                self._join_prereq(node, needed, implied)
            else:
                self._join(needed, node, kind, implied)

    def _included_by(self, sls: str) -> list[Node]:
        """An SLS with no states of its own stands for what it includes, if anything."""
        reached, seen = [sls], {sls}
        for each in reached:
            fresh = [name for name in self._includes.get(each, ()) if name not in seen]
            seen.update(fresh)
            reached += fresh
        return [node for each in reached for node in self._by_sls.get(each, ())]

    def _hint(self, module: str, target: str, problems: Problems) -> str:
        if module == "sls":
            return problems.suggest(target, self._includes) or " Is an include missing?"
        if others := self.find("id", target):
            return f" Did you mean '{others[0].chunk.module}: {target}'?"
        return problems.suggest(target, self._by_name.get(module, ()))

    def _join(self, needed: Node, node: Node, kind: str, implied: bool) -> None:
        """Add one of a state's own requisites, which holds for its prereq check too."""
        if node in self.prereq_checks:
            self._add_edge(needed, self.prereq_checks[node], kind, implied)
        self._add_edge(needed, node, kind, implied)

    def _join_prereq(self, node: Node, target: Node, implied: bool) -> None:
        """First comes the target's dry run, then `node`, and then the target."""
        node.chunk.has_prereq = target.chunk.is_prereq_target = True
        if target not in self.prereq_checks:
            check = self.prereq_checks[target] = Node(target.chunk, is_prereq_check=True)
            for kind, needed in target.requisites():
                self._add_edge(needed, check, kind, (needed, target, kind) in self.implied)
        self._join(self.prereq_checks[target], node, "prereq", implied)
        self._add_edge(node, target, "require", implied)

    def _add_edge(self, needed: Node, node: Node, kind: str, implied: bool) -> None:
        kinds = node.needs.get(needed)
        if kinds is None:
            kinds = node.needs[needed] = needed.dependents[node] = []
        if kind not in kinds:
            kinds.append(kind)
            if implied:
                self.implied.add((needed, node, kind))
        elif not implied:
            self.implied.discard((needed, node, kind))

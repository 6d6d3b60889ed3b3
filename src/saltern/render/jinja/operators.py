"""Compiling the operators that can build text to filters, so that a render can follow them."""

import operator
from collections.abc import Callable
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

FILTERS: dict[str, Callable[..., Any]] = {
    "_add": operator.add,
    "_modulo": operator.mod,
    "_slice": lambda value, *bounds: value[slice(*bounds)],
    "_concatenate": lambda *values: "".join(map(str, values)),
    "_each": lambda value: value,
}
_NAMES = {nodes.Add: "_add", nodes.Mod: "_modulo"}


class AsFilters(NodeTransformer):
    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, nodes.Add | nodes.Mod):
            return _filter(_NAMES[type(node)], node.left, node.right)
        if isinstance(node, nodes.Concat):
            return _filter("_concatenate", *node.nodes)
        if isinstance(node, nodes.Getitem) and isinstance(part := node.arg, nodes.Slice):
            bounds = (each or nodes.Const(None) for each in (part.start, part.stop, part.step))
            return _filter("_slice", node.node, *bounds)
        if isinstance(node, nodes.For):
            node.iter = _filter("_each", node.iter)
        if isinstance(node, nodes.FilterBlock | nodes.CallBlock):
            # Jinja writes their text without `finalize`, so capture it and print it.
            captured = nodes.AssignBlock(nodes.Name("_block_text", "store"), None, [node])
            printed = nodes.Output([nodes.Name("_block_text", "load")])
            return [captured.set_lineno(node.lineno), printed.set_lineno(node.lineno)]
        return node


def _filter(name: str, value: nodes.Node, *args: nodes.Expr) -> nodes.Expr:
    made = nodes.Filter(value, name, list(args), [], None, None)
    made.set_lineno(value.lineno)
    return made

"""Deciding from the tests' source whether the call that is under way has its result asserted.

The result is followed through names, containers and helper functions, and up the stack for as
long as it is returned. It is asserted once it is in the condition of an `assert`, or if the call
stands in a `with pytest.raises`. A value that a fixture returns is not followed.
"""

import ast
import inspect
import threading
from functools import cache
from itertools import islice
from pathlib import Path

TESTS = Path(__file__).parents[2]
# Their own assertions only check that there was an answer.
_DRIVERS = {TESTS / "support" / name for name in ("site.py", "throwaway.py", "api.py")}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_PARSING = threading.Lock()  # Python 3.11 cannot build syntax trees in two threads at once


def is_asserted(frame, roots=(TESTS,)):
    """`frame` is any frame of the call. Only code below the folders `roots` is read."""
    while frame := frame.f_back:
        path = Path(frame.f_code.co_filename)
        is_read = any(map(path.is_relative_to, roots)) and path.is_file()
        if not is_read or path.parent.name in ("census", "probes"):
            continue
        if frame.f_code.co_name in _COMPREHENSIONS:  # the frame above stands at the whole of it
            continue
        flow = _follow_call(path, frame)
        if flow.asserted and path not in _DRIVERS:
            return True
        if not flow.returned:
            break
    return False


def _follow_call(path, frame):
    position = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    call = _node_at(path, position)
    scope = next((node for node in _ancestors(call) if isinstance(node, _FUNCTIONS)), _parse(path))
    return Flow(scope, frame.f_globals | frame.f_locals, source=call)


class Flow:
    """Where a value goes in one function. It is that of the node `source`, or is in `names`."""

    def __init__(self, scope, namespace, source=None, names=(), callers=()):
        self._namespace, self._source, self._names = namespace, source, set(names)
        self._callers = (*callers, scope)
        self._around = list(_ancestors(source)) if source else [scope]
        self.asserted = isinstance(source, ast.Assert) or any(map(_expects_error, self._around))
        self.returned = False
        if isinstance(scope, ast.Lambda):
            self.returned = self._holds(scope.body)
        else:
            for statement in scope.body:
                self._visit(statement)

    def _visit(self, node):
        for each in _own_expressions(node):
            self._visit_expression(each)
        match node:
            case ast.Assert(test=test):
                self.asserted |= self._holds(test)
            case ast.Return(value=value) if value:
                self.returned |= self._holds(value)
            case ast.Assign(targets=targets, value=value):
                self._assign(node, targets, value)
            case ast.AugAssign(target=target, value=value) | ast.For(target=target, iter=value):
                self._bind(target, value)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, (ast.expr, *_FUNCTIONS)):
                self._visit(child)

    def _visit_expression(self, node):
        match node:
            case ast.NamedExpr(target=target, value=value):
                self._bind(target, value)
            case ast.Call(func=ast.Attribute(value=holder, attr="append" | "add" | "update")):
                self._bind(holder, node)
            case ast.Call(func=ast.Name(id=name)) if self._holds(node):
                self.asserted |= self._helper_asserts(self._namespace.get(name), node)

    def _assign(self, statement, targets, value):
        if self._holds(value):
            for target in targets:
                self._bind(target, value)
        elif statement.parent in self._around and not isinstance(statement.parent, ast.If):
            self._names -= {target.id for target in targets if isinstance(target, ast.Name)}

    def _bind(self, target, value):
        if self._holds(value):
            while isinstance(target, (ast.Subscript, ast.Attribute)):
                target = target.value
            self._names |= {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}

    def _holds(self, expression):
        return any(
            node is self._source or (isinstance(node, ast.Name) and node.id in self._names)
            for node in ast.walk(expression)
        )

    def _helper_asserts(self, helper, call):
        scope = _definition(helper) if inspect.isfunction(helper) else None
        if scope is None or scope in self._callers:
            return False
        parameters = [each.arg for each in (*scope.args.posonlyargs, *scope.args.args)]
        given = dict(zip(parameters, call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords}
        names = [name for name, value in given.items() if self._holds(value)]
        return Flow(scope, helper.__globals__, names=names, callers=self._callers).asserted


def _own_expressions(statement):
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.expr):
            yield from ast.walk(child)


def _expects_error(node):
    return isinstance(node, ast.With) and any(
        ast.unparse(item.context_expr).startswith("pytest.raises(") for item in node.items
    )


def _ancestors(node):
    """Up to and including the function that it is in."""
    while node := getattr(node, "parent", None):
        yield node
        if isinstance(node, _FUNCTIONS):
            return


@cache
def _parse(path):
    with _PARSING:
        tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        for child in ast.iter_child_nodes(node):
            child.parent = node
    return tree


@cache
def _node_at(path, position):
    """The innermost node that covers the source of an instruction."""
    line, end_line, column, end_column = position
    covering = [
        node
        for node in ast.walk(_parse(path))
        if isinstance(node, (ast.expr, ast.stmt))
        and (node.lineno, node.col_offset) <= (line, column)
        and (node.end_lineno, node.end_col_offset) >= (end_line, end_column)
    ]
    return covering[-1]


@cache
def _definition(function):
    path = Path(function.__code__.co_filename)
    if not path.is_file() or not (path.is_relative_to(TESTS) or path.name.startswith("test_")):
        return None
    for node in ast.walk(_parse(path)):
        if isinstance(node, ast.FunctionDef) and node.name == function.__name__:
            first = min(each.lineno for each in (node, *node.decorator_list))
            if first == function.__code__.co_firstlineno:
                return node
    return None

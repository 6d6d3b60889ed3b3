"""Reading a site's Python for the `salt.*` names that Saltern does not serve."""

import ast
import re
from collections.abc import Iterator
from importlib import import_module

from msgspec import Struct

from saltern.compat import served
from saltern.registry import Context
from saltern.registry.functions import built_in_names
from saltern.registry.salt_names import module_in_file

_USERS_FOLDER = re.compile(r"_\w+/.*\.py")
_LIBRARY = re.compile(r"salt\.(modules|states)\.(\w+)\.(\w+)")
_ATTRIBUTE = re.compile(r"salt\.\w+\.[\w.]+")  # in `salt.encode`, it is a password's salt
_CAUGHT = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}


class Unserved(Struct, frozen=True):
    name: str
    path: str
    line: int
    stops_loading: bool  # or else only a call that reaches it fails


def unserved_names(ctx: Context, saltenv: str) -> Iterator[Unserved]:
    """Those in an environment's `_modules` and its like. Guarded uses are left out."""
    served.install()
    for path in ctx.files.walk("", saltenv).files:
        if not _USERS_FOLDER.fullmatch(path):
            continue
        try:
            tree = ast.parse(ctx.files.read(path, saltenv))
        except (SyntaxError, ValueError):  # loading it says why
            continue
        seen = set()
        for name, line, at_load in _uses(tree, at_load=True):
            if (missing := _first_missing(name)) and missing not in seen:
                seen.add(missing)
                yield Unserved(missing, path, line, at_load)


def _uses(node: ast.AST, at_load: bool) -> Iterator[tuple[str, int, bool]]:
    if isinstance(node, ast.Import):
        yield from ((alias.name, node.lineno, at_load) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        for alias in node.names:
            yield f"{node.module}.{alias.name}".removesuffix(".*"), node.lineno, at_load
    elif isinstance(node, ast.Attribute) and _ATTRIBUTE.fullmatch(ast.unparse(node)):
        yield ast.unparse(node), node.lineno, False
    elif not (isinstance(node, ast.Try) and any(map(_catches_absence, node.handlers))):
        is_deferred = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.If)
        for child in ast.iter_child_nodes(node):
            yield from _uses(child, at_load and not is_deferred)


def _catches_absence(handler: ast.ExceptHandler) -> bool:
    return not handler.type or bool(_CAUGHT & set(re.findall(r"\w+", ast.unparse(handler.type))))


def _first_missing(name: str) -> str | None:
    first, *parts = name.split(".")
    if first != "salt":
        return None
    found = import_module(first)
    for count, part in enumerate(parts, 1):
        path = ".".join([first, *parts[:count]])
        if function := _LIBRARY.fullmatch(path):  # fetching it would need a minion to bind it to
            return None if _is_built_in(*function.groups()) else path
        if not isinstance(found, type(ast)) or not found.__name__.startswith("salt"):
            return None
        try:
            found = getattr(found, part)
        except AttributeError:
            return path
        except ImportError:  # it is served, but needs a library that is not installed
            return None
    return None


def _is_built_in(kind: str, file: str, function: str) -> bool:
    module = module_in_file(kind, file)
    names = built_in_names("states" if kind == "states" else "modules", module)
    return function.endswith("_quiet") or f"{module}.{function.removesuffix('_')}" in names

"""What the installed Salt offers, read from its source: a minion may load what this host cannot."""

import ast
import re
from functools import cache
from pathlib import Path

_VIRTUAL_NAME = re.compile(r"""^__virtualname__ = ["'](\w+)["']""", re.MULTILINE)
# Salt 3008 ships these states, but the functions that they call are in an extension.
_NEEDS = dict.fromkeys(("apache_conf", "apache_module", "apache_site"), "apache.a2enmod")


class SaltLibrary:
    def __init__(self, folders: dict[str, list[str]]) -> None:
        self._files: dict[tuple[str, str], list[Path]] = {}
        for kind, names in folders.items():
            for path in (path for name in names for path in Path(name).glob("*.py")):
                virtual = _VIRTUAL_NAME.findall(path.read_text("utf-8", "replace"))
                for module in {path.stem, *virtual}:
                    self._files.setdefault((kind, module), []).append(path)

    def has(self, kind: str, function: str) -> bool:
        return bool(self._definitions(kind, function))

    def reads(self, state_function: str, argument: str) -> bool:
        """Whether it names the argument as a parameter, or takes it out of its `kwargs`."""
        key = re.escape(argument)
        taken = re.compile(rf"kwargs(\[|\.get\(|\.pop\()'{key}'|'{key}' in kwargs")
        return any(
            argument in (each.arg for each in (*node.args.args, *node.args.kwonlyargs))
            or taken.search(ast.unparse(node))
            for node in self._definitions("states", state_function)
        )

    def _definitions(self, kind: str, function: str) -> list[ast.FunctionDef]:
        module, _, name = function.partition(".")
        if module in _NEEDS and not self.has("modules", _NEEDS[module]):
            return []
        found = (_functions_in(path).get(name) for path in self._files.get((kind, module), []))
        return [node for node in found if node]


@cache
def _functions_in(path: Path) -> dict[str, ast.FunctionDef]:
    try:
        body = ast.parse(path.read_bytes()).body
    except SyntaxError:
        return {}
    functions = {node.name.rstrip("_"): node for node in body if isinstance(node, ast.FunctionDef)}
    for node in body:  # such as `wait = alias_function(watch, "wait")`
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            names = (each.id for each in ast.walk(node.value) if isinstance(each, ast.Name))
            if original := next((name for name in names if name in functions), None):
                functions.setdefault(node.targets[0].id, functions[original])
    return functions

"""The `pyobjects` renderer: Python in which `Pkg.installed("nginx")` declares a state."""

import posixpath
import re
from types import SimpleNamespace
from typing import Any

from saltern.dialect.text import decode_text
from saltern.errors import RenderError, SourceError
from saltern.registry.functions import built_in_modules
from saltern.render.pyobjects.maps import map_class
from saltern.render.pyobjects.states import Declarations, Extended, StateModule
from saltern.render.python import locate, namespace
from saltern.render.source import Source

_IMPORT = re.compile(
    r"\s*(?:from\s+salt://(?P<of>\S+)\s+import\s+(?P<names>[^#]+)|import\s+salt://(?P<whole>\S+))"
    r"\s*(?:#.*)?"
)


def render_pyobjects(text: str, source: Source) -> dict[Any, Any]:
    declared = Declarations()
    _Program(source, declared).run(text, (source.file,))
    return declared.high()


class _Program:
    def __init__(self, source: Source, declared: Declarations) -> None:
        self._source, self._declared = source, declared
        self._texts: dict[str, str] = {}
        self._globals = _globals(source, declared)

    def run(self, text: str, chain: tuple[str, ...]) -> dict[str, Any]:
        """Run the last file of a chain of imports, and give its names."""
        file, names, lines = chain[-1], dict(self._globals), text.split("\n")
        self._texts[file] = text
        for at, line in enumerate(lines):
            if found := _IMPORT.fullmatch(line):
                try:
                    names |= self._import(found, chain)
                except ImportError as error:
                    raise RenderError(str(error), file, at + 1, text) from None
                lines[at] = ""
        self._declared.is_open = len(chain) == 1  # an import brings no states with it
        try:
            exec(compile("\n".join(lines), file, "exec", dont_inherit=True), names)
        except SourceError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's code may raise anything
            raise locate(error, self._texts, file) from None
        return names

    def _import(self, statement: re.Match[str], chain: tuple[str, ...]) -> dict[str, Any]:
        files, saltenv = self._source.files, self._source.saltenv
        path = statement["of"] or statement["whole"]
        if path in chain:
            raise ImportError(f"salt://{path} imports itself")
        if not files.find(path, saltenv):
            raise ImportError(f"there is no salt://{path} in the environment '{saltenv}'")
        found = self.run(decode_text(files.read(path, saltenv), path), (*chain, path))
        if statement["whole"]:
            return {posixpath.splitext(posixpath.basename(path))[0]: SimpleNamespace(**found)}
        wanted = {
            words[-1]: words[0] for w in statement["names"].split(",") if (words := w.split())
        }
        if missing := [name for name in wanted.values() if name not in found]:
            raise ImportError(f"salt://{path} has no '{missing[0]}'")
        return {alias: found[name] for alias, name in wanted.items()}


def _globals(source: Source, declared: Declarations) -> dict[str, Any]:
    names = namespace(source)
    salt, own = names["__salt__"], source.ctx.extensions.names("states")
    modules = {*built_in_modules("states"), *(name.partition(".")[0] for name in own)}
    for module in modules:
        names["".join(map(str.capitalize, module.split("_")))] = StateModule(module, declared)
    for name in ("pillar", "grains", "mine", "config"):
        names[name] = lambda *args, _name=f"{name}.get", **kwargs: salt[_name](*args, **kwargs)
    names |= {"include": declared.include, "extend": Extended, "Map": map_class(source.ctx)}
    return names | source.variables

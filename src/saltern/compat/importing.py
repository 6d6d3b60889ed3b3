"""Importing users' files as modules that belong to one runtime.

They are named `saltern_siteN.KIND.NAME`, and are in `sys.modules` only while users' code runs.
So packages, relative imports and `sys.modules[__name__]` work as usual, and nothing of one minion
stays behind for the next.
"""

import builtins
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module, machinery
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "saltern_site"
_COMPILED = machinery.EXTENSION_SUFFIXES
_serials = itertools.count(1)


class Importer:
    def __init__(
        self, sources: Callable[[str], dict[str, str]], dunders: Callable[[str], dict[str, Any]]
    ) -> None:
        self.root = f"{_PREFIX}{next(_serials)}"
        self.sources, self.dunders = sources, dunders
        package = ModuleType(self.root)
        vars(package).update(__path__=[], importer=self)
        self._modules: dict[str, ModuleType | None] = {self.root: package}
        self._depth = 0
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put this runtime's modules in `sys.modules` for a while. It nests."""
        self._depth += 1
        if self._depth == 1:
            sys.modules.update({name: each for name, each in self._modules.items() if each})
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._modules = {name: sys.modules.pop(name, None) for name in self._modules}

    def share(self, dunders: dict[str, Any]) -> None:
        """Give the root package the globals, for it passes as every built-in function's module.

        Modules reach `__context__` through `sys.modules[__salt__["test.ping"].__module__]`.
        """
        vars(self._modules[self.root]).update(dunders)

    def load(self, kind: str, name: str) -> ModuleType:
        with self.active():
            return import_module(f"{self.root}.{kind}.{name}")

    def modules(self, kind: str) -> list[ModuleType]:
        """The modules of a kind that are loaded."""
        names = (name for name in self._modules if name.startswith(f"{self.root}.{kind}."))
        return [each for name in names if (each := sys.modules.get(name, self._modules[name]))]

    def builtins_for(self, kind: str) -> dict[str, Any]:
        """Python's built-ins, with an `import` that also finds `_utils` and a module's siblings.

        Salt puts their folders at the end of `sys.path`, which all minions in a process share.
        """

        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            with self.active():
                try:
                    return builtins.__import__(name, globals, locals, fromlist, level)
                except ModuleNotFoundError as error:
                    homes = [each for each in ("utils", kind) if top in self.sources(each)]
                    if level or error.name != top or not homes:
                        raise
                module = builtins.__import__(f"{self.root}.{homes[0]}.{name}", fromlist=fromlist)
                return module if fromlist else self.load(homes[0], top)

        return vars(builtins) | {"__import__": import_}

    def find_spec(self, name: str, path: Sequence[str]) -> machinery.ModuleSpec | None:
        self._modules.setdefault(name, None)
        _, kind, *parts = name.split(".")
        if not parts:
            return machinery.ModuleSpec(name, None, is_package=True)
        if len(parts) == 1:
            source = self.sources(kind).get(parts[0])
            path = [os.path.dirname(source)] if source else []
        loaders = (_SourceLoader, [".py"]), (machinery.ExtensionFileLoader, _COMPILED)
        # New finders, because Python's own remember a folder's listing from before a sync.
        specs = (machinery.FileFinder(folder, *loaders).find_spec(name) for folder in path)
        return next(filter(None, specs), None)


def _importer_of(name: str) -> Importer | None:
    root = name.partition(".")[0]
    return getattr(sys.modules.get(root), "importer", None) if root.startswith(_PREFIX) else None


class _SourceLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # No bytecode file: it would pass for fresh after an edit within the same second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        if importer := _importer_of(self.name):
            vars(module).update(importer.dunders(self.name.split(".")[1]))
        super().exec_module(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        importer = _importer_of(name)
        return importer.find_spec(name, path or ()) if importer else None


_FINDER = _Finder()

"""The users' modules of one kind: which file supplies a name, and loading it."""

import functools
import os
from collections import ChainMap
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from saltern.compat.faults import UserCodeError
from saltern.compat.functions import UserExecution, UserFunction, UserState
from saltern.compat.runtime import Runtime
from saltern.errors import UnknownFunctionError
from saltern.logs import Log
from saltern.registry.functions import built_in_modules, find_built_in
from saltern.registry.lookup import built_in_for

log = Log(__name__)

_CLASSES = {"modules": UserExecution, "states": UserState}


class Library:
    def __init__(self, runtime: Runtime, kind: str) -> None:
        self._runtime, self._kind = runtime, kind
        self._untried = {
            name: source
            for name, path in sorted(runtime.importer.sources(kind).items())
            if not name.startswith("_") and os.path.isfile(source := _main_file(path))
        }
        self._texts: dict[str, bytes] = {}
        self._searched: set[str] = set()
        self._functions: dict[str, UserFunction] = {}
        self._failures: dict[str, str] = {}
        self._broken: dict[str | None, str] = {}  # the files that raised an error
        self._built_in = built_in_modules(kind)  # type: ignore[arg-type]
        self._providers = runtime.ctx.config.providers if kind == "modules" else {}

    def find(self, name: str) -> UserFunction | None:
        module = name.partition(".")[0]
        if module not in self._searched:
            for file in self._candidates(module):
                self._load(file)
            self._searched.add(module)
        provider, found = self._providers.get(module), self._functions.get(name)
        if provider in self._broken:
            raise UnknownFunctionError(f"'{name}' is not available: {self._broken[provider]}")
        if not found and not provider and module in self._failures and not self._has(module):
            raise UnknownFunctionError(f"'{name}' is not available: {self._failures[module]}")
        if found and provider and found.provider != provider and _built_in_has(provider, name):
            return None  # the config asks for the built-in one
        return found

    def functions(self) -> dict[str, UserFunction]:
        for file in list(self._untried):
            self._load(file)
        return self._functions

    def load_each(self, before: Callable[[str], object]) -> dict[str, str]:
        """Load every file, announcing each, and tell why those that raised an error did."""
        for file in list(self._untried):
            before(file)
            self._load(file)
        return {file: why for file, why in self._broken.items() if file}

    def mentions(self, file: str, word: str) -> bool:
        return word.encode() in self._text(file)

    def failures(self) -> dict[str, str]:
        self.functions()
        return {name: why for name, why in self._failures.items() if not self._has(name)}

    def _has(self, module: str) -> bool:
        return any(name.startswith(f"{module}.") for name in self._functions)

    def _candidates(self, module: str) -> Iterator[str]:
        """The files that may supply a module, likeliest first.

        Any file can claim any name, but `test.ping` should not run all of a site's Python. A file
        that takes over a built-in module spells that name out.
        """
        yield self._providers.get(module, module)
        yield module
        yield from [file for file in self._untried if _claims(self._text(file), module)]
        if module not in self._built_in and not self._has(module):
            yield from [file for file in self._untried if b"__virtual" in self._text(file)]

    def _text(self, file: str) -> bytes:
        if file not in self._texts:
            try:
                with open(self._untried[file], "rb") as source:
                    self._texts[file] = source.read()
            except OSError:  # loading it by its own name says why
                self._texts[file] = b""
        return self._texts[file]

    def _load(self, file: str) -> None:
        if file not in self._untried:
            return
        names = {file, *_declared_names(self._text(file))}
        path = self._untried.pop(file)  # first, for `__virtual__` may look up functions
        try:
            with self._runtime.running(path):
                module = self._runtime.importer.load(self._kind, file)
                self._restore_dunders(module)
                for subject, provider in self._providers.items():
                    if provider == file:  # the config outranks `__virtual__`
                        self._register(module, subject, file, path)
                name, reason = _virtual_name(module, file)
                if name:
                    self._register(module, name, file, path)
                    return
            failure = f"the module '{file}' declined to load: {reason}"
        except UserCodeError as error:
            failure = self._broken[file] = f"the module '{file}' failed to load: {error}"
            if self._kind != "grains" and names.intersection(self._built_in):
                log.warning("In _%s, %s", self._kind, failure)  # no caller gets this as an error
        self._failures |= dict.fromkeys(names, failure)

    def _restore_dunders(self, module: ModuleType) -> None:
        """Modules assign them to quieten linters, and `__opts__` to give defaults."""
        dunders, own = self._runtime.importer.dunders(self._kind), vars(module)
        if isinstance(defaults := own.get("__opts__"), dict):
            dunders["__opts__"] = ChainMap(dunders["__opts__"], defaults)
        if self._kind in ("grains", "utils") and own.get("__salt__"):
            del dunders["__salt__"]  # Salt gives these none, so they build their own
        own.update(dunders)

    def _register(self, module: ModuleType, name: str, file: str, path: str) -> None:
        own = vars(module)
        if isinstance(own.get("__init__"), FunctionType):
            own["__init__"](own["__opts__"])
        kind = _CLASSES.get(self._kind, UserFunction)
        aliases = own.get("__func_alias__", {})
        for attribute in own.get("__load__") or sorted(own):
            code: Any = own.get(attribute)
            if not attribute.startswith("_") and self._is_exported(code):
                for prefix in (name, *own.get("__virtual_aliases__", ())):
                    full_name = f"{prefix}.{aliases.get(attribute, attribute)}"
                    function = kind(self._runtime, full_name, code, module, file, path)
                    if full_name not in self._functions or self._providers.get(prefix) == file:
                        self._functions[full_name] = function

    def _is_exported(self, code: Any) -> bool:
        """A function that the module merely imported from a library is not one of its own."""
        if isinstance(code, functools.partial):
            return True
        root = self._runtime.importer.root
        is_own = str(getattr(code, "__module__", "")).startswith(f"{root}.")
        is_function = isinstance(code, FunctionType) or hasattr(code, "__wrapped__")
        return is_own and is_function and not getattr(code, "__unavailable__", False)


def _built_in_has(provider: str, name: str) -> bool:
    module = name.partition(".")[0]
    return built_in_for(provider) == module and find_built_in("modules", name) is not None


def _main_file(path: str) -> str:
    return os.path.join(path, "__init__.py") if os.path.isdir(path) else path


def _claims(text: bytes, module: str) -> bool:
    return b"__virtual" in text and any(f"{q}{module}{q}".encode() in text for q in "'\"")


def _declared_names(text: bytes) -> list[str]:
    """The `__virtualname__` in a file's text, which serves even if the file does not compile."""
    import re

    found = re.findall(rb"""(?m)^__virtualname__\s*=\s*["'](\w+)""", text)
    return [name.decode() for name in found]


def _virtual_name(module: ModuleType, file: str) -> tuple[str, str]:
    """The name under which a module wants to load, or "" and its reason not to."""
    if not hasattr(module, "__virtual__"):
        return file, ""
    answer, reason = module.__virtual__(), None
    if isinstance(answer, tuple):
        answer, reason = (*answer, None, None)[:2]
    if not answer:
        return "", str(reason or f"__virtual__ returned {answer}")
    if answer == file:
        return file, ""
    return getattr(module, "__virtualname__", answer if isinstance(answer, str) else file), ""

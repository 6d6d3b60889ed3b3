"""The import hook that answers `import salt.*` from the table in `names`.

Each module that it makes is empty, and fetches a name on first use, so importing
`salt.utils.files` loads nothing that the caller does not call.
"""

import logging
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from saltern.compat.callables import as_callable
from saltern.compat.logger import Logger
from saltern.compat.names import EMPTY, MOVED, NAMES
from saltern.compat.runtime import calling_runtime
from saltern.errors import did_you_mean
from saltern.registry.functions import Kind, built_in_modules, find_built_in
from saltern.registry.lookup import require_enabled
from saltern.registry.salt_names import module_in_file

# `salt.modules.file` and its like give Saltern's built-in functions.
_LIBRARIES: dict[str, Kind] = {"salt.modules": "modules", "salt.states": "states"}
_QUIET = {"_run_quiet": "shell", "_run_all_quiet": "run_all", "_retcode_quiet": "retcode"}


def install() -> None:
    if _HOOK not in sys.meta_path:
        sys.meta_path.insert(0, _HOOK)  # ahead of a real Salt, whose code cannot run here
        logging.setLoggerClass(Logger)


def utility(name: str) -> Callable[..., Any] | None:
    """What `__utils__["files.fopen"]` is: `salt.utils.files.fopen`."""
    module, _, function = f"salt.utils.{name}".rpartition(".")
    return _fetch(module, function) if function in offered(module) else None


def offered(module: str) -> dict[str, tuple[str, str]]:
    """Each name of a served module, with the module and the name that supply it."""
    return {
        entry.partition("=")[0]: (home, entry.rpartition("=")[2])
        for home, entries in NAMES.get(module, {}).items()
        for entry in entries.split()
    }


def _fetch(module: str, name: str) -> Any:
    home, attribute = offered(module)[name]
    found = import_module(home, "saltern.compat.adapters")
    return found if attribute == "*" else getattr(found, attribute)


def _is_served(module: str) -> bool:
    parent, _, name = module.rpartition(".")
    if parent in _LIBRARIES:
        kind = _LIBRARIES[parent]
        return module_in_file(kind, name) in built_in_modules(kind)
    known = (*NAMES, *MOVED, *EMPTY, *_LIBRARIES)
    return any(f"{each}.".startswith(f"{module}.") for each in known)


def _refusal(name: str) -> str:
    parent = name.rpartition(".")[0]
    known = [*NAMES, *(f"{parent}.{each}" for each in offered(parent))]
    siblings = [each.rpartition(".")[2] for each in known if each.rpartition(".")[0] == parent]
    hint = did_you_mean(name.rpartition(".")[2], siblings)
    return f"Saltern does not provide '{name}'; docs/extending.md lists what it does.{hint}"


class _LazyModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        module = self.__name__
        if name == "__all__":
            return list(offered(module))
        if name in offered(module):
            setattr(self, name, value := _fetch(module, name))
            return value
        if name.startswith("__"):
            raise AttributeError(name)
        if _is_served(f"{module}.{name}"):  # in Salt, something else has imported it already
            return import_module(f"{module}.{name}")
        if module in MOVED:
            return getattr(import_module(MOVED[module]), name)
        if function := _built_in(module, name):
            return function
        raise AttributeError(_refusal(f"{module}.{name}"))


def _built_in(module: str, name: str) -> Callable[..., Any] | None:
    """Bound to the minion whose code asks for it, so never kept in the shared module."""
    library, _, file = module.rpartition(".")
    if kind := _LIBRARIES.get(library):
        full_name = f"{module_in_file(kind, file)}.{_QUIET.get(name, name).removesuffix('_')}"
        if function := find_built_in(kind, full_name):
            runtime = calling_runtime()
            if kind == "states":
                require_enabled(runtime.ctx, full_name, kind)
            return as_callable(runtime, function, kind)
    return None


class _Hook:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "salt":
            return None
        if not _is_served(name):
            # With no `name=`, or `from salt.utils import x` would replace this message.
            raise ModuleNotFoundError(_refusal(name))
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _LazyModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """It has no code to run."""


_HOOK = _Hook()

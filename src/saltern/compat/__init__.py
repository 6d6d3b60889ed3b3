"""Users' own Python, installed Salt extensions, and the `salt.*` names that they import.

Every function lookup asks here first, so this file only lists folders. The rest of the package is
imported once a site turns out to have some Python.
"""

import os
from importlib import invalidate_caches
from typing import TYPE_CHECKING, Any

from saltern.compat.installed import Folders, extension_folders
from saltern.config import Config
from saltern.config.disabling import disabled_names
from saltern.errors import ConfigError, describe_os_error
from saltern.registry.context import Context
from saltern.registry.functions import Function, Kind

if TYPE_CHECKING:
    from saltern.compat.loader import Loader
    from saltern.grains.trace import Trace

_FOLDER_SETTINGS = {
    "modules": "module_dirs",
    "queues": "queue_dirs",
    "renderers": "render_dirs",
    "returners": "returner_dirs",
    "runners": "runner_dirs",
    "tops": "top_dirs",
}


class UserCode:
    """The users' modules of one context. No two contexts share a module object."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._sources: dict[str, dict[str, str]] = {}
        self._installed: Folders | None = None
        self._loader: Loader | None = None
        self._context: dict[Any, Any] = {}  # users' `__context__`, which outlives a reload

    def find(self, kind: Kind, name: str) -> Function | None:
        return self._started().library(kind).find(name) if self.sources(kind) else None

    def names(self, kind: Kind) -> list[str]:
        return sorted(self._started().library(kind).functions()) if self.sources(kind) else []

    def failures(self, kind: Kind) -> dict[str, str]:
        """Why each module that is not available failed or declined to load."""
        return self._started().library(kind).failures() if self.sources(kind) else {}

    def reload(self) -> None:
        if self._loader:
            invalidate_caches()  # a state may have installed a library that a module lacked
        self._sources = {}
        self._installed = None
        self._loader = None

    def grains(self, core: dict[str, Any], trace: "Trace | None" = None) -> dict[str, Any]:
        """What the functions in `_grains` add to `core`."""
        if not self.sources("grains"):
            return {}
        from saltern.compat.grains import custom_grains

        return custom_grains(self._started(), core, trace)

    def namespace(self) -> dict[str, Any]:
        """The globals for code that runs at once, such as a `#!py` SLS. It can import `salt.*`."""
        from saltern.render.inputs.mapping import unwatched

        ctx = self._ctx
        current = {
            "__grains__": unwatched(ctx.grains),
            "__pillar__": ctx.pillar,
            "__opts__": ctx.opts,
        }
        return self._started().dunders("renderers") | current

    def sources(self, kind: str) -> dict[str, str]:
        """The file or package folder of each module of a kind."""
        if kind not in self._sources:
            if self._installed is None:
                self._installed = extension_folders()
            installed = _list_sources(self._installed.get(kind, []))
            found = installed | _list_sources(_folders(self._ctx.config, kind))
            disabled = disabled_names(self._ctx.config, kind)
            self._sources[kind] = {name: found[name] for name in found if name not in disabled}
        return self._sources[kind]

    def _started(self) -> "Loader":
        if self._loader is None:
            from saltern.compat.loader import Loader

            self._loader = Loader(self._ctx, self.sources, self._context)
        return self._loader


def _folders(config: Config, kind: str) -> list[str]:
    """Where modules of a kind are kept. The first that has a name supplies it."""
    setting = _FOLDER_SETTINGS.get(kind, f"{kind}_dirs")
    listed = getattr(config, setting, [])
    return [
        *(f"{top}/{prefix}{kind}" for top in config.module_dirs for prefix in ("", "_")),
        *listed,
        f"{config.extension_modules}/{kind}",
    ]


def _list_sources(folders: list[str]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for folder in folders:
        try:
            entries = sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError as error:
            if folder == folders[-1]:  # root's cache, seen by an ordinary user's salt-call
                continue
            raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
        for entry in entries:
            name, path = entry.partition(".")[0], os.path.join(os.path.abspath(folder), entry)
            is_code = os.path.isdir(path) if entry == name else entry.endswith((".py", ".so"))
            if is_code and name not in ("", "__init__", "__pycache__"):
                sources.setdefault(name, path)
    return sources

"""From extensions' `salt.loader` entry points to the folders of their modules."""

import os
from collections.abc import Iterable, Mapping
from importlib import invalidate_caches
from importlib.util import find_spec
from typing import Any

from saltern.logs import Log

log = Log(__name__)

# An entry point in Salt's older form is named after the setting that lists such folders.
_KINDS = {"module": "modules", "returner": "returners", "runner": "runners", "top": "tops"}


def folders_of(points: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The folders of each kind. A broken extension is logged, and the others still load."""
    invalidate_caches()  # it may have been installed a moment ago
    folders: dict[str, list[str]] = {}
    for name, target in points:
        try:
            offered = _ask_function(name, target) if ":" in target else _list_package(target)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - others' code may raise anything
            cause = f"{type(error).__name__}: {error}"
            log.warning("The extension '%s = %s' failed to load: %s", name, target, cause)
            continue
        for kind, paths in offered.items():
            folders.setdefault(kind, []).extend(paths)
    return folders


def _list_package(package: str) -> dict[str, list[str]]:
    """A package has a folder for each kind. Finding them runs none of its code."""
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise ImportError(f"there is no package '{package}'")
    folders: dict[str, list[str]] = {}
    for home in spec.submodule_search_locations:
        for kind in os.listdir(home):
            folders.setdefault(kind, []).append(os.path.join(home, kind))
    return folders


def _ask_function(name: str, target: str) -> dict[str, list[str]]:
    from pkgutil import resolve_name

    from saltern.compat import served

    served.install()
    answer = resolve_name(target.replace(" ", ""))()
    if isinstance(answer, Mapping):
        return {kind: _paths(paths) for kind, paths in answer.items()}
    kind = name.removesuffix("_dirs")
    return {_KINDS.get(kind, kind): _paths(answer)}


def _paths(answer: Any) -> list[str]:
    if isinstance(answer, str):
        raise TypeError("it must give a list of folders, not one string")
    return [os.fspath(path) for path in answer]

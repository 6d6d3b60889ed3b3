"""A master's state tree without the pillar that lies inside it."""

import glob
import os
from collections.abc import Iterator
from functools import cached_property

from saltern.config import Config
from saltern.errors import TreeError
from saltern.tree.roots import ANY_ENV, Roots

_HISTORIES = (".git", ".hg", ".svn")  # these hold every version of the files below them


class ServedRoots(Roots):
    """`file_roots`, less every file whose real place is in a folder of pillar."""

    def __init__(self, config: Config) -> None:
        super().__init__(config.file_roots, config)
        self._config = config

    @cached_property
    def _pillar_roots(self) -> set[str]:
        return _real([root for roots in self._config.pillar_roots.values() for root in roots])

    @cached_property
    def _is_private(self) -> dict[str, bool]:
        """By real folder. The nearest one above a file decides: states may lie inside pillar."""
        served = _real([root for roots in self._config.file_roots.values() for root in roots])
        private = self._pillar_roots | (_real(list(_external_folders(self._config))) - served)
        above = {parent for folder in private for parent in _upwards(folder)}
        histories = {os.path.join(folder, name) for folder in above for name in _HISTORIES}
        return dict.fromkeys(served, False) | dict.fromkeys(private | histories, True)

    def is_hidden(self, root: str, path: str) -> bool:
        real = os.path.realpath(f"{root}/{path}")
        if not path and real in self._pillar_roots:
            raise TreeError(
                f"{root} is in both file_roots and pillar_roots, so every minion could read all "
                "pillar. Move the pillar into a folder of its own, which may be inside that one"
            )
        known = self._is_private
        return next((known[folder] for folder in _upwards(real) if folder in known), False)


def _real(patterns: list[str]) -> set[str]:
    found = (glob.glob(pattern.replace(ANY_ENV, "*")) for pattern in patterns)
    return {os.path.realpath(folder) for folders in found for folder in folders}


def _upwards(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _external_folders(config: Config) -> Iterator[str]:
    """Where `file_tree` and `stack` read."""
    for entry in config.ext_pillar:
        tree = entry.get("file_tree")
        root = str(tree.get("root_dir") if isinstance(tree, dict) else tree)
        if os.path.isabs(root):
            yield from (f"{root}/hosts", f"{root}/nodegroups")
        pending = [entry.get("stack")]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                yield os.path.dirname(os.path.abspath(item))
            elif isinstance(item, dict | list):
                pending += item.values() if isinstance(item, dict) else item

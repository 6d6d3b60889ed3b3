"""The sources of pillar as they were when a revision was made."""

from msgspec import Struct
from msgspec.structs import replace

from saltern.tree.backend import Backend
from saltern.tree.roots import ANY_ENV
from saltern.tree.stored import Index, StoredFile, StoredTree

ROOTS = ""  # in place of a git remote's URL


class PinnedRefs(Struct):
    branches: dict[str, str]
    tags: dict[str, str]


class PinnedPillar(Struct):
    """A git remote is read at its pinned commits, unless a proposal has put a tree in its place."""

    trees: dict[str, Index]  # by URL
    contents: dict[str, bytes]  # by digest
    refs: dict[str, PinnedRefs]  # by URL

    def choose_tree(self, wanted: str, today: Backend, url: str) -> Backend:
        """`wanted` is the environment that `__env__` stands for in this render."""
        index = self.trees.get(url, {})
        if (named := index.get(wanted) or index.get(ANY_ENV)) and named.files:
            index = index | {wanted: replace(named, is_listed=True)}
        index = {name: env for name, env in index.items() if env.is_listed}
        if url != ROOTS and not index.keys() & today.environments():
            return today
        return StoredTree(index, self._read, lambda path, saltenv, _: f"/{saltenv}/{path}")

    def _read(self, path: str, saltenv: str, file: StoredFile) -> bytes:
        return self.contents[file.digest]

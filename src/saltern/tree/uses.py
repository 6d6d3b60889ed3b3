"""Which files of a snapshot a job has used, and whether an earlier snapshot had them otherwise."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from saltern.tree.manifest import Manifest

Use = tuple[str, str]  # an environment, and the path of a file or of a folder that was listed


class FileUses:
    def __init__(self) -> None:
        self.user: Hashable = None  # set by whoever is about to read: an SLS or a state
        self.by_user: dict[Hashable, set[Use]] = defaultdict(set)

    def note(self, saltenv: str, path: str) -> None:
        self.by_user[self.user].add((saltenv, path))

    def all(self) -> set[Use]:
        return set().union(*self.by_user.values())


def differs(path: str, old: str, new: str, manifest: Callable[[str], Manifest | None]) -> bool:
    """Compare one path below two folders, given by digest. Raises KeyError if one is forgotten."""
    for name in filter(None, path.split("/")):
        if old == new:
            return False
        before, after = (manifest(digest) if digest else Manifest() for digest in (old, new))
        if before is None or after is None:
            raise KeyError(path)
        if before.files.get(name) != after.files.get(name):
            return True
        old, new = (m.folders[name].digest if name in m.folders else "" for m in (before, after))
    return old != new

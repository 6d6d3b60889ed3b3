"""Moving a file, a link or a folder."""

from collections.abc import Sequence

from saltern.host.folders import move_over
from saltern.host.found import Found
from saltern.ops.access import Parents
from saltern.ops.base import OpContext, Operation, PathOperation, Snapshot


class Move(PathOperation, frozen=True, kw_only=True):
    """Whatever is at `path` is replaced, unless the source would be lost with it."""

    source: str
    may_copy: bool = True  # to another file system
    parents: Parents = Parents()

    def paths(self) -> Sequence[str]:
        return self.path, self.source

    def new_paths(self) -> Sequence[str]:
        return ()  # what is moved keeps its label, as with `mv`

    def apply(self, context: OpContext, expected: Found | None) -> None:
        self.parents.ensure(self.path)
        move_over(self.source, self.path, self.may_copy)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        return [Move(self.source, source=self.path), *snapshot(self.path)]

"""Moving what was prepared in a private folder into place."""

import os
from collections.abc import Sequence

from saltern.host.found import Found, inspect
from saltern.host.merging import Merge, apply_merge
from saltern.ops.access import Access
from saltern.ops.base import OpContext, Operation, PathOperation, Snapshot
from saltern.ops.remove import Remove
from saltern.ops.set_access import SetAccess


class MergeFolder(PathOperation, frozen=True, kw_only=True):
    """One operation for a whole tree, so that it costs one lock and one entry in the journal."""

    source: str
    merge: Merge
    new_folders: list[str] = []  # `path` and its parents, where they were made to hold `source`

    def new_paths(self) -> Sequence[str]:
        return [os.path.join(self.path, path) for path in self.merge.moved]

    def apply(self, context: OpContext, expected: Found | None) -> None:
        apply_merge(self.merge, self.source, self.path)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        def full(path: str) -> str:
            return os.path.join(self.path, path)

        merge = self.merge
        replaced = filter(os.path.lexists, map(full, sorted({*merge.removed, *merge.moved})))
        folders = [inspect(full(path)) for path in sorted(merge.modes, reverse=True)]
        return [
            *(Remove(full(path), recursive=True) for path in merge.moved),
            *(op for path in replaced for op in snapshot(path)),
            *(SetAccess(folder.path, Access.of(folder)) for folder in folders),
            *map(Remove, reversed(self.new_folders)),
        ]

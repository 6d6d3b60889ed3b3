"""Changing a path's owner and mode."""

from saltern.host.files import set_access
from saltern.host.found import Found, inspect
from saltern.ops.access import Access
from saltern.ops.base import OpContext, Operation, PathOperation, Snapshot


class SetAccess(PathOperation, frozen=True):
    access: Access

    def apply(self, context: OpContext, expected: Found | None) -> None:
        identity = expected.identity if expected else None
        set_access(self.path, **self.access.resolve(), follow_symlinks=False, identity=identity)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        return [SetAccess(self.path, Access.of(inspect(self.path)))]

"""Setting a path's times."""

import os
import time

from saltern.host.found import Found, inspect
from saltern.ops.access import Parents
from saltern.ops.base import OpContext, Operation, PathOperation, Snapshot


class Touch(PathOperation, frozen=True):
    """A time that is not given becomes the present. A missing file is created, empty."""

    atime: float | None = None
    mtime: float | None = None
    parents: Parents = Parents()

    def apply(self, context: OpContext, expected: Found | None) -> None:
        if not os.path.lexists(self.path):
            self.parents.ensure(self.path)
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o666))
        now = time.time()
        times = (
            now if self.atime is None else self.atime,
            now if self.mtime is None else self.mtime,
        )
        # Only the owner may name times, but anyone who may write may ask for the present.
        is_now = self.atime is None and self.mtime is None
        os.utime(self.path, None if is_now else times, follow_symlinks=False)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        found = inspect(self.path)
        return [Touch(self.path, found.atime, found.mtime)] if found.exists else snapshot(self.path)

"""Creating a named pipe or a device."""

import os

from saltern.host.files import set_access
from saltern.host.found import FILE_TYPES, Found, Kind
from saltern.ops.access import Access
from saltern.ops.base import OpContext, PathOperation


class MakeNode(PathOperation, frozen=True):
    kind: Kind
    device: tuple[int, int] = (0, 0)  # major and minor
    access: Access = Access()

    def apply(self, context: OpContext, expected: Found | None) -> None:
        access = self.access.resolve()  # an unknown account must not leave a node behind
        os.mknod(self.path, FILE_TYPES[self.kind] | 0o600, os.makedev(*self.device))
        set_access(self.path, **access, follow_symlinks=False)

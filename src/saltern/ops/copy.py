"""Copying a file, a link or a folder of this host."""

from saltern.host.folders import copy_over
from saltern.host.found import Found
from saltern.ops.access import Access, Parents
from saltern.ops.base import OpContext, PathOperation


class Copy(PathOperation, frozen=True, kw_only=True):
    """The copy has the source's modes and ACLs, and appears at `path` only when it is complete."""

    source: str
    access: Access | None = None  # None keeps the owners too; a mode is for the top alone
    parents: Parents = Parents()

    def apply(self, context: OpContext, expected: Found | None) -> None:
        access = self.access.resolve() if self.access else {}
        self.parents.ensure(self.path)
        copy_over(self.source, self.path, keep_owners=self.access is None, **access)

"""Giving a file new content."""

from saltern.errors import CommandError
from saltern.host.appenders import is_open_for_appending
from saltern.host.attributes import has_acl_that_cannot_be_copied
from saltern.host.files import is_mount_point, replace_file
from saltern.host.found import Found
from saltern.ops.access import Access, Parents
from saltern.ops.base import OpContext, PathOperation
from saltern.ops.contents import Digest


class WriteFile(PathOperation, frozen=True):
    """Content and access change together, so new bytes never appear under the old mode.

    The file is replaced atomically. One that a new inode would cut off from its other names, from
    the place where it is mounted, or from a program that appends to it, is rewritten in place.
    """

    content: Digest
    access: Access = Access()
    parents: Parents = Parents()
    attributes: dict[str, bytes] | None = None  # extended ones; None keeps the old file's

    def apply(self, context: OpContext, expected: Found | None) -> None:
        access = self.access.resolve()
        chunks = context.contents.chunks(self.content)  # verified before any folder is made
        found = self.find(expected)
        if found.kind not in ("missing", "file", "link"):
            raise CommandError(f"{self.path} is not a regular file")
        self.parents.ensure(self.path)
        if found.kind == "file" and _must_keep_inode(found):
            context.in_place.rewrite(found, chunks, attributes=self.attributes, **access)
        else:
            replace_file(self.path, chunks, attributes=self.attributes, **access)


def _must_keep_inode(file: Found) -> bool:
    return (
        file.link_count > 1
        or is_mount_point(file.path)
        or is_open_for_appending(file)
        or has_acl_that_cannot_be_copied(file.path)
    )

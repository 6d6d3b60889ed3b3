"""Making a symbolic or a hard link."""

import os

from saltern.errors import CommandError
from saltern.host.files import replace_hardlink, replace_symlink
from saltern.host.folders import move_over, passes_through, staging_area
from saltern.host.found import Found, inspect
from saltern.ops.access import Access, Parents
from saltern.ops.base import OpContext, PathOperation


class Link(PathOperation, frozen=True):
    """It replaces whatever is at `path`, unless the link's own target would be lost with that."""

    target: str
    hard: bool = False
    owner: Access = Access()  # of a symbolic link
    parents: Parents = Parents()

    def check(self) -> None:
        target = os.path.join(os.path.dirname(self.path), self.target)
        if os.path.lexists(self.path) and passes_through(target, self.path):
            raise CommandError(
                f"Cannot make {self.path} a link to {self.target}: it would replace its own target"
            )

    def apply(self, context: OpContext, expected: Found | None) -> None:
        self.check()
        owner = self.owner.resolve()
        self.parents.ensure(self.path)
        if self.hard:
            replace_hardlink(self.path, self.target)
        elif inspect(self.path).kind != "folder":
            replace_symlink(self.path, self.target, owner["uid"], owner["gid"])
        else:  # the folder goes only once the link exists
            with staging_area(os.path.dirname(self.path)) as staging:
                draft = os.path.join(staging, "link")
                replace_symlink(draft, self.target, owner["uid"], owner["gid"])
                move_over(draft, self.path)

"""Creating a folder."""

from saltern.host.attributes import write_attributes
from saltern.host.files import make_folders, set_access
from saltern.host.found import Found, inspect
from saltern.ops.access import Access, Parents
from saltern.ops.base import OpContext, Operation, PathOperation, Snapshot
from saltern.ops.set_access import SetAccess


class MakeFolder(PathOperation, frozen=True):
    """If the folder has appeared meanwhile, as the parent of something else, it gets `access`."""

    access: Access = Access()
    parents: Parents = Parents()
    attributes: dict[str, bytes] | None = None  # extended ones, such as an ACL

    def apply(self, context: OpContext, expected: Found | None) -> None:
        access = self.access.resolve()
        self.parents.ensure(self.path)
        if self.attributes is not None and self.access.mode is not None:
            make_folders(self.path, mode=0o700)
            access["mode"] = write_attributes(self.path, self.attributes, self.access.mode)
        if not make_folders(self.path, **access):
            set_access(self.path, **access, follow_symlinks=False)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        found = inspect(self.path)
        return [SetAccess(self.path, Access.of(found))] if found.exists else snapshot(self.path)

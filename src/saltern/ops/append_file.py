"""Adding to the end of a file."""

from saltern.host.found import Found, inspect
from saltern.ops.base import OpContext, Operation, PathOperation, Snapshot
from saltern.ops.contents import Digest
from saltern.ops.truncate import Truncate


class AppendFile(PathOperation, frozen=True):
    """A real append to a file that exists, so a program that has it open stays connected."""

    content: Digest

    def apply(self, context: OpContext, expected: Found | None) -> None:
        context.in_place.append(self.find(expected), context.contents.read(self.content))

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        return [Truncate(self.path, inspect(self.path).size)]

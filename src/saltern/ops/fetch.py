"""Bringing content into the cache."""

from saltern.host.found import Found
from saltern.ops.base import OpContext, Operation, Snapshot
from saltern.ops.contents import Digest


class Fetch(Operation, frozen=True):
    """Download and verify content now, for its own sake or before something is removed for it."""

    content: Digest

    def apply(self, context: OpContext, expected: Found | None) -> None:
        context.contents.chunks(self.content)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        return []

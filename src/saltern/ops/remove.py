"""Removing a path."""

from saltern.host.found import Found
from saltern.host.pinned import remove_found
from saltern.ops.base import OpContext, PathOperation


class Remove(PathOperation, frozen=True):
    recursive: bool = False  # without it, a folder must be empty

    def apply(self, context: OpContext, expected: Found | None) -> None:
        if (found := self.find(expected)).exists:
            remove_found(found, self.recursive)

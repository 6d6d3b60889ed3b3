"""Cutting off the end of a file."""

import os

from saltern.host.found import Found
from saltern.ops.base import OpContext, PathOperation


class Truncate(PathOperation, frozen=True):
    size: int

    def apply(self, context: OpContext, expected: Found | None) -> None:
        with open(os.open(self.path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
            file.truncate(self.size)

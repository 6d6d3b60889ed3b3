"""Removing a path."""

import os

from saltern.host.files import remove_path
from saltern.host.found import Found, inspect
from saltern.ops.base import OpContext, PathOperation


class Remove(PathOperation, frozen=True):
    recursive: bool = False  # without it, a folder must be empty

    def apply(self, context: OpContext, expected: Found | None) -> None:
        if not self.recursive and inspect(self.path).kind == "folder":
            os.rmdir(self.path)
        else:
            remove_path(self.path)

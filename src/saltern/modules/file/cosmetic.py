"""Telling a change that matters from one that only tidies a file."""

from collections import Counter

from saltern.registry import ArgumentGroup
from saltern.registry.types import Texts


class Cosmetic(ArgumentGroup, frozen=True, kw_only=True):
    """The differences that are written, but set off no requisite. Each implies the first."""

    ignore_ordering: bool = False
    ignore_whitespace: bool = False
    ignore_comment_characters: Texts = ()

    def __bool__(self) -> bool:
        return self.ignore_ordering or self.ignore_whitespace or any(self.ignore_comment_characters)

    def covers(self, old: bytes, new: bytes) -> bool:
        """Whether both say the same, but for such differences."""
        return self._essence(old) == self._essence(new)

    def _essence(self, data: bytes) -> Counter[bytes]:
        lines = data.splitlines(keepends=True)
        for mark in filter(None, self.ignore_comment_characters):
            lines = [line.partition(mark.encode())[0] for line in lines]
        return Counter(filter(None, map(bytes.strip, lines) if self.ignore_whitespace else lines))

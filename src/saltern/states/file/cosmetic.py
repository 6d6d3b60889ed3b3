"""Telling a change that matters from one that only tidies a file."""

from collections import Counter

from saltern.registry import ArgumentGroup, Change, ReadContext, Step
from saltern.registry.types import Texts
from saltern.states.file.content import Content

_SKIPPED = Change(extra={"skip_req": True})
# With this step in a plan, `watch`, `onchanges` and `prereq` pass over its changes.
UNNOTICED = Step(predicted=_SKIPPED, done=_SKIPPED)


class Cosmetic(ArgumentGroup, frozen=True, kw_only=True):
    """The differences that are written, but set off no requisite. Each implies the first."""

    ignore_ordering: bool = False
    ignore_whitespace: bool = False
    ignore_comment_characters: Texts = ()

    def covers(self, ctx: ReadContext, path: str, content: Content | None) -> bool:
        """Whether the file says what `content` says, but for such differences."""
        is_wanted = self.ignore_ordering or self.ignore_whitespace or self.ignore_comment_characters
        if not is_wanted or content is None or not ctx.host.is_file(path):
            return False
        return self._essence(ctx.host.read_bytes(path)) == self._essence(content.read(ctx))

    def _essence(self, data: bytes) -> Counter[bytes]:
        lines = data.splitlines(keepends=True)
        for mark in filter(None, self.ignore_comment_characters):
            lines = [line.partition(mark.encode())[0] for line in lines]
        return Counter(filter(None, map(bytes.strip, lines) if self.ignore_whitespace else lines))

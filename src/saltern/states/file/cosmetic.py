"""Telling a change that matters from one that only tidies a file."""

import os
from collections import Counter
from typing import Any

from saltern.dialect.values import as_list
from saltern.engine.converging import converge_legacy as converge
from saltern.registry import ArgumentGroup, Outcome
from saltern.registry.legacy import Opaque, Plan
from saltern.states.file.content import Content


class Cosmetic(ArgumentGroup, frozen=True, kw_only=True):
    """The differences that are written, but set off no requisite. Each implies the first."""

    ignore_ordering: bool = False
    ignore_whitespace: bool = False
    ignore_comment_characters: Any = None

    def covers(self, path: str, content: Content | None) -> bool:
        """Whether the file says what `content` says, but for such differences."""
        is_wanted = self.ignore_ordering or self.ignore_whitespace or self.ignore_comment_characters
        if not is_wanted or content is None or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return self._essence(file.read()) == self._essence(b"".join(content.chunks()))

    def _essence(self, data: bytes) -> Counter[bytes]:
        lines = data.splitlines(keepends=True)
        for mark in filter(None, as_list(self.ignore_comment_characters)):
            lines = [line.partition(str(mark).encode())[0] for line in lines]
        return Counter(filter(None, map(bytes.strip, lines) if self.ignore_whitespace else lines))


def unnoticed(plan: Plan) -> Opaque:
    """The same work, with changes that `watch`, `onchanges` and `prereq` pass over."""

    def run(dry_run: bool) -> Outcome:
        outcome = converge(plan, dry_run)
        outcome.extra = {"skip_req": True}
        return outcome

    return Opaque(run)

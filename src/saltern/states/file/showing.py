"""Keeping a file's content out of a state's result."""

from collections.abc import Iterator
from contextlib import contextmanager

from saltern.errors import SourceError, StateError
from saltern.modules.file.edits.text import HIDDEN, QuotingError
from saltern.registry import ArgumentGroup, Change


class Showing(ArgumentGroup, frozen=True, kw_only=True):
    show_changes: bool = True
    show_diff: bool = True  # its old name, which formulas still put on private keys

    @property
    def shows_diff(self) -> bool:
        return self.show_changes and self.show_diff

    def report(self, change: Change, hidden_comment: str | None = None) -> Change:
        """`change`, or what stands for it. Give `hidden_comment` if its own quotes content."""
        if self.shows_diff:
            return change
        comment = change.comment if hidden_comment is None else hidden_comment
        return Change(comment, {"diff": HIDDEN} if change.changes else {}, change.result)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Leave out those parts of an error that quote content."""
        try:
            yield
        except (QuotingError, SourceError) as error:
            if self.shows_diff:
                raise
            summary = error.place if isinstance(error, SourceError) else error.summary
            raise StateError(f"{summary}: the detail is hidden by show_changes") from None

"""The edits of `file.comment` and `file.uncomment`."""

import re

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import compile_pattern, indentation, split_lines


class Commenter:
    """The lines that start with `regex`, and the mark that comments them out.

    The mark is plain text of any length. If it has several lines, the last is the mark, and the
    others go above each line that gets it. A line may be indented, unless `regex` has a `^`.
    """

    def __init__(self, regex: str, mark: str) -> None:
        self._prefix, mark = mark, mark.rpartition("\n")[2]
        if not mark.strip():
            raise ArgumentError("'char' must end with the text that starts a comment")
        self._regex, self._mark = compile_pattern(regex), mark
        self._open_ended = compile_pattern(re.sub(r"(?<!\\)\$\Z", "", regex))

    def comment(self, text: str) -> str:
        lines = split_lines(text)
        return "".join(self._prefix + ln if self._needs_mark(ln) else ln for ln in lines)

    def uncomment(self, text: str) -> str:
        lines = split_lines(text)
        edited = [self._uncommented(line, any_depth=False) for line in lines]
        if edited == lines and not self.finds_live(text):
            # Only indented comments are left, so `^` cannot be there to tell them from others.
            edited = [self._uncommented(line, any_depth=True) for line in lines]
        return "".join(edited)

    def finds_live(self, text: str) -> bool:
        """Whether a line matches, however it is indented."""
        return any(_matches_unindented(self._regex, line) for line in split_lines(text))

    def finds_commented(self, text: str) -> bool:
        return any(
            _matches_unindented(self._open_ended, line[mark.end() :])
            for line in split_lines(text)
            for mark in re.finditer(re.escape(self._mark), line)
        )

    def _matches(self, line: str) -> bool:
        # `^` does not match at a later position, so an anchored regex spares indented lines.
        line = line.replace("\r\n", "\n")
        return any(self._regex.match(line, n) for n in range(len(indentation(line)) + 1))

    def _needs_mark(self, line: str) -> bool:
        if not self._matches(line):
            return False
        indent, mark, rest = line.partition(self._mark)
        if not mark or indent.strip():
            return True
        # A comment gets a second mark only if the regex asks for the first, as `#include` does.
        return not (self._matches(rest) or self._matches(self._mark + line))

    def _uncommented(self, line: str, any_depth: bool) -> str:
        while True:
            indent, mark, rest = line.partition(self._mark)
            if not mark or indent.strip() or not _matches_unindented(self._regex, rest):
                return line
            if indent and not (any_depth or self._matches(indent + rest)):
                return line
            line, any_depth = indent + rest, True


def _matches_unindented(regex: re.Pattern[str], line: str) -> bool:
    line = line.replace("\r\n", "\n")  # which remains in a file with mixed endings
    return any(regex.match(line[n:]) for n in range(len(indentation(line)) + 1))

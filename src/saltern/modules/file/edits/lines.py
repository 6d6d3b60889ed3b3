"""The edit of `file.line`."""

import re

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.text import compile_pattern, indentation, split_lines, terminated
from saltern.registry import ArgumentGroup


class LineEdit(ArgumentGroup, frozen=True, kw_only=True):
    content: str | None = None
    match: str | None = None
    mode: str | None = None
    location: str | None = None
    before: str | None = None
    after: str | None = None
    indent: bool = True

    def lines_like(self, neighbour: str) -> list[str]:
        """The content as lines, the first with the indentation of `neighbour`."""
        text = self.content or ""
        if self.indent:
            text = indentation(neighbour) + text.lstrip()
        return split_lines(text if text.endswith("\n") else f"{text.rstrip()}\n")

    def ends_line(self) -> bool:
        return (self.content or "").endswith("\n")

    def height(self) -> int:
        return len(self.lines_like(""))

    def is_at(self, lines: list[str], index: int, neighbour: str) -> bool:
        """Whether the content starts at line `index`, as given or indented like `neighbour`."""
        found = "".join(lines[index : index + self.height()]) if index >= 0 else ""
        forms = (self.content or "", "".join(self.lines_like(neighbour)))
        return bool(found) and found.rstrip("\r\n") in (form.rstrip("\r\n") for form in forms)

    def covers(self, lines: list[str], index: int) -> bool:
        """Whether line `index` is part of a copy of the content."""
        firsts = range(max(0, index - self.height() + 1), index + 1)
        return any(self.is_at(lines, first, lines[first]) for first in firsts)


def edit_line(text: str, edit: LineEdit) -> str:
    if edit.mode is None:
        raise ArgumentError("Mode was not defined. How to process the file?")
    mode = edit.mode.lower()
    if mode not in _MODES:
        raise ArgumentError(f'Unknown mode: "{edit.mode}". Use one of {", ".join(_MODES)}')
    if mode != "delete" and edit.content is None:
        raise ArgumentError("Content can only be empty if mode is delete")
    lines = split_lines(terminated(text))
    edited = _MODES[mode](lines, edit)
    if edited == lines:
        return text
    if text == terminated(text) or not edited:
        return "".join(edited)
    # The file had no final newline. It gets one only from a line that brings its own.
    own_newline = edited[-1] != lines[-1] and (mode == "delete" or edit.ends_line())
    return "".join(edited) if own_newline else "".join(edited).removesuffix("\n")


def _matching(lines: list[str], pattern: str | None) -> list[int]:
    """The lines that hold `pattern`, as a regular expression or as it stands."""
    if not pattern:
        return []
    regex = compile_pattern(pattern, re.DOTALL)
    return [index for index, line in enumerate(lines) if pattern in line or regex.search(line)]


def _targets(lines: list[str], edit: LineEdit) -> list[int]:
    """The lines to delete or replace."""
    if edit.match or edit.before is not None or edit.after is not None:
        return _matching(lines, edit.match)
    try:
        return _matching(lines, edit.content)
    except ArgumentError:  # content was never promised to be a regular expression
        return [index for index, line in enumerate(lines) if (edit.content or "") in line]


def _anchors(lines: list[str], edit: LineEdit) -> tuple[int | None, int | None]:
    """The line that `after` finds, and the one that `before` finds."""
    anchors = []
    for argument, pattern in (("after", edit.after), ("before", edit.before)):
        found = _matching(lines, pattern)
        if len(found) > 1:  # the content may match too, once an earlier run has added it
            found = [index for index in found if not edit.covers(lines, index)] or found
        if len(found) > 1:
            raise CommandError(f'Found more than expected occurrences in "{argument}" expression')
        anchors.append(found[0] if found else None)
    return anchors[0], anchors[1]


def _delete(lines: list[str], edit: LineEdit) -> list[str]:
    targets = set(_targets(lines, edit))
    return [line for index, line in enumerate(lines) if index not in targets]


def _replace(lines: list[str], edit: LineEdit) -> list[str]:
    """Replace matches until the first one left is the content itself, which ends the work.

    Salt replaces one line a run, and comes to the same result in the end.
    """
    edited, shift = list(lines), 0
    for index in _targets(lines, edit):
        if edit.covers(lines, index):
            break
        new = edit.lines_like(lines[index])
        edited[index + shift : index + shift + 1] = new
        shift += len(new) - 1
        if _targets(new, edit):
            break
    return edited


def _insert(lines: list[str], edit: LineEdit) -> list[str]:
    if edit.location == "start":
        return [f"{(edit.content or '').rstrip()}\n", *lines]
    if edit.location == "end":
        return [*lines, *edit.lines_like(lines[-1] if lines else "")]
    if edit.location:
        raise ArgumentError(f'Unknown location: "{edit.location}". Use start or end')
    if edit.before is None and edit.after is None:
        raise ArgumentError(
            'On insert either "location" or "before/after" conditions are required.'
        )
    after, before = _anchors(lines, edit)
    if before is not None:
        return _put_before(lines, before, lines[before], edit)
    if after is not None:
        return _put_after(lines, after, edit)
    raise CommandError("Neither before or after was found in file")


def _ensure(lines: list[str], edit: LineEdit) -> list[str]:
    after, before = _anchors(lines, edit)
    if after is not None and before is not None:
        if before <= after:
            raise CommandError(
                'The line that "before" finds must follow the one that "after" finds'
            )
        if before - after <= 2:
            return [*lines[: after + 1], *edit.lines_like(lines[after]), *lines[before:]]
        if any(edit.covers(lines, index) for index in range(after + 1, before)):
            return lines
        raise CommandError('Found more than one line between boundaries "before" and "after".')
    if before is not None:
        if before and edit.covers(lines, before - 1):
            return lines
        return _put_before(lines, before, lines[before - 1] if before else "", edit)
    if after is not None:
        return _put_after(lines, after, edit)
    raise CommandError(
        "Wrong conditions? Unable to ensure line: neither 'before' nor 'after' matches a line"
    )


def _put_before(lines: list[str], index: int, neighbour: str, edit: LineEdit) -> list[str]:
    if edit.is_at(lines, index - edit.height(), neighbour):
        return lines
    return [*lines[:index], *edit.lines_like(neighbour), *lines[index:]]


def _put_after(lines: list[str], index: int, edit: LineEdit) -> list[str]:
    if edit.is_at(lines, index + 1, lines[index]):
        return lines
    return [*lines[: index + 1], *edit.lines_like(lines[index]), *lines[index + 1 :]]


_MODES = {"ensure": _ensure, "replace": _replace, "delete": _delete, "insert": _insert}

"""The edit of `file.line`."""

import re

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.text import compile_pattern, split_lines, terminated
from saltern.registry import ArgumentGroup


class LineEdit(ArgumentGroup, frozen=True, kw_only=True):
    content: str | None = None
    match: str | None = None
    mode: str | None = None
    location: str | None = None
    before: str | None = None
    after: str | None = None
    indent: bool = True

    def line_like(self, neighbour: str) -> str:
        """The new line, with the indentation of `neighbour`."""
        line = self.content or ""
        if self.indent:
            line = neighbour.removesuffix(neighbour.lstrip(" \t")) + line.lstrip()
        return line if line.endswith("\n") else f"{line.rstrip()}\n"

    def ends_line(self) -> bool:
        return (self.content or "").endswith("\n")

    def is_content(self, line: str, neighbour: str) -> bool:
        forms = (self.content or "", self.line_like(neighbour))
        return line.rstrip("\r\n") in (form.rstrip("\r\n") for form in forms)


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


def _first_match(lines: list[str], edit: LineEdit) -> int | None:
    if edit.match or edit.before is not None or edit.after is not None:
        return next(iter(_matching(lines, edit.match)), None)
    try:
        return next(iter(_matching(lines, edit.content)), None)
    except ArgumentError:  # content was never promised to be a regular expression
        return next((i for i, line in enumerate(lines) if (edit.content or "") in line), None)


def _anchor(lines: list[str], pattern: str | None, argument: str) -> int | None:
    found = _matching(lines, pattern)
    if len(found) > 1:
        raise CommandError(f'Found more than expected occurrences in "{argument}" expression')
    return found[0] if found else None


def _delete(lines: list[str], edit: LineEdit) -> list[str]:
    index = _first_match(lines, edit)
    return lines if index is None else [line for line in lines if line != lines[index]]


def _replace(lines: list[str], edit: LineEdit) -> list[str]:
    index = _first_match(lines, edit)
    if index is None:
        return lines
    return [*lines[:index], edit.line_like(lines[index]), *lines[index + 1 :]]


def _insert(lines: list[str], edit: LineEdit) -> list[str]:
    if edit.location == "start":
        return [f"{(edit.content or '').rstrip()}\n", *lines]
    if edit.location == "end":
        return [*lines, edit.line_like(lines[-1] if lines else "")]
    if edit.location:
        raise ArgumentError(f'Unknown location: "{edit.location}". Use start or end')
    if edit.before is None and edit.after is None:
        raise ArgumentError(
            'On insert either "location" or "before/after" conditions are required.'
        )
    after, before = _anchor(lines, edit.after, "after"), _anchor(lines, edit.before, "before")
    if before is not None:
        return _put_before(lines, before, lines[before], edit)
    if after is not None:
        return _put_after(lines, after, edit)
    raise CommandError("Neither before or after was found in file")


def _ensure(lines: list[str], edit: LineEdit) -> list[str]:
    after, before = _anchor(lines, edit.after, "after"), _anchor(lines, edit.before, "before")
    if after is not None and before is not None:
        between = lines[after + 1 : before]
        if before > after and len(between) <= 1:
            return [*lines[: after + 1], edit.line_like(lines[after]), *lines[before:]]
        if any(edit.is_content(line, line) for line in between):
            return lines
        raise CommandError('Found more than one line between boundaries "before" and "after".')
    if before is not None:
        return _put_before(lines, before, lines[before - 1] if before else "", edit)
    if after is not None:
        return _put_after(lines, after, edit)
    raise CommandError(
        "Wrong conditions? Unable to ensure line: neither 'before' nor 'after' matches a line"
    )


def _put_before(lines: list[str], index: int, neighbour: str, edit: LineEdit) -> list[str]:
    if index and edit.is_content(lines[index - 1], neighbour):
        return lines
    return [*lines[:index], edit.line_like(neighbour), *lines[index:]]


def _put_after(lines: list[str], index: int, edit: LineEdit) -> list[str]:
    head, tail = lines[: index + 1], lines[index + 1 :]
    if tail and edit.is_content(tail[0], lines[index]):
        return lines
    return [*head, edit.line_like(lines[index]), *tail]


_MODES = {"ensure": _ensure, "replace": _replace, "delete": _delete, "insert": _insert}

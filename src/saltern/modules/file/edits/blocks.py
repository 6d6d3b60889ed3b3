"""The edit of `file.blockreplace`.

A marker may share its line with other text, so it can also turn up in another block's marker:
"# begin web" is in "# begin webmail" and in "# begin web mail".
"""

import re

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.text import compile_pattern, split_lines, terminated
from saltern.registry import ArgumentGroup

MARKER_START = "#-- start managed zone --"
MARKER_END = "#-- end managed zone --"

_NAME_CHARACTER = re.compile(r"[\w./-]")
_REST_OF_NAME = re.compile(r"[-.:/@+~=,]*\w")
_ANOTHER_WORD = re.compile(r"\s*\w")


class Placement(ArgumentGroup, frozen=True, kw_only=True):
    """Where a block goes in a file that lacks its markers."""

    append_if_not_found: bool = False
    prepend_if_not_found: bool = False
    insert_before_match: str | None = None
    insert_after_match: str | None = None


def block_body(content: str, append_newline: bool | None) -> str:
    """What stands between the markers. With None, the end marker gets a line of its own."""
    if append_newline is None:
        append_newline = not content.endswith("\n")
    return content.replace("\r\n", "\n") + ("\n" if append_newline else "")


def replace_block(text: str, start: str, end: str, body: str, where: Placement) -> str:
    choices = [field for field in where.__struct_fields__ if getattr(where, field)]
    if len(choices) > 1:
        raise ArgumentError(f"Only one of {' and '.join(choices)} is permitted")
    start, end = _marker(start), _marker(end)
    # The next run would take such a line for the block's edge, and the file would grow for ever.
    if start in body or end in body:
        raise ArgumentError("The content of a block cannot hold its own markers")
    lines = split_lines(text)
    starts = _start_lines(lines, start, end, can_add=bool(choices))
    if not starts:
        index = _position(lines, where)
        return f"{terminated(''.join(lines[:index]))}{start}\n{body}{end}\n{''.join(lines[index:])}"
    kept: list[str] = []
    done = 0
    for first in starts:
        if first >= done:  # or else the two markers are the same, and this line ended a block
            last, column = _find_end(lines, first, start, end)
            kept += [*lines[done : first + 1], body, terminated(lines[last][column:])]
            done = last + 1
    return "".join(kept + lines[done:])


def _marker(text: str) -> str:
    marker = text.rstrip("\r\n")  # a YAML block scalar ends in a newline
    if not marker.strip() or "\n" in marker:
        raise ArgumentError("marker_start and marker_end must each be one line, and not empty")
    return marker


def _start_lines(lines: list[str], start: str, end: str, can_add: bool) -> list[int]:
    """The numbers of the lines that start this block, and not one with a similar marker."""
    if exact := [n for n, line in enumerate(lines) if _is_only(start, line)]:
        return exact
    found = [
        n
        for n, line in enumerate(lines)
        if _holds(start, line, _REST_OF_NAME) and not (start in end != start and end in line)
    ]
    if can_add and not any(_is_only(end, line) for line in lines):
        # A block that was added here would have its markers alone on their lines.
        return [n for n in found if _holds(start, lines[n], _ANOTHER_WORD)]
    end_names_block = start.split()[-1] in end.split()
    for n in found:
        differs = lines[n].strip() != lines[found[0]].strip()
        if differs or (can_add and not (end_names_block or _holds(start, lines[n], _ANOTHER_WORD))):
            raise CommandError(
                f"Cannot tell whether line {n + 1} starts this block or another: marker_start is "
                "only a part of it. Give the whole line, or a marker that it does not contain."
            )
    return found


def _find_end(lines: list[str], first: int, start: str, end: str) -> tuple[int, int]:
    """The line and column of the end marker, which may follow the content on the same line."""
    others = 0  # blocks with similar markers that have started since
    for n, line in enumerate(lines[first + 1 :], first + 1):
        if _is_only(end, line):
            return n, line.index(end)
        if start != end and line.strip() == lines[first].strip():
            break
        if start in line and not (start in end and end in line):
            others += 1
        elif end in line and others:
            others -= 1
        elif end in line:
            column = line.rindex(end) if line.rstrip().endswith(end) else line.index(end)
            if not _continues(end[-1], line[column + len(end) :], _REST_OF_NAME):
                return n, column
    raise CommandError(f"Unterminated marked block. No marker_end closes line {first + 1}.")


def _is_only(marker: str, line: str) -> bool:
    return marker in line and line.strip() == marker.strip()


def _holds(marker: str, line: str, continuation: re.Pattern[str]) -> bool:
    """Whether the line has the marker, with no `continuation` on either side of it."""
    before, found, after = line.partition(marker)
    return bool(found) and not (
        _continues(marker[0], before[::-1], continuation)
        or _continues(marker[-1], after, continuation)
    )


def _continues(edge: str, beyond: str, continuation: re.Pattern[str]) -> bool:
    return bool(_NAME_CHARACTER.match(edge) and continuation.match(beyond))


def _position(lines: list[str], where: Placement) -> int:
    if where.prepend_if_not_found:
        return 0
    if where.append_if_not_found:
        return len(lines)
    if pattern := where.insert_before_match or where.insert_after_match:
        regex = compile_pattern(pattern)
        for index, line in enumerate(lines):
            if regex.search(line):
                return index + 1 if where.insert_after_match else index
    raise CommandError("Cannot edit marked block. Markers were not found in file.")

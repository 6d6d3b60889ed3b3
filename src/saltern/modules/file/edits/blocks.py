"""The edit of `file.blockreplace`."""

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.text import compile_pattern, split_lines, terminated
from saltern.registry import ArgumentGroup

MARKER_START = "#-- start managed zone --"
MARKER_END = "#-- end managed zone --"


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
    if not start or not end:
        raise ArgumentError("marker_start and marker_end cannot be empty")
    # The next run would take such a line for the block's edge, and the file would grow for ever.
    if start in body or end in body:
        raise ArgumentError("The content of a block cannot hold its own markers")
    kept, inside, found = [], False, False
    for line in split_lines(text):
        if inside and end in line and (start in end or start not in line):
            kept += [body, terminated(line[line.index(end) :])]
            inside, found = False, True
        elif not inside or start in line:
            kept.append(line)
            inside = start in line
    if inside:
        raise CommandError("Unterminated marked block. End of file reached before marker_end.")
    if found:
        return "".join(kept)
    index = _position(kept, where)
    block = f"{start}\n{body}{terminated(end)}"
    return terminated("".join(kept[:index])) + block + "".join(kept[index:])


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

"""The `file.line` state."""

from typing import Any

from msgspec.structs import replace

from saltern.modules.file.edits.lines import LineEdit, edit_line
from saltern.modules.file.textfile import dated_backup
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.registry.types import parse_mode
from saltern.states.file.access import Ownership
from saltern.states.file.editing import NO_CHANGES, Rewrite, open_text, rewrite_with_diff
from saltern.states.file.steps import Action


@state("file.line")
def line(
    ctx: Context,
    name: str,
    edit: LineEdit,
    ownership: Ownership,
    show_changes: bool = True,
    backup: bool = False,
    quiet: bool = False,
    create: bool = False,
    file_mode: Any = None,
) -> Plan:
    """Ensure, replace, delete or insert one line.

    mode: `replace` the first line that `match` finds with `content`, or `delete` it; `ensure`
        that `content` is next to the one line that `before` or `after` finds; or `insert` it
        there, or at a `location` (start or end), where it is added again on every run.
    indent: False keeps the indentation of `content`, in place of its neighbour's.
    backup: keep the old file, with the date and time as its suffix.
    create: begin with an empty file if there is none.
    user, group, file_mode: the file's owner and mode.

    Example:
        /etc/hosts:
          file.line:
            - mode: ensure
            - content: 10.0.0.5 db01
            - after: ^127.0.0.1
    """
    file = open_text(name, may_lack=create)
    text = edit_line(file.text, edit)
    access = ownership.access(parse_mode(file_mode))
    if file.differs(text):
        rewrite = rewrite_with_diff(file, text, dated_backup(backup), show_changes)
        return Plan([replace(rewrite, access=access)])
    if file.status is None:
        return Plan([Rewrite(file, text, *_reports({"new": file.path}), access=access)])
    found = file.status
    if drift := access.drift(found):
        return Plan([Action(*_reports(drift), lambda: access.impose(file.path, found))])
    return NO_CHANGES


def _reports(changes: dict[str, Any]) -> tuple[Change, Change]:
    return Change("Changes would be made", changes), Change("Changes were made", changes)

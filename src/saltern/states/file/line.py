"""The `file.line` state."""

from typing import Any

from saltern.modules.file.edits.lines import LineEdit, edit_line
from saltern.modules.file.textfile import dated_backup
from saltern.ops import SetAccess
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Mode
from saltern.states.file.access import Ownership
from saltern.states.file.editing import NO_CHANGES, diff_reports, open_text, plan_edit
from saltern.states.file.showing import Showing


@state("file.line")
def line(
    ctx: ReadContext,
    name: AbsolutePath,
    edit: LineEdit,
    ownership: Ownership,
    showing: Showing,
    backup: bool = False,
    quiet: bool = False,
    create: bool = False,
    file_mode: Mode = None,
) -> Plan:
    """Ensure, replace, delete or insert one line.

    mode: `delete` every line that `match` finds; `replace` those lines with `content`, but only
        the first if `match` finds `content` too; `ensure` that `content` is next to the one line
        that `before` or `after` finds; or `insert` it there, or at a `location` (start or end),
        where it is added again on every run.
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
    with showing.errors():
        text = edit_line(file.text, edit)
    access = ownership.access(file_mode)
    if file.differs(text):
        reports = diff_reports(file, text, showing)
        return plan_edit(ctx, file, text, *reports, backup=dated_backup(backup), access=access)
    if not file.exists:
        return plan_edit(ctx, file, text, *_reports({"new": file.path}), access=access)
    if drift := access.drift(file.found):
        predicted, done = _reports(drift)
        op = SetAccess(file.found.path, access)
        return Plan([Step(op=op, expect=file.found, predicted=predicted, done=done)])
    return NO_CHANGES


def _reports(changes: dict[str, Any]) -> tuple[Change, Change]:
    return Change("Changes would be made", changes), Change("Changes were made", changes)

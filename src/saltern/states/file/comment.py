"""The `file.comment` and `file.uncomment` states."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.file.edits.comments import Commenter
from saltern.modules.file.edits.text import QuotingError
from saltern.modules.file.textfile import TextFile, backup_as
from saltern.registry import Change, Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.editing import open_text, plan_edit
from saltern.states.file.showing import Showing


@state("file.comment")
def comment(
    ctx: ReadContext,
    name: AbsolutePath,
    regex: str,
    showing: Showing,
    char: str = "#",
    backup: Any = ".bak",
    ignore_missing: bool = False,
) -> Plan:
    """Put `char` before each line that starts with `regex`. A `^` rules out indented lines.

    char: the text that starts a comment, of any length.
    backup: the suffix for a copy of the old file; False for none.
    ignore_missing: succeed although there is no such line, commented or not.

    Example:
        /etc/fstab:
          file.comment:
            - regex: ^/swapfile
    """
    file = open_text(name)
    with showing.errors():
        commenter = Commenter(regex, char)
        if file.differs(text := commenter.comment(file.text)):
            return _plan(ctx, file, text, backup, showing, "Commented lines successfully")
        if commenter.finds_commented(file.text):
            return Plan(comment="Pattern already commented")
        if commenter.finds_live(file.text):
            raise StateError("Expected commented lines not found: the ^ rules out indented lines")
        if ignore_missing:
            return Plan(comment="Pattern not found and ignore_missing set to True")
        raise QuotingError("Pattern not found", f": {regex}")


@state("file.uncomment")
def uncomment(
    ctx: ReadContext,
    name: AbsolutePath,
    regex: str,
    showing: Showing,
    char: str = "#",
    backup: Any = ".bak",
) -> Plan:
    """Take `char` off each line that starts with it, however indented, and goes on with `regex`.

    Example:
        /etc/locale.gen:
          file.uncomment:
            - regex: en_GB.UTF-8
    """
    file = open_text(name)
    with showing.errors():
        commenter = Commenter(regex, char)
        if file.differs(text := commenter.uncomment(file.text)):
            return _plan(ctx, file, text, backup, showing, "Uncommented lines successfully")
        if commenter.finds_live(file.text):
            return Plan(comment="Pattern already uncommented")
        raise QuotingError("Pattern not found", f": {regex}")


def _plan(
    ctx: ReadContext, file: TextFile, text: str, backup: Any, showing: Showing, comment: str
) -> Plan:
    predicted = Change(f"File {file.path} is set to be updated", {file.path: "updated"})
    done = showing.report(Change(comment, {"diff": file.diff(text)}))
    return plan_edit(ctx, file, text, predicted, done, backup=backup_as(backup))

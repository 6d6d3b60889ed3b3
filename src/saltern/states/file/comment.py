"""The `file.comment` and `file.uncomment` states."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.file.edits.comments import Commenter
from saltern.modules.file.textfile import TextFile, backup_as
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.editing import Rewrite, open_text


@state("file.comment")
def comment(
    ctx: Context,
    name: str,
    regex: str,
    char: str = "#",
    backup: Any = ".bak",
    ignore_missing: bool = False,
) -> Plan:
    """Put `char` before each line that starts with `regex`.

    backup: the suffix for a copy of the old file; False for none.
    ignore_missing: succeed although there is no such line, commented or not.

    Example:
        /etc/fstab:
          file.comment:
            - regex: ^/swapfile
    """
    file, commenter = open_text(name), Commenter(regex, char)
    if file.differs(text := commenter.comment(file.text)):
        return _plan(file, text, backup, "Commented lines successfully")
    if commenter.finds_commented(file.text):
        return Plan(comment="Pattern already commented")
    if commenter.finds_live(file.text):
        raise StateError(f"Expected commented lines not found: {regex} leaves out the indentation")
    if ignore_missing:
        return Plan(comment="Pattern not found and ignore_missing set to True")
    raise StateError(f"{regex}: Pattern not found")


@state("file.uncomment")
def uncomment(ctx: Context, name: str, regex: str, char: str = "#", backup: Any = ".bak") -> Plan:
    """Take `char` off each line that starts with it and goes on with `regex`.

    Example:
        /etc/locale.gen:
          file.uncomment:
            - regex: en_GB.UTF-8
    """
    file, commenter = open_text(name), Commenter(regex, char)
    if file.differs(text := commenter.uncomment(file.text)):
        return _plan(file, text, backup, "Uncommented lines successfully")
    if commenter.finds_live(file.text):
        return Plan(comment="Pattern already uncommented")
    raise StateError(f"{regex}: Pattern not found")


def _plan(file: TextFile, text: str, backup: Any, comment: str) -> Plan:
    predicted = Change(f"File {file.path} is set to be updated", {file.path: "updated"})
    done = Change(comment, {"diff": file.diff(text)})
    return Plan([Rewrite(file, text, predicted, done, backup_as(backup))])

"""The `file.line` state."""

import stat

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import ArgumentError
from saltern.host.accounts import find_gid, find_uid, gid_of, uid_of
from saltern.host.files import set_access
from saltern.modules.file.edits.lines import LineEdit, edit_line
from saltern.modules.file.textfile import TextFile, dated_backup
from saltern.registry import ArgumentGroup, Change, Context, Plan, Step, state
from saltern.states.file.editing import NO_CHANGES, Rewrite, open_text, rewrite_with_diff


class Ownership(ArgumentGroup, frozen=True):
    user: str | None = None
    group: str | None = None
    file_mode: str | None = None

    def mode(self) -> int | None:
        if self.file_mode is None:
            return None
        if not 0 < len(self.file_mode) <= 5 or self.file_mode.strip("01234567"):
            raise ArgumentError(f"Invalid file_mode '{self.file_mode}': give octal digits")
        return int(self.file_mode, 8)

    def numbers(self) -> dict[str, int | None]:
        return {
            "mode": self.mode(),
            "uid": uid_of(self.user) if self.user else None,
            "gid": gid_of(self.group) if self.group else None,
        }

    def drift(self, file: TextFile) -> dict[str, str]:
        found, changes = file.status, {}
        if found and self.user and find_uid(self.user) != found.st_uid:
            changes["user"] = self.user
        if found and self.group and find_gid(self.group) != found.st_gid:
            changes["group"] = self.group
        if found and self.mode() not in (None, stat.S_IMODE(found.st_mode)):
            changes["mode"] = f"{self.mode():04o}"
        return changes


class _SetOwnership(Struct, frozen=True):
    file: TextFile
    wanted: Ownership

    def predict(self) -> Change:
        return Change("Changes would be made", self.wanted.drift(self.file))

    def apply(self) -> Change:
        to = self.wanted.numbers()
        path, found = self.file.path, self.file.status
        set_access(path, mode=to["mode"], uid=to["uid"], gid=to["gid"], expected=found)
        return Change("Changes were made", self.wanted.drift(self.file))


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
    steps: list[Step] = []
    if file.differs(text):
        rewrite = rewrite_with_diff(file, text, dated_backup(backup), show_changes)
        steps.append(replace(rewrite, access=ownership.numbers))
    elif not file.exists:
        new = {"new": file.path}
        predicted, done = Change("Changes would be made", new), Change("Changes were made", new)
        steps.append(Rewrite(file, text, predicted, done, access=ownership.numbers))
    elif ownership.drift(file):
        steps.append(_SetOwnership(file, ownership))
    return Plan(steps) if steps else NO_CHANGES

"""Changing accounts with BusyBox. It has no usermod or groupmod, so their work is done here."""

import os
from collections.abc import Mapping, Sequence

from saltern.errors import CommandError
from saltern.host.files import look_at
from saltern.host.inputs import one_line
from saltern.host.tools import run_tool
from saltern.modules.file.edits.text import split_lines
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.user import records
from saltern.modules.user.interface import NewUser, UserChange
from saltern.modules.user.tools import move_home, switches, valued
from saltern.registry import Context

_NEEDS_SHADOW = "BusyBox cannot {}: install the package 'shadow'"


class BusyBox:
    def __init__(self, ctx: Context, root: str | None) -> None:
        if root:
            raise CommandError(_NEEDS_SHADOW.format("change the accounts of another root"))
        self._ctx = ctx

    def add_user(self, name: str, user: NewUser) -> None:
        others = [_group(group)[0] for group in user.groups or ()]
        group = _group(user.gid)[0] if user.gid else "users" if user.usergroup is False else None
        # Or a system user would join `nogroup`, and a UID that is some group's GID be refused.
        gid_is_taken = user.uid is not None and records.name_of_group(user.uid)
        if group is None and (user.system or gid_is_taken):
            self.add_group(group := name, None, user.system, non_unique=False)
        # adduser would hand an existing folder to the user, and it makes no parent folder.
        home = user.home or f"/home/{name}"
        if makes_home := user.createhome and not os.path.lexists(home):
            run_tool("mkdir", "-p", "--", os.path.dirname(home.rstrip("/")), umask=0o022)
        values = {"-u": user.uid, "-G": group, "-h": user.home, "-s": user.shell}
        values["-g"] = user.comment or ""  # or it would be "Linux User"
        flags = switches({"-D": True, "-S": user.system, "-H": not makes_home})
        run_tool("adduser", *valued(values), *flags, "--", name)
        for other in others:
            self.set_member(other, name, True)

    def change_user(self, name: str, change: UserChange) -> None:
        old = records.require_user(name)
        if change.new_name:
            raise CommandError(_NEEDS_SHADOW.format("rename a user"))
        taken = {user.pw_uid for user in records.all_users() if user.pw_name != name}
        if change.uid in taken and not change.non_unique:
            raise CommandError(f"UID {change.uid} is in use")
        if change.groups is not None:
            self._set_groups(name, change.groups, change.append_groups)
        if change.move_home and change.home:
            move_home(old.pw_dir, change.home)
        gid = _group(change.gid)[1] if change.gid else None
        columns = {2: change.uid, 3: gid, 4: change.comment, 5: change.home, 6: change.shell}
        self._edit("/etc/passwd", 0, name, columns)
        # As usermod does, hand over the files of a home that is the user's own.
        home = look_at(old.pw_dir)
        if change.uid is not None and home and home.st_uid == old.pw_uid != 0:
            owned = (old.pw_dir, "-xdev", "-user", old.pw_uid)
            run_tool("find", *owned, "-exec", "chown", "-h", change.uid, "{}", "+")

    def _set_groups(self, name: str, groups: Sequence[str], append: bool) -> None:
        wanted = {_group(group)[0] for group in groups}
        present = {group.gr_name for group in records.all_groups() if name in group.gr_mem}
        for group in sorted(wanted - present if append else wanted ^ present):
            self.set_member(group, name, group in wanted)

    def delete_user(self, name: str, with_home: bool, force: bool) -> None:
        """Unlike userdel, deluser would remove any home, even the `/` of `nobody`."""
        user = records.require_user(name)
        home = look_at(user.pw_dir) if with_home else None
        if home and home.st_uid != user.pw_uid:
            raise CommandError(f"{user.pw_dir} is not owned by {name}, so nothing was removed")
        try:
            run_tool("deluser", *switches({"--remove-home": home}), name)
        except CommandError as error:  # by then the user is gone, and the group rightly stays
            if "as their primary group" not in str(error):
                raise

    def add_group(self, name: str, gid: int | None, system: bool, non_unique: bool) -> None:
        run_tool("addgroup", *valued({"-g": gid}), *switches({"-S": system}), "--", name)

    def set_gid(self, name: str, gid: int, non_unique: bool) -> None:
        old = _group(name)[1]
        if records.name_of_group(gid) not in (None, name) and not non_unique:
            raise CommandError(f"GID {gid} is in use")
        self._edit("/etc/group", 0, name, {2: gid})
        self._edit("/etc/passwd", 3, str(old), {3: gid})

    def delete_group(self, name: str) -> None:
        run_tool("delgroup", name)

    def set_member(self, group: str, user: str, is_member: bool) -> None:
        run_tool("addgroup" if is_member else "delgroup", user, group)

    def set_members(self, group: str, users: Sequence[str]) -> None:
        members = [records.require_user(user).pw_name for user in users]
        self._edit("/etc/group", 0, _group(group)[0], {3: ",".join(members)})

    def set_hash(self, name: str, hashed: str) -> None:
        run_tool("chpasswd", "-e", stdin=f"{name}:{hashed}\n")

    def set_locked(self, name: str, locked: bool) -> None:
        run_tool("passwd", "-l" if locked else "-u", name)

    def set_days(self, name: str, column: str, days: int) -> None:
        raise CommandError(_NEEDS_SHADOW.format("set password ageing"))

    def _edit(self, path: str, key_column: int, key: str, columns: Mapping[int, object]) -> None:
        """Set columns in the lines that have `key` in `key_column`."""
        values = {n: one_line(v, "the value", ":") for n, v in columns.items() if v is not None}

        def edited(line: str) -> str:
            fields = line.rstrip("\n").split(":")
            if fields[key_column : key_column + 1] != [key]:
                return line
            return ":".join(values.get(n, field) for n, field in enumerate(fields)) + "\n"

        with SystemFile.locked(self._ctx, path) as file:
            file.store(self._ctx, "".join(map(edited, split_lines(file.text))))


def _group(name_or_gid: str) -> tuple[str, int]:
    for group in records.all_groups():
        if name_or_gid in (group.gr_name, str(group.gr_gid)):
            return group.gr_name, group.gr_gid
    raise CommandError(f"Group '{name_or_gid}' does not exist")

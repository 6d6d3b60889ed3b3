"""Changing accounts with shadow-utils, which most Linux systems have."""

from collections.abc import Iterable, Sequence

from saltern.host.tools import run_tool
from saltern.modules.user.interface import AGEING, NewUser, UserChange
from saltern.modules.user.tools import field_options, switches, valued

_CHAGE_OPTIONS = dict(zip(AGEING, ("-d", "-m", "-M", "-W", "-I", "-E"), strict=True))


class ShadowUtils:
    def __init__(self, root: str | None) -> None:
        self._chroot = ["--root", root] if root else []

    def add_user(self, name: str, user: NewUser) -> None:
        flags = {
            "-U": user.usergroup and not user.gid,
            "-N": user.usergroup is False,
            "-m": user.createhome,
            "-M": not user.createhome,
            "-l": user.nologinit,
            "-o": user.non_unique,
            "-r": user.system,
        }
        self._run("useradd", name, [*field_options(user), *switches(flags)])

    def change_user(self, name: str, change: UserChange) -> None:
        flags = {"-o": change.non_unique, "-m": change.move_home, "-a": change.append_groups}
        options = [*field_options(change), *valued({"-l": change.new_name}), *switches(flags)]
        self._run("usermod", name, options)

    def delete_user(self, name: str, with_home: bool, force: bool) -> None:
        self._run("userdel", name, switches({"-r": with_home, "-f": force}))

    def add_group(self, name: str, gid: int | None, system: bool, non_unique: bool) -> None:
        flags = switches({"-o": non_unique, "-r": system})
        self._run("groupadd", name, [*valued({"-g": gid}), *flags])

    def set_gid(self, name: str, gid: int, non_unique: bool) -> None:
        self._run("groupmod", name, ["-g", gid, *switches({"-o": non_unique})])

    def delete_group(self, name: str) -> None:
        self._run("groupdel", name)

    def set_member(self, group: str, user: str, is_member: bool) -> None:
        self._run("gpasswd", group, ["--add" if is_member else "--delete", user])

    def set_members(self, group: str, users: Sequence[str]) -> None:
        self._run("gpasswd", group, ["--members", ",".join(users)])

    def set_hash(self, name: str, hashed: str) -> None:
        if hashed:
            run_tool("chpasswd", *self._chroot, "-e", stdin=f"{name}:{hashed}\n")
        else:
            self._run("passwd", name, ["-d"])

    def set_locked(self, name: str, locked: bool) -> None:
        self._run("usermod", name, ["--lock" if locked else "--unlock"])

    def set_days(self, name: str, column: str, days: int) -> None:
        self._run("chage", name, [_CHAGE_OPTIONS[column], days])

    def _run(self, tool: str, name: str, options: Iterable[object] = ()) -> None:
        run_tool(tool, *self._chroot, *options, "--", name)

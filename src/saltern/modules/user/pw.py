"""Changing accounts with FreeBSD's pw, and reading its master.passwd."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from saltern.errors import CommandError
from saltern.host.tools import run_tool
from saltern.modules.user import records
from saltern.modules.user.interface import AGEING, NewUser, UserChange, UserFields
from saltern.modules.user.tools import field_options, move_home, switches, valued

_LOCKED = "*LOCKED*"
_DAY = 86400  # seconds


class Pw:
    def __init__(self, root: str | None) -> None:
        self._root = root

    def add_user(self, name: str, user: NewUser) -> None:
        flags = switches({"-m": user.createhome, "-o": user.non_unique})
        self._run("useradd", name, [*_options(user), *flags])

    def change_user(self, name: str, change: UserChange) -> None:
        if change.append_groups:
            for group in change.groups or ():
                self.set_member(group, name, True)
            change = replace(change, groups=None)
        if change.move_home and change.home:  # pw's own -m would make an empty one
            homes = (records.require_user(name, self._root).pw_dir, change.home)
            move_home(*(os.path.join(self._root or "/", home.lstrip("/")) for home in homes))
        if options := [*_options(change), *valued({"-l": change.new_name})]:
            self._run("usermod", name, options)

    def delete_user(self, name: str, with_home: bool, force: bool) -> None:
        self._run("userdel", name, switches({"-r": with_home}))

    def add_group(self, name: str, gid: int | None, system: bool, non_unique: bool) -> None:
        self._run("groupadd", name, [*valued({"-g": gid}), *switches({"-o": non_unique})])

    def set_gid(self, name: str, gid: int, non_unique: bool) -> None:
        self._run("groupmod", name, ["-g", gid])

    def delete_group(self, name: str) -> None:
        self._run("groupdel", name)

    def set_member(self, group: str, user: str, is_member: bool) -> None:
        self._run("groupmod", group, ["-m" if is_member else "-d", user])

    def set_members(self, group: str, users: Sequence[str]) -> None:
        self._run("groupmod", group, ["-M", ",".join(users)])

    def set_hash(self, name: str, hashed: str) -> None:
        if hashed.startswith("!"):
            hashed = _LOCKED + hashed[1:]
        if hashed:
            self._run("usermod", name, ["-H", "0"], stdin=f"{hashed}\n")
        else:
            self._run("usermod", name, ["-w", "none"])

    def set_locked(self, name: str, locked: bool) -> None:
        self._run("lock" if locked else "unlock", name)

    def set_days(self, name: str, column: str, days: int) -> None:
        if column != "expire":
            raise CommandError("FreeBSD keeps password ageing in login classes: use 'loginclass'")
        self._run("usermod", name, ["-e", max(days, 0) * _DAY])

    def _run(self, verb: str, name: str, options: Iterable[object] = (), stdin: str = "") -> None:
        naming = [name] if verb.endswith("lock") else ["-n", name]
        run_tool("pw", *valued({"-R": self._root}), verb, *naming, *options, stdin=stdin)


def master_entries(root: str | None) -> Iterator[dict[str, Any]]:
    """In the form of `shadow.info`, where a lock is a `!` and a day counts from 1970."""
    for name, hashed, _, _, loginclass, change, expire, *_ in records.rows(
        "master.passwd", 10, root
    ):
        if not name.startswith("#"):
            yield dict.fromkeys(AGEING, -1) | {
                "name": name,
                "passwd": hashed.replace(_LOCKED, "!", 1),
                "expire": int(expire or 0) // _DAY or -1,
                "change": int(change or 0),
                "loginclass": loginclass,
            }


def _options(fields: UserFields) -> list[object]:
    return [*field_options(fields), *valued({"-L": fields.loginclass})]

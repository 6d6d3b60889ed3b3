"""What the user, group and shadow functions need from a platform's account tools."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

AGEING = ("lstchg", "min", "max", "warn", "inact", "expire")  # Salt's names for shadow's columns


class UserFields(Struct, frozen=True, kw_only=True):
    """None leaves a field as it is, or as the tools would choose it."""

    uid: int | None = None
    gid: str | None = None  # a number or a name
    groups: Sequence[str] | None = None
    home: str | None = None
    shell: str | None = None
    comment: str | None = None
    loginclass: str | None = None
    non_unique: bool = False


class NewUser(UserFields, frozen=True, kw_only=True):
    system: bool = False
    createhome: bool = True
    nologinit: bool = False
    usergroup: bool | None = None


class UserChange(UserFields, frozen=True, kw_only=True):
    new_name: str | None = None
    move_home: bool = False
    append_groups: bool = False


class Accounts(Protocol):
    """Methods raise CommandError, with the tool's own words. A hash never goes in arguments."""

    def add_user(self, name: str, user: NewUser) -> None: ...

    def change_user(self, name: str, change: UserChange) -> None: ...

    def delete_user(self, name: str, with_home: bool, force: bool) -> None: ...

    def add_group(self, name: str, gid: int | None, system: bool, non_unique: bool) -> None: ...

    def set_gid(self, name: str, gid: int, non_unique: bool) -> None: ...

    def delete_group(self, name: str) -> None: ...

    def set_member(self, group: str, user: str, is_member: bool) -> None: ...

    def set_members(self, group: str, users: Sequence[str]) -> None: ...

    def set_hash(self, name: str, hashed: str) -> None:
        """An empty one means no password. A `!` before it locks it."""

    def set_locked(self, name: str, locked: bool) -> None: ...

    def set_days(self, name: str, column: str, days: int) -> None: ...

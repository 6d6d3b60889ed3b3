"""Who owns a path and who may use it: the arguments that say so, and how a path falls short."""

import os
import stat
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, StateError
from saltern.host.accounts import find_gid, find_uid, gid_of, uid_of
from saltern.host.files import make_folders, set_access
from saltern.registry import ArgumentGroup
from saltern.registry.types import show_mode


class Access(Struct, frozen=True):
    """The wanted owner and mode. None leaves that part as it is.

    Names are resolved anew when a step is applied: an earlier state may create the account.
    """

    user: str | int | None = None
    group: str | int | None = None
    mode: int | None = None

    def drift(self, found: os.stat_result) -> dict[str, Any]:
        """What must change, in the form of Salt's `changes`. A link has no mode of its own."""
        changes: dict[str, Any] = {}
        if self.user is not None and find_uid(self.user) != found.st_uid:
            changes["user"] = self.user
        if self.group is not None and find_gid(self.group) != found.st_gid:
            changes["group"] = self.group
        if self.mode not in (None, stat.S_IMODE(found.st_mode)) and not stat.S_ISLNK(found.st_mode):
            changes["mode"] = show_mode(self.mode or 0)
        return changes

    def resolve(self) -> dict[str, Any]:
        """The keywords for the functions of `host.files`."""
        return {
            "uid": None if self.user is None else uid_of(self.user),
            "gid": None if self.group is None else gid_of(self.group),
            "mode": self.mode,
        }

    def with_mode(self, mode: int | None) -> "Access":
        return Access(self.user, self.group, mode)

    def impose(self, path: str, found: os.stat_result) -> None:
        """Give this access to the very file that was `found` at `path`."""
        follow = not stat.S_ISLNK(found.st_mode)
        set_access(
            path, **self.resolve(), follow_symlinks=follow, identity=(found.st_dev, found.st_ino)
        )


class Ownership(ArgumentGroup, frozen=True, kw_only=True):
    user: Any = None
    group: Any = None
    owner: Any = None  # a common slip for `user`, which Salt forgives

    def access(self, mode: int | None = None) -> Access:
        user = _account("user", self.user)
        if user is None:
            user = _account("owner", self.owner)
        return Access(user, _account("group", self.group), mode)

    @property
    def warnings(self) -> list[str]:
        if self.owner is None:
            return []
        fate = "ignored" if self.user else "taken as 'user'"
        return [f"'owner' is not an argument of file states, and was {fate}. Write 'user'."]


class WindowsAccess(ArgumentGroup, frozen=True, kw_only=True):
    """Trees that serve both platforms pass these everywhere. They mean nothing on POSIX."""

    win_owner: Any = None
    win_perms: Any = None
    win_deny_perms: Any = None
    win_inheritance: Any = None
    win_perms_reset: Any = None


class Parents(Struct, frozen=True):
    """What to do about missing folders above a path."""

    create: bool = False
    access: Access = Access()

    def ensure(self, path: str, complaint: str) -> None:
        folder = os.path.dirname(path)
        if not os.path.isdir(folder):
            if not self.create:
                raise StateError(complaint)
            make_folders(folder, **self.access.resolve())


def folder_mode_for(file_mode: int | None) -> int | None:
    """Let whoever may use a file reach it: 640 gives 750."""
    if file_mode is None:
        return None
    return file_mode & 0o777 | sum(bit for bit in (0o100, 0o10, 0o1) if file_mode & bit * 7)


def _account(argument: str, value: Any) -> str | int | None:
    if value is None or value == "" or value is False:
        return None
    if isinstance(value, str) or (type(value) is int and 0 <= value < 2**32 - 1):
        return value
    raise ArgumentError(f"'{argument}' must be a name or a number, not {value!r:.100}")

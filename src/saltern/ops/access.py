"""Who owns a path and who may use it."""

import os
from typing import Any

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.accounts import find_gid, find_uid, gid_of, uid_of
from saltern.host.files import make_folders
from saltern.host.found import Found


class Access(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An owner and a mode. None leaves that part as it is.

    Names are resolved when an operation is applied: an earlier state may create the account.
    """

    user: str | int | None = None
    group: str | int | None = None
    mode: int | None = None

    @classmethod
    def of(cls, found: Found) -> "Access":
        return cls(user=found.uid, group=found.gid, mode=found.mode)

    def with_mode(self, mode: int | None) -> "Access":
        return Access(user=self.user, group=self.group, mode=mode)

    def drift(self, found: Found) -> dict[str, Any]:
        """What must change, in the form of Salt's `changes`. A link has no mode of its own."""
        changes: dict[str, Any] = {}
        if self.user is not None and find_uid(self.user) != found.uid:
            changes["user"] = self.user
        if self.group is not None and find_gid(self.group) != found.gid:
            changes["group"] = self.group
        if self.mode not in (None, found.mode) and found.kind != "link":
            changes["mode"] = f"{self.mode:04o}"
        return changes

    def resolve(self) -> dict[str, Any]:
        """The keywords for the functions of `host.files`."""
        return {
            "uid": None if self.user is None else uid_of(self.user),
            "gid": None if self.group is None else gid_of(self.group),
            "mode": self.mode,
        }


class Parents(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What to do about missing folders above a path: create them, or fail with `error`."""

    create: bool = False
    access: Access = Access()
    error: str = "Parent directory not present"

    def ensure(self, path: str) -> None:
        folder = os.path.dirname(path)
        if not os.path.isdir(folder):
            if not self.create:
                raise CommandError(self.error)
            make_folders(folder, **self.access.resolve())

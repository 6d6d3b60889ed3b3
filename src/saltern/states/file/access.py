"""The arguments that say who owns a path."""

from typing import Any

from saltern.ops import Access, Found
from saltern.registry import ArgumentGroup, ReadContext
from saltern.registry.types import Account


class Ownership(ArgumentGroup, frozen=True, kw_only=True):
    user: Account = None
    group: Account = None
    owner: Account = None  # a common slip for `user`, which Salt forgives

    def access(self, mode: int | None = None) -> Access:
        user = self.owner if self.user is None else self.user
        return Access(user=user, group=self.group, mode=mode)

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


def folder_mode_for(file_mode: int | None) -> int | None:
    """Let whoever may use a file reach it: 640 gives 750."""
    if file_mode is None:
        return None
    return file_mode & 0o777 | sum(bit for bit in (0o100, 0o10, 0o1) if file_mode & bit * 7)


def with_defaults(ctx: ReadContext, access: Access, inherited: Found | None = None) -> Access:
    """Fill in an owner that was not given: the running user, and the user's own group."""
    host, user, group = ctx.host, access.user, access.group
    if user is None:
        user = host.user_name(inherited.uid if inherited else host.uid)
    if group is None:
        gid = inherited.gid if inherited else host.primary_gid(user)
        group = None if gid is None else host.group_name(gid)
    return Access(user=user, group=group, mode=access.mode)

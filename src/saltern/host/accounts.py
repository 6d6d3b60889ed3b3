"""Users and groups, by name and by number. Nothing is cached: a state may just have added one."""

import grp
import pwd

from saltern.errors import CommandError


def find_uid(user: str | int) -> int | None:
    """The number of a user; None for an unknown name. A number needs no account."""
    if isinstance(user, int):
        return user
    try:
        return pwd.getpwnam(user).pw_uid
    except (KeyError, ValueError):
        return int(user) if user.isdecimal() else None


def find_gid(group: str | int) -> int | None:
    """The number of a group; None for an unknown name. A number needs no group."""
    if isinstance(group, int):
        return group
    try:
        return grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        return int(group) if group.isdecimal() else None


def uid_of(user: str | int) -> int:
    if (uid := find_uid(user)) is None:
        raise CommandError(f"User {user} is not available")
    return uid


def gid_of(group: str | int) -> int:
    if (gid := find_gid(group)) is None:
        raise CommandError(f"Group {group} is not available")
    return gid


def user_name(uid: int) -> str | int:
    """The name of a user, or the number again if it has no account."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return uid


def group_name(gid: int) -> str | int:
    """The name of a group, or the number again if there is no such group."""
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return gid


def primary_gid(user: str | int) -> int | None:
    """The number of a user's own group; None if there is no such account."""
    try:
        return pwd.getpwuid(uid_of(user)).pw_gid
    except (KeyError, CommandError):
        return None

"""Reading users and groups: this host's through its name service, another root's from its files."""

import grp
import os
import pwd
from collections.abc import Iterator
from typing import Any

from saltern.errors import CommandError

GECOS_FIELDS = ("fullname", "roomnumber", "workphone", "homephone", "other")


def find_user(name: str, root: str | None = None) -> pwd.struct_passwd | None:
    if root:
        return next((user for user in all_users(root) if user.pw_name == name), None)
    try:
        return pwd.getpwnam(name)
    except (KeyError, ValueError):
        return None


def require_user(name: str, root: str | None = None) -> pwd.struct_passwd:
    if user := find_user(name, root):
        return user
    raise CommandError(f"User '{name}' does not exist")


def find_group(name: str, root: str | None = None) -> grp.struct_group | None:
    if root:
        return next((group for group in all_groups(root) if group.gr_name == name), None)
    try:
        return grp.getgrnam(name)
    except (KeyError, ValueError):
        return None


def all_users(root: str | None = None) -> list[pwd.struct_passwd]:
    if not root:
        return pwd.getpwall()
    return [
        pwd.struct_passwd((*row[:2], int(row[2]), int(row[3]), *row[4:]))
        for row in rows("passwd", 7, root)
        if row[2].isdecimal() and row[3].isdecimal()
    ]


def all_groups(root: str | None = None) -> list[grp.struct_group]:
    if not root:
        return grp.getgrall()
    return [
        grp.struct_group((name, password, int(gid), members.split(",") if members else []))
        for name, password, gid, members in rows("group", 4, root)
        if gid.isdecimal()
    ]


def rows(table: str, width: int, root: str | None) -> Iterator[list[str]]:
    """The well-formed lines of a colon-separated file in /etc."""
    path = os.path.join(root or "/", "etc", table)
    with open(path, encoding="utf-8", errors="replace") as file:
        yield from (row for line in file if len(row := line.rstrip("\n").split(":")) == width)


def groups_of(user: pwd.struct_passwd, root: str | None = None) -> list[str]:
    """The names of a user's groups, with the primary one."""
    known = all_groups(root)
    names = {group.gr_name for group in known if user.pw_name in group.gr_mem}
    # A directory service may answer for a user's groups and yet not list them all.
    gids = {user.pw_gid} if root else set(os.getgrouplist(user.pw_name, user.pw_gid))
    gids -= {group.gr_gid for group in known if group.gr_name in names} - {user.pw_gid}
    return sorted(names.union(filter(None, (name_of_group(gid, root) for gid in gids))))


def name_of_group(gid: int, root: str | None = None) -> str | None:
    if root:
        return next((group.gr_name for group in all_groups(root) if group.gr_gid == gid), None)
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return None


def split_gecos(gecos: str) -> dict[str, str]:
    return dict.fromkeys(GECOS_FIELDS, "") | dict(
        zip(GECOS_FIELDS, gecos.split(",", 4), strict=False)
    )


def describe_user(user: pwd.struct_passwd, root: str | None = None) -> dict[str, Any]:
    return {
        "gid": user.pw_gid,
        "groups": groups_of(user, root),
        "home": user.pw_dir,
        "name": user.pw_name,
        "passwd": user.pw_passwd,
        "shell": user.pw_shell,
        "uid": user.pw_uid,
        **split_gecos(user.pw_gecos),
    }


def describe_group(group: grp.struct_group) -> dict[str, Any]:
    return {
        "name": group.gr_name,
        "passwd": group.gr_passwd,
        "gid": group.gr_gid,
        "members": group.gr_mem,
    }

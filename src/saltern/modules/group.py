"""Groups of users. A function that changes one returns True, or fails in its tool's words."""

from typing import Any

from saltern.modules.user import records
from saltern.modules.user.provider import open_accounts
from saltern.modules.user.tools import account_name
from saltern.registry import Context, execution
from saltern.registry.types import Names


@execution("group.info", effect="reads")
def info(ctx: Context, name: str, root: str | None = None) -> dict[str, Any]:
    """Describe a group; {} if there is none. `root` reads another system's files.

    Example: salt '*' group.info adm
    """
    group = records.find_group(name, root)
    return records.describe_group(group) if group else {}


@execution("group.getent", effect="reads")
def getent(ctx: Context, refresh: bool = False, root: str | None = None) -> list[dict[str, Any]]:
    """Describe every group. The answer is always fresh, so `refresh` changes nothing.

    Example: salt '*' group.getent
    """
    return [records.describe_group(group) for group in records.all_groups(root)]


@execution("group.add", effect="writes", unsupported=("local",))
def add(
    ctx: Context,
    name: str,
    gid: int | None = None,
    system: bool = False,
    root: str | None = None,
    non_unique: bool = False,
) -> bool:
    """Create a group. `non_unique` lets it share its number with another.

    Example: salt '*' group.add deploy 1500
    """
    shares_gid = non_unique and gid is not None
    open_accounts(ctx, root).add_group(account_name(name), gid, system, shares_gid)
    return True


@execution("group.delete", effect="writes", unsupported=("local",))
def delete(ctx: Context, name: str, root: str | None = None) -> bool:
    """Delete a group.

    Example: salt '*' group.delete deploy
    """
    open_accounts(ctx, root).delete_group(account_name(name))
    return True


@execution("group.chgid", effect="writes")
def chgid(
    ctx: Context, name: str, gid: int, root: str | None = None, non_unique: bool = False
) -> bool:
    """Change a group's number. Files keep the old one.

    Example: salt '*' group.chgid deploy 1600
    """
    open_accounts(ctx, root).set_gid(account_name(name), gid, non_unique)
    return True


@execution("group.adduser", effect="writes")
def adduser(ctx: Context, name: str, username: str, root: str | None = None) -> bool:
    """Add a user to a group.

    Example: salt '*' group.adduser adm ada
    """
    open_accounts(ctx, root).set_member(account_name(name), account_name(username), True)
    return True


@execution("group.deluser", effect="writes")
def deluser(ctx: Context, name: str, username: str, root: str | None = None) -> bool:
    """Take a user out of a group, if they are in it.

    Example: salt '*' group.deluser adm ada
    """
    if username in info(ctx, name, root).get("members", ()):
        open_accounts(ctx, root).set_member(account_name(name), account_name(username), False)
    return True


@execution("group.members", effect="writes")
def members(ctx: Context, name: str, members_list: Names, root: str | None = None) -> bool:
    """Make these users a group's only members.

    Example: salt '*' group.members adm ada,grace
    """
    open_accounts(ctx, root).set_members(account_name(name), [*map(account_name, members_list)])
    return True

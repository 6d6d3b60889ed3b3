"""The user functions that change nothing."""

from typing import Any

from saltern.modules import shadow
from saltern.modules.user import records
from saltern.registry import Context, execution


@execution("user.info", effect="reads")
def info(ctx: Context, name: str, root: str | None = None) -> dict[str, Any]:
    """Describe an account; {} if there is none. `root` reads another system's files.

    Example: salt '*' user.info deploy
    """
    user = records.find_user(name, root)
    return records.describe_user(user, root) if user else {}


@execution("user.getent", effect="reads")
def getent(ctx: Context, refresh: bool = False, root: str | None = None) -> list[dict[str, Any]]:
    """Describe every account. The answer is always fresh, so `refresh` changes nothing.

    Example: salt '*' user.getent
    """
    return [records.describe_user(user, root) for user in records.all_users(root)]


@execution("user.list_users", effect="reads")
def list_users(ctx: Context, root: str | None = None) -> list[str]:
    """List the names of all accounts.

    Example: salt '*' user.list_users
    """
    return sorted(user.pw_name for user in records.all_users(root))


@execution("user.list_groups", effect="reads")
def list_groups(ctx: Context, name: str) -> list[str]:
    """List a user's groups, the primary one among them.

    Example: salt '*' user.list_groups deploy
    """
    user = records.find_user(name)
    return records.groups_of(user) if user else []


@execution("user.primary_group", effect="reads")
def primary_group(ctx: Context, name: str) -> str:
    """Name a user's primary group.

    Example: salt '*' user.primary_group deploy
    """
    gid = records.require_user(name).pw_gid
    return records.name_of_group(gid) or str(gid)


@execution("user.get_loginclass", effect="reads")
def get_loginclass(ctx: Context, name: str) -> str:
    """Name a user's login class on FreeBSD; "" for the default, and on other systems.

    Example: salt '*' user.get_loginclass ada
    """
    return str(shadow.info(ctx, name).get("loginclass", ""))

"""Users and their permissions. A password never appears on a command line."""

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.modules.rabbitmq.tools import RefusedError, by_key, control, rows
from saltern.registry import Context, execution
from saltern.registry.types import Texts


@execution("rabbitmq.list_users", effect="reads")
def list_users(ctx: Context, runas: str | None = None) -> dict[str, list[str]]:
    """Give each user's tags.

    Example: salt mq01 rabbitmq.list_users
    """
    users = by_key(rows(runas, "list_users"), "user")
    return {name: user["tags"] for name, user in users.items()}


@execution("rabbitmq.user_exists", effect="reads")
def user_exists(ctx: Context, name: str, runas: str | None = None) -> bool:
    """Tell whether there is such a user.

    Example: salt mq01 rabbitmq.user_exists shop
    """
    return name in list_users(ctx, runas)


@execution("rabbitmq.add_user", effect="writes")
def add_user(
    ctx: Context, name: str, password: str | None = None, runas: str | None = None
) -> dict[str, str]:
    """Add a user. One without a password cannot log in by password.

    Example: salt mq01 rabbitmq.add_user shop s3cret
    """
    import secrets

    first = secrets.token_hex() if password is None else password
    control(runas, "add_user", name, stdin=_typed(first))
    if password is None:
        clear_password(ctx, name, runas)
    return {"Added": f'Adding user "{name}" ...'}


@execution("rabbitmq.delete_user", effect="writes")
def delete_user(ctx: Context, name: str, runas: str | None = None) -> dict[str, str]:
    """Delete a user.

    Example: salt mq01 rabbitmq.delete_user guest
    """
    return {"Deleted": control(runas, "delete_user", name)}


@execution("rabbitmq.change_password", effect="writes")
def change_password(
    ctx: Context, name: str, password: str, runas: str | None = None
) -> dict[str, str]:
    """Set a user's password.

    Example: salt mq01 rabbitmq.change_password shop s3cret
    """
    return {"Password Changed": control(runas, "change_password", name, stdin=_typed(password))}


@execution("rabbitmq.clear_password", effect="writes")
def clear_password(ctx: Context, name: str, runas: str | None = None) -> dict[str, str]:
    """Take a user's password away.

    Example: salt mq01 rabbitmq.clear_password shop
    """
    return {"Password Cleared": control(runas, "clear_password", name)}


@execution("rabbitmq.check_password", effect="reads")
def check_password(ctx: Context, name: str, password: str, runas: str | None = None) -> bool:
    """Tell whether a user can log in with this password.

    Example: salt mq01 rabbitmq.check_password shop s3cret
    """
    try:
        control(runas, "authenticate_user", name, stdin=_typed(password))
    except RefusedError as error:
        if "failed to authenticate" not in str(error):
            raise
        return False
    return True


@execution("rabbitmq.set_user_tags", effect="writes")
def set_user_tags(ctx: Context, name: str, tags: Texts, runas: str | None = None) -> dict[str, str]:
    """Replace a user's tags.

    Example: salt mq01 rabbitmq.set_user_tags ada administrator
    """
    return {"Tag(s) set": control(runas, "set_user_tags", name, *tags)}


@execution("rabbitmq.set_permissions", effect="writes")
def set_permissions(
    ctx: Context,
    vhost: str,
    user: str,
    conf: str = ".*",
    write: str = ".*",
    read: str = ".*",
    runas: str | None = None,
) -> dict[str, str]:
    """Set the patterns of what a user may configure, write and read in a virtual host.

    Example: salt mq01 rabbitmq.set_permissions / shop read='^orders'
    """
    said = control(runas, "set_permissions", user, conf, write, read, options=[f"--vhost={vhost}"])
    return {"Permissions Set": said}


@execution("rabbitmq.list_permissions", effect="reads")
def list_permissions(
    ctx: Context, vhost: str, runas: str | None = None
) -> dict[str, dict[str, str]]:
    """Give each user's permissions in a virtual host.

    Example: salt mq01 rabbitmq.list_permissions /
    """
    return by_key(rows(runas, "list_permissions", vhost=vhost), "user")


@execution("rabbitmq.list_user_permissions", effect="reads")
def list_user_permissions(
    ctx: Context, name: str, runas: str | None = None
) -> dict[str, dict[str, str]]:
    """Give a user's permissions in each virtual host.

    Example: salt mq01 rabbitmq.list_user_permissions shop
    """
    return by_key(rows(runas, "list_user_permissions", name), "vhost")


def _typed(password: str) -> str:
    """rabbitmqctl trims the line that it reads, and would so set another password."""
    if not password or password != password.strip():
        raise ArgumentError("A RabbitMQ password cannot be empty, or start or end with a space")
    return one_line(password, "the password") + "\n"

"""A network device's accounts, through NAPALM."""

from saltern.modules.net.candidate import load_driver_template
from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution
from saltern.registry.types import Table


@execution("users.config", effect="reads", on="device")
def config(ctx: Context) -> Reply:
    """Give each user's level, password hash and SSH keys.

    Example: salt edge1 users.config
    """
    return napalm_call(ctx, "get_users")


@execution("users.set_users", effect="writes", on="device")
def set_users(ctx: Context, users: Table, test: bool = False, commit: bool = True) -> Reply:
    """Add or change users, described as `users.config` gives them.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 users.set_users '{ada: {level: 15}}'
    """
    return load_driver_template(ctx, "set_users", test, commit, users=users)


@execution("users.delete_users", effect="writes", on="device")
def delete_users(ctx: Context, users: Table, test: bool = False, commit: bool = True) -> Reply:
    """Remove users, or only the parts of them that are described.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 users.delete_users '{ada: {}}'
    """
    return load_driver_template(ctx, "delete_users", test, commit, users=users)

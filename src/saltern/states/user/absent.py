"""user.absent."""

from saltern.errors import CommandError, StateError
from saltern.modules.user.changing import delete
from saltern.modules.user.records import find_group, find_user, groups_of
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery


@state("user.absent", unsupported=("local",))
def absent(ctx: Context, name: str, purge: bool = False, force: bool = False) -> Plan:
    """Keep an account deleted. `purge` takes its home too; `force` deletes it while it is in use.

    Example:
        intern:
          user.absent:
            - purge: True
    """
    user = find_user(name)
    if user is None:
        return Plan(comment=f"User {name} is not present")
    groups = groups_of(user)

    def removed() -> dict[str, str]:
        gone = [f"{group} group" for group in groups if not find_group(group)]
        return {} if find_user(name) else dict.fromkeys([*gone, name], "removed")

    def remove() -> Change:
        try:
            delete(ctx, name, purge, force)
        except CommandError as error:  # userdel can fail on the home after the account has gone
            raise StateError(f"Failed to remove user {name}: {error}", removed()) from None
        return Change(f"Removed user {name}", removed())

    return Plan([Discovery(Change(f"User {name} set for removal"), remove)])

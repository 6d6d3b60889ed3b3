"""user.absent."""

from typing import Any

from saltern.errors import StateError
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state


@state("user.absent", unsupported=("local",))
def absent(ctx: ReadContext, name: str, purge: bool = False, force: bool = False) -> Plan:
    """Keep an account deleted. `purge` takes its home too; `force` deletes it while it is in use.

    Example:
        intern:
          user.absent:
            - purge: True
    """
    if not (user := ctx.call("user.info", name)):
        return Plan(comment=f"User {name} is not present")
    groups = [group for group in user.get("groups", ()) if ctx.call("group.info", group)]
    step = Step(
        op=Call.of("user.delete", name, purge, force),
        expect=Call.of("user.info", name).answering(user),
        predicted=Change(f"User {name} set for removal"),
        done=_removed(name, groups),
        failed=_not_removed(name, groups),
    )
    return Plan([step])


@reporter
def _removed(ctx: ReadContext, succeeded: Any, name: str, groups: list[str]) -> Change:
    if succeeded is False:
        raise StateError(f"Failed to remove user {name}")
    return Change(f"Removed user {name}", _changes(ctx, name, groups))


@reporter
def _not_removed(ctx: ReadContext, cause: str, name: str, groups: list[str]) -> Change:
    """userdel can fail on the home after the account has gone."""
    changes = {} if ctx.call("user.info", name) else _changes(ctx, name, groups)
    return Change(f"Failed to remove user {name}: {cause}", changes)


def _changes(ctx: ReadContext, name: str, groups: list[str]) -> dict[str, str]:
    gone = [f"{group} group" for group in groups if not ctx.call("group.info", group)]
    return dict.fromkeys([*gone, name], "removed")

"""The states of groups."""

from typing import Any

from saltern.errors import ArgumentError, CommandError, StateError
from saltern.modules import group
from saltern.modules.user.records import name_of_group
from saltern.modules.user.tools import account_name, account_names
from saltern.registry import ArgumentGroup, Change, Context, Plan, state
from saltern.states.file.steps import Action, Discovery


class Members(ArgumentGroup, frozen=True, kw_only=True):
    addusers: Any = None
    delusers: Any = None
    members: Any = None

    def drift(self, held: list[str]) -> dict[str, Any]:
        joining, leaving = account_names(self.addusers), account_names(self.delusers)
        if self.members is not None:
            if joining or leaving:
                raise ArgumentError("Give either 'members', or 'addusers' and 'delusers'")
            members = account_names(self.members)
            return {} if set(members) == set(held) else {"members": members}
        if both := set(joining) & set(leaving):
            raise ArgumentError(f"'addusers' and 'delusers' both name {', '.join(sorted(both))}")
        drift = {
            "addusers": [user for user in joining if user not in held],
            "delusers": [user for user in leaving if user in held],
        }
        return {key: users for key, users in drift.items() if users}


@state("group.present", unsupported=("local",))
def present(
    ctx: Context,
    name: str,
    gid: int | None = None,
    system: bool = False,
    non_unique: bool = False,
    *,
    wanted: Members,
) -> Plan:
    """Keep a group. `members` are all its users; `addusers` and `delusers` leave others alone.

    Example:
        deploy:
          group.present:
            - gid: 1500
            - addusers: [ada]
    """
    found = group.info(ctx, account_name(name))
    renumbered = {"gid": gid} if found and gid not in (None, found["gid"]) else {}
    drift = renumbered | wanted.drift(found.get("members", []))

    def create() -> Change:
        if gid is not None and not non_unique and (holder := name_of_group(gid)):
            raise StateError(
                f"Group {name} is not present but gid {gid} is already taken by group {holder}"
            )
        group.add(ctx, name, gid, system, non_unique=non_unique)
        _impose(ctx, name, drift, non_unique, found)
        return Change(f"New group {name} created", group.info(ctx, name))

    if not found:
        return Plan([Discovery(Change(f"Group {name} set to be added"), create)])
    if not drift:
        return Plan(comment=f"Group {name} is present and up to date")
    lines = "".join(f"{key}: {value}\n" for key, value in drift.items())
    comment = f"The following group attributes are set to be changed:\n{lines}"
    done = Change(comment, {"Final": "All changes applied successfully"})
    step = Action(Change(comment), done, lambda: _impose(ctx, name, drift, non_unique, found))
    return Plan([step])


def _impose(
    ctx: Context, name: str, drift: dict[str, Any], non_unique: bool, before: dict[str, Any]
) -> None:
    try:
        if "gid" in drift:
            group.chgid(ctx, name, drift["gid"], non_unique=non_unique)
        if "members" in drift:
            group.members(ctx, name, drift["members"])
        for user in drift.get("delusers", ()):
            group.deluser(ctx, name, user)
        for user in drift.get("addusers", ()):
            group.adduser(ctx, name, user)
    except CommandError as error:
        changes = {key: new for key, new in group.info(ctx, name).items() if new != before.get(key)}
        raise StateError(f"Some changes could not be applied: {error}", changes) from None


@state("group.absent", unsupported=("local",))
def absent(ctx: Context, name: str) -> Plan:
    """Keep a group deleted.

    Example:
        interns:
          group.absent: []
    """
    if not group.info(ctx, name):
        return Plan(comment="Group not present")
    predicted = Change(f"Group {name} is set for removal")
    done = Change(f"Removed group {name}", {name: ""})
    return Plan([Action(predicted, done, lambda: group.delete(ctx, name))])

"""The states of groups."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.user.tools import account_name
from saltern.ops import Call
from saltern.registry import (
    ArgumentGroup,
    Change,
    Plan,
    ReadContext,
    Step,
    blocked,
    reporter,
    state,
)
from saltern.registry.types import Names
from saltern.states._calls import given


class Members(ArgumentGroup, frozen=True, kw_only=True):
    addusers: Names = ()
    delusers: Names = ()
    members: Names | None = None

    def drift(self, held: list[str]) -> dict[str, Any]:
        if self.members is not None:
            if self.addusers or self.delusers:
                raise ArgumentError("Give either 'members', or 'addusers' and 'delusers'")
            members = [account_name(user) for user in self.members]
            return {} if set(members) == set(held) else {"members": members}
        if both := set(self.addusers) & set(self.delusers):
            raise ArgumentError(f"'addusers' and 'delusers' both name {', '.join(sorted(both))}")
        drift = {
            "addusers": [account_name(user) for user in self.addusers if user not in held],
            "delusers": [user for user in self.delusers if user in held],
        }
        return {key: users for key, users in drift.items() if users}


@state("group.present", unsupported=("local",))
def present(
    ctx: ReadContext,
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
    answer = ctx.call("group.info", account_name(name))
    found = answer or {}
    renumbered = {"gid": gid} if found and gid not in (None, found["gid"]) else {}
    drift = renumbered | wanted.drift(found.get("members", []))
    sharing = {"non_unique": True} if non_unique else {}
    calls = _calls(name, drift, sharing)
    if not found:
        predicted = Change(f"Group {name} set to be added")
        if gid is not None and not non_unique and (holder := ctx.host.group_name(gid)) != gid:
            cause = f"Group {name} is not present but gid {gid} is already taken by group {holder}"
            return Plan([blocked(predicted, cause)])
        options = given(gid=gid, system=system or None) | sharing
        calls.insert(0, Call.of("group.add", name, **options))
        ending = Step(predicted=predicted, done=_created(name))
    elif drift:
        lines = "".join(f"{key}: {value}\n" for key, value in drift.items())
        comment = f"The following group attributes are set to be changed:\n{lines}"
        done = Change(comment, {"Final": "All changes applied successfully"})
        ending = Step(predicted=Change(comment), done=done)
    else:
        return Plan(comment=f"Group {name} is present and up to date")
    seen, failed = Call.of("group.info", name).answering(answer), _partly_changed(name, found)
    first, *others = calls
    steps = [Step(op=call, failed=failed) for call in others]
    return Plan([Step(op=first, expect=seen, failed=failed), *steps, ending])


def _calls(name: str, drift: dict[str, Any], sharing: dict[str, bool]) -> list[Call]:
    calls = [Call.of("group.chgid", name, drift["gid"], **sharing)] if "gid" in drift else []
    if "members" in drift:
        calls.append(Call.of("group.members", name, ",".join(drift["members"])))
    calls += [Call.of("group.deluser", name, user) for user in drift.get("delusers", ())]
    return calls + [Call.of("group.adduser", name, user) for user in drift.get("addusers", ())]


@reporter
def _created(ctx: ReadContext, _: None, name: str) -> Change:
    return Change(f"New group {name} created", ctx.call("group.info", name))


@reporter
def _partly_changed(ctx: ReadContext, cause: str, name: str, before: dict[str, Any]) -> Change:
    now = ctx.call("group.info", name) or {}
    changes = {key: new for key, new in now.items() if new != before.get(key)}
    return Change(f"Some changes could not be applied: {cause}" if now else cause, changes)


@state("group.absent", unsupported=("local",))
def absent(ctx: ReadContext, name: str) -> Plan:
    """Keep a group deleted.

    Example:
        interns:
          group.absent: []
    """
    if not (found := ctx.call("group.info", name)):
        return Plan(comment="Group not present")
    step = Step(
        op=Call.of("group.delete", name),
        expect=Call.of("group.info", name).answering(found),
        predicted=Change(f"Group {name} is set for removal"),
        done=Change(f"Removed group {name}", {name: ""}),
    )
    return Plan([step])

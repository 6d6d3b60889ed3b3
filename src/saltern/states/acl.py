"""The states of POSIX access control lists."""

from collections.abc import Callable, Iterator
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.acl import BITS, parse_perms, parse_type, show_bits
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Names
from saltern.states._calls import ask
from saltern.states._readiness import once_ready

_CONVERGED = "Permissions are in the desired state"


@state("acl.present")
def present(
    ctx: ReadContext,
    name: AbsolutePath,
    acl_type: str,
    acl_name: Any = "",
    perms: Any = "",
    recurse: bool = False,
    force: bool = False,
) -> Plan:
    """Keep an entry in a path's ACL and, with `recurse`, in those of all below it.

    `acl_type` is `user`, `group`, `mask` or `other`, or `default:` one of these. With no
    `acl_name` the entry is the owner's. `X` in `perms` is `x` for folders and programs alone.
    With `force`, all other entries are removed whenever this one has to be set.

    Example:
        /srv/share:
          acl.present:
            - acl_type: group
            - acl_name: audit
            - perms: rX
            - recurse: True
    """
    return list_present(ctx, name, acl_type, [str(acl_name)], perms, recurse, force)


@state("acl.list_present")
def list_present(
    ctx: ReadContext,
    name: AbsolutePath,
    acl_type: str,
    acl_names: Names = (),
    perms: Any = "",
    recurse: bool = False,
    force: bool = False,
) -> Plan:
    """Do as `acl.present`, for several users or groups.

    Example:
        /srv/share:
          acl.list_present:
            - acl_type: user
            - acl_names: [alice, bob]
            - perms: rw
    """
    letters, who = parse_perms(perms), ", ".join(acl_names)

    def plan(acls: _Acls) -> Plan:
        wrong = {account: acls.lacking(account, letters) for account in acl_names}
        if not any(wrong.values()):
            return Plan(comment=_CONVERGED)
        entry = {"acl_name": who, "acl_type": acl_type}
        changes = {"new": entry | {"perms": perms}}
        predicted = f"New permissions will be applied for {who}: {perms}"
        done = f"Applied new permissions for {who}"
        if old := [bits for each in wrong.values() for bits in each if bits is not None]:
            changes["old"] = entry | {"perms": (was := show_bits(old[0]))}
            predicted = f"Updated permissions will be applied for {who}: {was} -> {perms}"
            done = f"Updated permissions for {who}"
        options = {"recursive": recurse, "raise_err": True}
        calls = [Call.of("acl.wipefacls", name, **options)] if force else []
        calls += [
            Call.of("acl.modfacl", acl_type, account, letters, name, **options)
            for account in acl_names
            if force or wrong[account]
        ]
        failed = f"Error updating permissions for {who}"
        return _plan(calls, acls.seen, Change(predicted, changes), Change(done, changes), failed)

    return _with_acls(ctx, name, acl_type, recurse, plan)


@state("acl.absent")
def absent(
    ctx: ReadContext,
    name: AbsolutePath,
    acl_type: str,
    acl_name: Any = "",
    perms: Any = "",
    recurse: bool = False,
) -> Plan:
    """Keep a user or a group out of a path's ACL, whatever the `perms` of the entry.

    Example:
        /srv/share:
          acl.absent:
            - acl_type: user
            - acl_name: alice
    """
    return list_absent(ctx, name, acl_type, [str(acl_name)], recurse)


@state("acl.list_absent")
def list_absent(
    ctx: ReadContext,
    name: AbsolutePath,
    acl_type: str,
    acl_names: Names = (),
    recurse: bool = False,
) -> Plan:
    """Do as `acl.absent`, for several users or groups.

    Example:
        /srv/share:
          acl.list_absent:
            - acl_type: user
            - acl_names: [alice, bob]
    """
    if "" in acl_names and parse_type(acl_type)[1] != "mask":
        raise ArgumentError("'acl_name' is needed: the entries of owners and others cannot go")

    def plan(acls: _Acls) -> Plan:
        if not (surplus := [account for account in acl_names if acls.mention(account)]):
            return Plan(comment=_CONVERGED)
        old = {"acl_name": ", ".join(surplus), "acl_type": acl_type}
        change = Change("Removing permissions", {"old": old})
        calls = [Call.of("acl.delfacl", acl_type, one, name, recursive=recurse) for one in surplus]
        return _plan(calls, acls.seen, change, change, "Error removing permissions")

    return _with_acls(ctx, name, acl_type, recurse, plan)


class _Acls:
    """The entries of one type, in the ACLs of a path and perhaps of all below it."""

    def __init__(self, ctx: ReadContext, name: str, acl_type: str, recurse: bool) -> None:
        self._host = ctx.host
        self._is_default, self._kind = parse_type(acl_type)
        if not ctx.host.exists(name):
            raise NotReadyError(f"{name} does not exist")
        if self._is_default and not ctx.host.is_folder(name):
            raise StateError(f"{name} is not a directory, so it cannot have a default ACL")
        self._acls = ask(ctx, look := Call.of("acl.getfacl", name, recursive=recurse))
        self.seen = look.answering(self._acls)

    def mention(self, account: str) -> bool:
        return any(bits is not None for _, bits in self._rights(account))

    def lacking(self, account: str, letters: str) -> list[int | None]:
        """The account's rights wherever they are not these; None where it has no entry."""
        if account and not account.isdecimal() and self._find_id(account) is None:
            raise NotReadyError(f"There is no {self._kind} {account}")
        plain = sum(BITS.get(letter, 0) for letter in set(letters))
        return [
            bits
            for path, bits in self._rights(account)
            if bits != plain | ("X" in letters and self._is_executable(path))
        ]

    def _is_executable(self, path: str) -> bool:
        found = self._host.inspect(path, follow_symlinks=True)
        return found.kind == "folder" or bool(found.mode & 0o111)

    def _rights(self, account: str) -> Iterator[tuple[str, int | None]]:
        names = {account, self._listed_name(account)}
        for path, acl in self._acls.items():
            if self._is_default and not self._host.is_folder(path):
                continue
            entries = (acl.get("defaults", {}) if self._is_default else acl).get(self._kind, [])
            # The first has the owner's name, but is not the entry of that name.
            pairs = [pair for entry in entries for pair in entry.items()]
            chosen = [pair for pair in pairs[1:] if pair[0] in names] if account else pairs
            yield path, chosen[0][1]["octal"] if chosen else None

    def _find_id(self, account: str) -> int | None:
        return (self._host.find_uid if self._kind == "user" else self._host.find_gid)(account)

    def _listed_name(self, account: str) -> str:
        """An account may be given by its number, or by another name for that."""
        number = int(account) if account.isdecimal() else self._find_id(account)
        name_of = self._host.user_name if self._kind == "user" else self._host.group_name
        return account if number is None else str(name_of(number))


def _with_acls(
    ctx: ReadContext, name: str, acl_type: str, recurse: bool, plan: Callable[[_Acls], Plan]
) -> Plan:
    due = f"The ACL of {name} is set to be changed"
    return once_ready(lambda: plan(_Acls(ctx, name, acl_type, recurse)), due)


def _plan(calls: list[Call], seen: Answer, predicted: Change, done: Change, failed: str) -> Plan:
    first, *rest = calls
    steps = [Step(op=first, expect=seen, failed=failed), *(Step(op=c, failed=failed) for c in rest)]
    return Plan([*steps, Step(predicted=predicted, done=done)])

"""file.symlink and file.hardlink."""

import os
import stat
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.accounts import group_name, primary_gid, user_name
from saltern.host.files import look_at, remove_path, replace_hardlink, replace_symlink
from saltern.host.folders import move_over
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute, parse_mode, removable
from saltern.states.file.access import Access, Ownership, Parents, WindowsAccess
from saltern.states.file.steps import Action


@state("file.symlink")
def symlink(
    ctx: Context,
    name: str,
    target: str,
    *,
    ownership: Ownership,
    windows: WindowsAccess,
    force: bool = False,
    backupname: str | None = None,
    makedirs: bool = False,
    mode: Any = None,
    atomic: bool = False,
    disallow_copy_and_unlink: bool = False,
    inherit_user_and_group: bool = False,
    follow_symlinks: bool = True,
) -> Plan:
    """Keep `name` a symbolic link to `target`. It is always switched in one step.

    A file or a folder in the way is moved to `backupname`, or removed if `force` is set. `atomic`
    replaces a file, but not a folder. `mode` is for the folders that `makedirs` creates.

    Example:
        /srv/app/current:
          file.symlink:
            - target: releases/42
    """
    name = removable(name)
    found = look_at(name, follow_symlinks=False)
    is_link = found is not None and stat.S_ISLNK(found.st_mode)
    owner = with_defaults(ownership.access(), found if is_link and inherit_user_and_group else None)
    steps: list[Step] = []
    if found and not is_link and backupname is not None:
        steps.append(_move_aside(name, backupname, force, not disallow_copy_and_unlink))
    parents = Parents(makedirs, owner.with_mode(parse_mode(mode)))
    may_replace = force or bool(steps) or (atomic and not os.path.isdir(name))
    steps += plan_symlink(name, target, owner, parents, may_replace)
    comment = f"Symlink {name} is present and owned by {owner.user}:{owner.group}"
    return Plan(steps, comment, ownership.warnings)


def plan_symlink(
    name: str, target: str, owner: Access, parents: Parents, force: bool
) -> list[Step]:
    if not target or "\0" in target:
        raise ArgumentError(f"'target' must be a path, not {target!r}")
    found = look_at(name, follow_symlinks=False)
    if found is None:
        predicted = Change(f"Symlink {name} to {target} is set for creation", {"new": name})
    elif not stat.S_ISLNK(found.st_mode):
        if not force:
            kind = "Directory" if stat.S_ISDIR(found.st_mode) else "File"
            raise StateError(f"{kind} exists where the symlink {name} should be")
        predicted = Change(f"{name} is set to make way for a new symlink targeting {target}")
    elif os.path.normpath(os.readlink(name)) != os.path.normpath(target):
        predicted = Change(f"Link {name} target is set to be changed to {target}", {"change": name})
    else:
        return [_hand_over(name, found, owner)] if owner.drift(found) else []

    def link() -> None:
        ids = with_defaults(owner).resolve()
        parents.ensure(name, f"Directory {os.path.dirname(name)} for symlink is not present")
        if os.path.isdir(name) and not os.path.islink(name):
            remove_path(name)
        replace_symlink(name, target, ids["uid"], ids["gid"])

    done = Change(f"Created new symlink {name} -> {target}", {"new": name})
    return [Action(predicted, done, link)]


def with_defaults(access: Access, inherited: os.stat_result | None = None) -> Access:
    """Fill in an owner that was not given: the running user, and the user's own group."""
    user, group = access.user, access.group
    if user is None:
        user = user_name(inherited.st_uid if inherited else os.geteuid())
    if group is None and (gid := inherited.st_gid if inherited else primary_gid(user)) is not None:
        group = group_name(gid)
    return Access(user, group, access.mode)


def _hand_over(name: str, found: os.stat_result, owner: Access) -> Step:
    old = f"{user_name(found.st_uid)}:{group_name(found.st_gid)}"
    new = f"{owner.user}:{owner.group}"
    return Action(
        Change(f"The owner of symlink {name} would change from {old} to {new}", {"ownership": old}),
        Change(f"Set ownership of symlink {name} to {new}", {"ownership": new}),
        lambda: owner.impose(name, found),
    )


def _move_aside(name: str, backupname: str, force: bool, may_copy: bool) -> Step:
    if "/" in backupname and not os.path.isabs(backupname):
        raise ArgumentError(f"Backupname must be an absolute path or a file name: {backupname}")
    backup = os.path.join(os.path.dirname(name), backupname)
    if os.path.lexists(backup) and not force:
        raise StateError(f"Symlink & backup dest exists and Force not set: {backup}")
    return Action(Change(), Change(), lambda: move_over(name, backup, may_copy))


@state("file.hardlink")
def hardlink(
    ctx: Context,
    name: str,
    target: str,
    *,
    ownership: Ownership,
    force: bool = False,
    makedirs: bool = False,
    dir_mode: Any = None,
) -> Plan:
    """Keep `name` a hard link to `target`.

    `force` replaces a file that has no other name. `user`, `group` and `dir_mode` are for the
    folders that `makedirs` creates.

    Example:
        /srv/chroot/etc/localtime:
          file.hardlink:
            - target: /usr/share/zoneinfo/UTC
    """
    name, target = absolute(name), absolute(target)
    for direction, path in (("to", name), ("from", target)):
        if os.path.isdir(path):
            raise StateError(f"Unable to hard link {direction} directory {path}")
    if not os.path.exists(target):
        raise StateError(f"Target {target} for hard link does not exist")
    found = look_at(name, follow_symlinks=False)
    if found and os.path.samestat(found, os.lstat(target)):
        return Plan(comment=f"Target of hard link {name} is already pointing to {target}")
    done = Change(f"Created new hard link {name} -> {target}", {"new": name})
    if found is None:
        predicted = Change(f"Hard link {name} to {target} is set for creation", {"new": name})
    elif found.st_nlink > 1:
        predicted = Change(f"Link {name} target is set to be changed to {target}", {"change": name})
        done = Change(f"Set target of hard link {name} -> {target}", {"new": name})
    elif force:
        predicted = Change(f"{name} is set to make way for a new hard link targeting {target}")
        forced = {"forced": "File for hard link was forcibly replaced"}
        done = Change(done.comment, forced | done.changes)
    else:
        raise StateError(f"File exists where the hard link {name} should be")

    def link() -> None:
        parents = Parents(makedirs, with_defaults(ownership.access(parse_mode(dir_mode))))
        parents.ensure(name, f"Directory {os.path.dirname(name)} for hard link is not present")
        replace_hardlink(name, target)

    return Plan([Action(predicted, done, link)], warnings=ownership.warnings)

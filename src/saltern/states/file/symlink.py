"""file.symlink and file.hardlink."""

from msgspec.structs import replace

from saltern.errors import ArgumentError, StateError
from saltern.host import paths
from saltern.ops import Access, Found, Link, Move, Parents, SetAccess
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Mode, RemovablePath
from saltern.states.file.access import Ownership, WindowsAccess, with_defaults


@state("file.symlink")
def symlink(
    ctx: ReadContext,
    name: RemovablePath,
    target: str,
    *,
    ownership: Ownership,
    windows: WindowsAccess,
    force: bool = False,
    backupname: str | None = None,
    makedirs: bool = False,
    mode: Mode = None,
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
    found = ctx.host.inspect(name)
    inherits = found.kind == "link" and inherit_user_and_group
    owner = with_defaults(ctx, ownership.access(), found if inherits else None)
    error = f"Directory {paths.dirname(name)} for symlink is not present"
    parents = Parents(create=makedirs, access=owner.with_mode(mode), error=error)
    if found.kind in ("missing", "link") or backupname is None:
        may_replace = force or (atomic and found.kind != "folder")
        steps = plan_symlink(ctx, found, target, owner, parents, may_replace)
    else:
        (linking,) = plan_symlink(ctx, found, target, owner, parents, force=True)
        backup = _backup_path(ctx, name, target, backupname, force)
        move = Move(backup, source=name, may_copy=not disallow_copy_and_unlink)
        steps = [Step(op=move, expect=found), replace(linking, expect=Found(name))]
    comment = f"Symlink {name} is present and owned by {owner.user}:{owner.group}"
    return Plan(steps, comment, ownership.warnings)


def plan_symlink(
    ctx: ReadContext, found: Found, target: str, owner: Access, parents: Parents, force: bool
) -> list[Step]:
    name = found.path
    if not target or "\0" in target:
        raise ArgumentError(f"'target' must be a path, not {target!r}")
    if not found.exists:
        predicted = Change(f"Symlink {name} to {target} is set for creation", {"new": name})
    elif found.kind != "link":
        if not force:
            kind = "Directory" if found.kind == "folder" else "File"
            raise StateError(f"{kind} exists where the symlink {name} should be")
        predicted = Change(f"{name} is set to make way for a new symlink targeting {target}")
    elif paths.normpath(found.target) != paths.normpath(target):
        predicted = Change(f"Link {name} target is set to be changed to {target}", {"change": name})
    else:
        return [_change_owner(ctx, found, owner)] if owner.drift(found) else []
    link = Link(name, target, owner=owner, parents=parents)
    link.check()
    done = Change(f"Created new symlink {name} -> {target}", {"new": name})
    return [Step(op=link, expect=found, predicted=predicted, done=done)]


def _change_owner(ctx: ReadContext, found: Found, owner: Access) -> Step:
    name, new = found.path, f"{owner.user}:{owner.group}"
    old = f"{ctx.host.user_name(found.uid)}:{ctx.host.group_name(found.gid)}"
    prediction = f"The owner of symlink {name} would change from {old} to {new}"
    return Step(
        op=SetAccess(name, owner),
        expect=found,
        predicted=Change(prediction, {"ownership": old}),
        done=Change(f"Set ownership of symlink {name} to {new}", {"ownership": new}),
    )


def _backup_path(ctx: ReadContext, name: str, target: str, backupname: str, force: bool) -> str:
    if "/" in backupname and not paths.isabs(backupname):
        raise ArgumentError(f"Backupname must be an absolute path or a file name: {backupname}")
    folder = paths.dirname(name)
    backup = paths.join(folder, backupname)
    if ctx.host.lexists(backup):
        if not force:
            raise StateError(f"Symlink & backup dest exists and Force not set: {backup}")
        if ctx.host.passes_through(paths.join(folder, target), backup):
            raise StateError(f"Moving {name} to {backup} would replace the link's own target")
        ctx.host.check_replaceable(backup, name)
    return backup


@state("file.hardlink")
def hardlink(
    ctx: ReadContext,
    name: AbsolutePath,
    target: AbsolutePath,
    *,
    ownership: Ownership,
    force: bool = False,
    makedirs: bool = False,
    dir_mode: Mode = None,
) -> Plan:
    """Keep `name` a hard link to `target`.

    `force` replaces a file that has no other name. `user`, `group` and `dir_mode` are for the
    folders that `makedirs` creates.

    Example:
        /srv/chroot/etc/localtime:
          file.hardlink:
            - target: /usr/share/zoneinfo/UTC
    """
    for direction, path in (("to", name), ("from", target)):
        if ctx.host.is_folder(path):
            raise StateError(f"Unable to hard link {direction} directory {path}")
    if not ctx.host.exists(target):
        raise StateError(f"Target {target} for hard link does not exist")
    found = ctx.host.inspect(name)
    if found.identity == ctx.host.inspect(target).identity:
        return Plan(comment=f"Target of hard link {name} is already pointing to {target}")
    done = Change(f"Created new hard link {name} -> {target}", {"new": name})
    if not found.exists:
        predicted = Change(f"Hard link {name} to {target} is set for creation", {"new": name})
    elif found.link_count > 1:
        predicted = Change(f"Link {name} target is set to be changed to {target}", {"change": name})
        done = Change(f"Set target of hard link {name} -> {target}", {"new": name})
    elif force:
        predicted = Change(f"{name} is set to make way for a new hard link targeting {target}")
        forced = {"forced": "File for hard link was forcibly replaced"}
        done = Change(done.comment, forced | done.changes)
    else:
        raise StateError(f"File exists where the hard link {name} should be")
    parents = Parents(
        create=makedirs,
        access=with_defaults(ctx, ownership.access(dir_mode)),
        error=f"Directory {paths.dirname(name)} for hard link is not present",
    )
    link = Link(name, target, hard=True, parents=parents)
    link.check()
    step = Step(op=link, expect=found, predicted=predicted, done=done)
    return Plan([step], warnings=ownership.warnings)

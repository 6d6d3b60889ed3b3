"""file.copy and file.rename, whose sources are on this host."""

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.host import paths
from saltern.ops import Access, Copy, Found, Move, Op, Parents, WriteFile
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Mode, absolute
from saltern.states.file.access import Ownership, folder_mode_for, with_defaults


@state("file.copy")
def copy(
    ctx: ReadContext,
    name: AbsolutePath,
    source: str,
    *,
    ownership: Ownership,
    force: bool = False,
    makedirs: bool = False,
    preserve: bool = False,
    mode: Mode = None,
    dir_mode: Mode = None,
    subdir: bool = False,
) -> Plan:
    """Copy a file or a folder of this host to `name`, unless that exists.

    `force` copies in every run. `preserve` takes the owner and mode from the source. With `subdir`,
    the copy goes inside `name` if that is a folder.

    Example:
        /etc/app.conf:
          file.copy:
            - source: /usr/share/app/app.conf.example
    """
    host, source = ctx.host, ctx.host.expand_user(source)
    if not (original := host.inspect(host.real_path(source))).exists:
        raise StateError(f'Source file "{source}" is not present')
    if subdir and host.is_folder(name):
        name = paths.join(name, paths.basename(source.rstrip("/")))
    found = host.inspect(name.rstrip("/"))
    if found.exists and not force:
        return Plan(comment=f'The target file "{name}" exists and will not be overwritten')
    access, changes = Access.of(original), {name: source}
    if not preserve:
        access = with_defaults(ctx, ownership.access(original.mode if mode is None else mode))
        # Salt reports how the copy differs from one with the source's mode and its own owner.
        changes |= access.drift(replace(original, uid=host.uid, gid=host.gid))
    folder_mode = folder_mode_for(access.mode) if dir_mode is None else dir_mode
    parents = _parents(found.path, makedirs, access.with_mode(folder_mode))
    step = Step(
        op=_copying(ctx, original, found, access, parents),
        expect=found,
        predicted=Change(f'File "{source}" is set to be copied to "{name}"'),
        done=Change(f'Copied "{source}" to "{name}"', changes),
    )
    return Plan([step], warnings=ownership.warnings)


def _copying(ctx: ReadContext, source: Found, found: Found, access: Access, parents: Parents) -> Op:
    if source.kind == "file" and found.kind != "folder":
        content = ctx.contents.add_file(ctx.host.digest(source.path), lambda: source.path)
        # Without its ACL, the source's mode would open the copy to the whole group.
        return WriteFile(found.path, content, access, parents, ctx.host.acl(source.path) or None)
    ctx.host.check_replaceable(found.path, source.path)
    return Copy(found.path, source=source.path, access=access, parents=parents)


@state("file.rename")
def rename(
    ctx: ReadContext, name: str, source: str, force: bool = False, makedirs: bool = False
) -> Plan:
    """Move `source` to `name`, if it is still there. `force` replaces what is at `name`.

    Example:
        /etc/cron.d/report.disabled:
          file.rename:
            - source: /etc/cron.d/report
    """
    host = ctx.host
    name = absolute(host.expand_variables(name))
    source = host.expand_user(host.expand_variables(source))
    old, new = host.resolve_folder(source), host.inspect(name.rstrip("/"))
    if not host.lexists(old) or old == host.resolve_folder(name):
        return Plan(comment=f'Source file "{source}" has already been moved out of place')
    if new.exists and not force:
        return Plan(comment=f'The target file "{name}" exists and will not be overwritten')
    host.check_replaceable(new.path, old)
    step = Step(
        op=Move(new.path, source=old, parents=_parents(new.path, makedirs, Access())),
        expect=new,
        predicted=Change(f'File "{source}" is set to be moved to "{name}"'),
        done=Change(f'Moved "{source}" to "{name}"', {name: source}),
    )
    return Plan([step])


def _parents(path: str, create: bool, access: Access) -> Parents:
    error = f"The target directory {paths.dirname(path)} is not present"
    return Parents(create=create, access=access, error=error)

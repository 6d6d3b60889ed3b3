"""file.copy and file.rename, whose sources are on this host."""

import os
import stat
from typing import Any

from saltern.errors import StateError
from saltern.host.files import read_chunks, replace_file
from saltern.host.folders import copy_over, move_over
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.registry.types import absolute, parse_mode
from saltern.states.file.access import Access, Ownership, Parents, folder_mode_for
from saltern.states.file.steps import Action
from saltern.states.file.symlink import with_defaults


@state("file.copy")
def copy(
    ctx: Context,
    name: str,
    source: str,
    *,
    ownership: Ownership,
    force: bool = False,
    makedirs: bool = False,
    preserve: bool = False,
    mode: Any = None,
    dir_mode: Any = None,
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
    name, source = absolute(name), os.path.expanduser(source)
    if not os.path.exists(source):
        raise StateError(f'Source file "{source}" is not present')
    if subdir and os.path.isdir(name):
        name = os.path.join(name, os.path.basename(source.rstrip("/")))
    path, found = name.rstrip("/"), os.stat(source)
    if os.path.lexists(path) and not force:
        return Plan(comment=f'The target file "{name}" exists and will not be overwritten')
    own_mode = stat.S_IMODE(found.st_mode)
    access = Access(found.st_uid, found.st_gid, own_mode)
    if not preserve:
        access = with_defaults(ownership.access(own_mode if mode is None else parse_mode(mode)))
    folder_mode = folder_mode_for(access.mode) if dir_mode is None else parse_mode(dir_mode)

    def work() -> None:
        resolved = access.resolve()
        _ensure_parent(path, Parents(makedirs, access.with_mode(folder_mode)))
        if stat.S_ISDIR(found.st_mode) or os.path.isdir(path):
            copy_over(os.path.realpath(source), path, **resolved)
        else:
            replace_file(path, read_chunks(source), **resolved)

    changes = {name: source} | ({} if preserve else access.drift(_as_first_copied(found)))
    predicted = Change(f'File "{source}" is set to be copied to "{name}"')
    done = Change(f'Copied "{source}" to "{name}"', changes)
    return Plan([Action(predicted, done, work)], warnings=ownership.warnings)


def _as_first_copied(source: os.stat_result) -> os.stat_result:
    """Salt reports how the copy differs from one with the source's mode and its own owner."""
    return os.stat_result((*source[:4], os.geteuid(), os.getegid(), *source[6:]))


@state("file.rename")
def rename(
    ctx: Context, name: str, source: str, force: bool = False, makedirs: bool = False
) -> Plan:
    """Move `source` to `name`, if it is still there. `force` replaces what is at `name`.

    Example:
        /etc/cron.d/report.disabled:
          file.rename:
            - source: /etc/cron.d/report
    """
    name = absolute(os.path.expandvars(name))
    source = os.path.expanduser(os.path.expandvars(source))
    old, new = os.path.abspath(source), name.rstrip("/")
    if not os.path.lexists(old) or old == os.path.abspath(new):
        return Plan(comment=f'Source file "{source}" has already been moved out of place')
    if os.path.lexists(new) and not force:
        return Plan(comment=f'The target file "{name}" exists and will not be overwritten')

    def work() -> None:
        _ensure_parent(new, Parents(makedirs))
        move_over(old, new)

    predicted = Change(f'File "{source}" is set to be moved to "{name}"')
    done = Change(f'Moved "{source}" to "{name}"', {name: source})
    return Plan([Action(predicted, done, work)])


def _ensure_parent(path: str, parents: Parents) -> None:
    parents.ensure(path, f"The target directory {os.path.dirname(path)} is not present")

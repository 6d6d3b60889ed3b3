"""file.directory."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import ArgumentError, StateError
from saltern.host import paths
from saltern.ops import Access, Found, MakeFolder, Move, Parents, Remove, SetAccess
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Mode, Texts
from saltern.states.file.access import Ownership, WindowsAccess

_RECURSE_WORDS = ("user", "group", "mode", "ignore_files", "ignore_dirs", "silent")


class Obstacle(ArgumentGroup, frozen=True, kw_only=True):
    """What to do with a file or a link that is where the folder should be."""

    force: bool = False
    backupname: str | None = None
    allow_symlink: bool = True


class Drift(Struct, frozen=True):
    """A path whose owner or mode is wrong."""

    name: str
    found: Found
    access: Access
    changes: dict[str, Any]


@state("file.directory")
def directory(
    ctx: ReadContext,
    name: AbsolutePath,
    *,
    ownership: Ownership,
    obstacle: Obstacle,
    windows: WindowsAccess,
    mode: Mode = None,
    dir_mode: Mode = None,
    file_mode: Mode = None,
    makedirs: bool = False,
    recurse: Any = None,
    max_depth: int | None = None,
    children_only: bool = False,
    follow_symlinks: bool = False,
    clean: bool = False,
    exclude_pat: Texts = (),
    backup: Any = "",
) -> Plan:
    """Keep a folder present, with the given owner and mode.

    `recurse` lists what to impose on everything inside too: `user`, `group`, `mode` (`dir_mode`
    and `file_mode`), limited by `ignore_files`, `ignore_dirs` or `max_depth`; `silent` shortens
    the report. `clean` removes whatever is neither managed by a state that this one requires nor
    matched by `exclude_pat`; with `backup: minion` it first saves a copy of each file. `force` or
    `backupname` deals with a file that is in the way.

    Example:
        /srv/www:
          file.directory:
            - user: www-data
            - dir_mode: '0755'
            - file_mode: '0644'
            - recurse: [user, mode]
    """
    name = name.rstrip("/") or "/"
    if max_depth is not None and clean:
        raise ArgumentError("Cannot specify both max_depth and clean")
    words = _recurse_words(recurse)
    access = ownership.access(mode if dir_mode is None else dir_mode)
    steps = _clear_the_way(ctx, ctx.host.inspect(name), obstacle)
    if steps or not ctx.host.is_folder(name):
        return Plan([*steps, create_folder(name, access, makedirs)], warnings=ownership.warnings)

    strays: list[Found] = []
    if clean:
        from saltern.states.file.cleaning import find_strays

        strays = find_strays(ctx, paths.normpath(name), set(), exclude_pat)
    drifts = [] if children_only else find_drift(ctx, name, access, follow_symlinks)
    if words:
        for_files, for_folders = _inner_access(words, access, file_mode)
        for found in ctx.host.walk(name, max_depth):
            inner = for_folders if ctx.host.is_folder(found.path) else for_files
            is_followed = follow_symlinks and found.kind == "link"
            subject = ctx.host.inspect(found.path, follow_symlinks=True) if is_followed else found
            drifts += _drift_of(found.path, subject, inner)
    removed = {found.path for found in strays}
    drifts = [drift for drift in drifts if drift.name not in removed]
    steps = plan_update(ctx, name, drifts, strays, backup, silent="silent" in words)
    return Plan(steps, f"The directory {name} is in the correct state", ownership.warnings)


def create_folder(name: str, access: Access, makedirs: bool) -> Step:
    parents = Parents(create=makedirs, access=access, error=f"No directory to create {name} in")
    changes = {name: {"directory": "new"}}
    return Step(
        op=MakeFolder(name, access, parents),
        expect=Found(name),
        predicted=_prediction(changes),
        done=Change(f"Directory {name} updated", changes),
    )


def find_drift(
    ctx: ReadContext, path: str, access: Access, follow_symlinks: bool = False
) -> list[Drift]:
    return _drift_of(path, ctx.host.inspect(path, follow_symlinks), access)


def _drift_of(path: str, found: Found, access: Access) -> list[Drift]:
    changes = access.drift(found) if found.exists else {}
    return [Drift(path, found, access, changes)] if changes else []


def plan_drifts(drifts: Iterable[Drift]) -> Iterator[tuple[Drift, Step]]:
    """A step for each, with no report. A file with several names is changed once."""
    groups: dict[tuple[int, int], str] = {}
    for drift in drifts:
        found = drift.found
        if found.identity in groups:
            yield drift, Step(group=groups[found.identity])
        else:
            groups[found.identity] = drift.name
            yield (
                drift,
                Step(op=SetAccess(found.path, drift.access), expect=found, group=drift.name),
            )


def plan_update(
    ctx: ReadContext,
    name: str,
    drifts: list[Drift],
    strays: list[Found],
    backup: Any = "",
    silent: bool = False,
) -> list[Step]:
    """Each path is in a group of its own, so that all is done that can be done."""
    if not (drifts or strays):
        return []
    removals = {found.path: {"removed": "Removed due to clean"} for found in strays}
    predicted = _prediction({drift.name: drift.changes for drift in drifts} | removals)
    steps = [Step(predicted=predicted)]
    for drift, step in plan_drifts(drifts):
        # Salt repeats the last change of each kind at the top.
        changes = {drift.name: drift.changes, **drift.changes}
        if silent:
            changes = {
                "recursion": "Changes silenced",
                **({} if drift.name == name else drift.changes),
            }
        steps.append(replace(step, done=Change(changes=changes)))
    if strays:
        steps += _plan_cleaning(ctx, strays, backup, silent)
    comment = f"Files cleaned from directory {name}" if strays else f"Directory {name} updated"
    return [*steps, Step(done=Change(comment))]


def _plan_cleaning(ctx: ReadContext, strays: list[Found], backup: Any, silent: bool) -> list[Step]:
    from saltern.states.file.cleaning import outermost, plan_removal

    tops = outermost(strays)
    reports: dict[str, dict[str, Any]] = {found.path: {} for found in tops}
    for found in strays:  # a folder comes before its content, which joins its report
        report = reports.setdefault(found.path, reports.get(paths.dirname(found.path), {}))
        report[found.path] = {"removed": "Removed due to clean"}
    steps = []
    for top in tops:
        changes = {"recursion": "Changes silenced"} if silent else reports[top.path]
        done = Change(changes={**changes, "removed": [top.path]})
        steps += plan_removal(ctx, top, backup, Change(), done)
    return steps


def _prediction(changes: dict[str, Any]) -> Change:
    lines = (f"{path}: {k} - {v}\n" for path, each in changes.items() for k, v in each.items())
    return Change("The following files will be changed:\n" + "".join(lines), changes)


def _recurse_words(recurse: Any) -> list[str]:
    if not recurse:
        return []
    if not isinstance(recurse, list):
        raise ArgumentError('"recurse" must be formed as a list of strings')
    if any(word not in _RECURSE_WORDS for word in recurse):
        raise ArgumentError(f'Types for "recurse" limited to {", ".join(_RECURSE_WORDS)}')
    if "ignore_files" in recurse and "ignore_dirs" in recurse:
        raise ArgumentError('"recurse" cannot have both "ignore_files" and "ignore_dirs"')
    return recurse


def _inner_access(words: list[str], access: Access, file_mode: int | None) -> tuple[Access, Access]:
    """The access for the files, and for the folders, that are inside."""
    folders = Access(
        user=access.user if "user" in words else None,
        group=access.group if "group" in words else None,
        mode=access.mode if "mode" in words else None,
    )
    files = folders.with_mode(file_mode) if "mode" in words and file_mode is not None else folders
    return (
        Access() if "ignore_files" in words else files,
        Access() if "ignore_dirs" in words else folders,
    )


def _clear_the_way(ctx: ReadContext, found: Found, obstacle: Obstacle) -> list[Step]:
    name = found.path
    if found.kind in ("missing", "folder"):
        return []
    if obstacle.allow_symlink and not obstacle.force and ctx.host.is_folder(name):
        return []
    if obstacle.backupname is not None:
        return [_move_aside(ctx, found, obstacle.backupname, obstacle.force)]
    kind = "Symlink" if found.kind == "link" and not ctx.host.is_file(name) else "File"
    if not obstacle.force:
        raise StateError(f"Specified location {name} exists and is a {kind.lower()}")
    predicted = Change(changes={"forced": f"{kind} would be forcibly replaced"})
    done = Change(changes={"forced": f"{kind} was forcibly replaced"})
    return [Step(op=Remove(name), expect=found, predicted=predicted, done=done)]


def _move_aside(ctx: ReadContext, found: Found, backupname: str, force: bool) -> Step:
    backup = paths.join(paths.dirname(found.path), backupname)
    changes = {"backup": f"{found.path} would be renamed to {backup}"}
    if ctx.host.lexists(backup):
        if not force:
            raise StateError(f"File exists where the backup target {backup} should go")
        ctx.host.check_replaceable(backup, found.path)
        changes["forced"] = f"Existing file at backup path {backup} would be removed"
    return Step(op=Move(backup, source=found.path), expect=found, predicted=Change(changes=changes))

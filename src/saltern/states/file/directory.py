"""file.directory."""

import os
import stat
from contextlib import suppress
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, StateError
from saltern.host.files import look_at, make_folders, remove_path
from saltern.host.folders import move_over
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute, parse_mode
from saltern.states.file.access import Access, Ownership, Parents, WindowsAccess
from saltern.states.file.cleaning import find_strays, outermost, walk
from saltern.states.file.steps import Action, explain

_RECURSE_WORDS = ("user", "group", "mode", "ignore_files", "ignore_dirs", "silent")


class Obstacle(ArgumentGroup, frozen=True, kw_only=True):
    """What to do with a file or a link that is where the folder should be."""

    force: bool = False
    backupname: str | None = None
    allow_symlink: bool = True


class Drift(Struct, frozen=True):
    path: str
    found: os.stat_result
    access: Access
    changes: dict[str, Any]


@state("file.directory")
def directory(
    ctx: Context,
    name: str,
    *,
    ownership: Ownership,
    obstacle: Obstacle,
    windows: WindowsAccess,
    mode: Any = None,
    dir_mode: Any = None,
    file_mode: Any = None,
    makedirs: bool = False,
    recurse: Any = None,
    max_depth: int | None = None,
    children_only: bool = False,
    follow_symlinks: bool = False,
    clean: bool = False,
    exclude_pat: Any = None,
) -> Plan:
    """Keep a folder present, with the given owner and mode.

    `recurse` lists what to impose on everything inside too: `user`, `group`, `mode` (`dir_mode`
    and `file_mode`), limited by `ignore_files`, `ignore_dirs` or `max_depth`; `silent` shortens
    the report. `clean` removes whatever is neither managed by a state that this one requires nor
    matched by `exclude_pat`. `force` or `backupname` deals with a file that is in the way.

    Example:
        /srv/www:
          file.directory:
            - user: www-data
            - dir_mode: '0755'
            - file_mode: '0644'
            - recurse: [user, mode]
    """
    name = absolute(name).rstrip("/") or "/"
    if max_depth is not None and clean:
        raise ArgumentError("Cannot specify both max_depth and clean")
    words = _recurse_words(recurse)
    access = ownership.access(parse_mode(dir_mode or mode))
    steps = _clear_the_way(name, obstacle)
    if steps or not os.path.isdir(name):
        return Plan([*steps, create_folder(name, access, makedirs)], warnings=ownership.warnings)

    drifts = [] if children_only else find_drift(name, access, follow_symlinks)
    if words:
        inner = _inner_access(words, access, parse_mode(file_mode))
        for path, is_folder in walk(name, max_depth):
            drifts += find_drift(path, inner[is_folder], follow_symlinks)
    strays = find_strays(ctx, os.path.abspath(name), set(), exclude_pat) if clean else []
    if drifts or strays:
        steps.append(UpdateFolder(name, drifts, strays, silent="silent" in words))
    return Plan(steps, f"The directory {name} is in the correct state", ownership.warnings)


def create_folder(name: str, access: Access, makedirs: bool) -> Step:
    def create() -> None:
        resolved = access.resolve()
        Parents(makedirs, access).ensure(name, f"No directory to create {name} in")
        make_folders(name, **resolved)

    changes = {name: {"directory": "new"}}
    return Action(_forecast(changes), Change(f"Directory {name} updated", changes), create)


def find_drift(path: str, access: Access, follow_symlinks: bool = False) -> list[Drift]:
    found = look_at(path, follow_symlinks)
    if found and (changes := access.drift(found)):
        return [Drift(path, found, access, changes)]
    return []


class UpdateFolder(Struct, frozen=True):
    name: str
    drifts: list[Drift]
    strays: list[str]
    silent: bool = False

    def predict(self) -> Change:
        return _forecast(self._by_path(self.drifts, self.strays))

    def apply(self) -> Change:
        """Do all that can be done, even if some paths resist."""
        fixed, removed, problems = [], [], []
        for drift in self.drifts:
            drift.access.resolve()  # an unknown account is one error, not one for each path
            try:
                with suppress(FileNotFoundError):
                    drift.access.impose(drift.path, drift.found)
                    fixed.append(drift)
            except OSError as error:
                problems.append(explain(error))
        for path in outermost(self.strays):
            try:
                remove_path(path)
                removed.append(path)
            except OSError as error:
                problems.append(explain(error))
        changes = self._report(fixed, removed)
        if problems:
            raise StateError("\n".join(problems), changes)
        if removed:
            return Change(f"Files cleaned from directory {self.name}", changes)
        return Change(f"Directory {self.name} updated", changes)

    def _report(self, fixed: list[Drift], removed: list[str]) -> dict[str, Any]:
        changes: dict[str, Any] = {"recursion": "Changes silenced"}
        if not self.silent:
            changes = self._by_path(fixed, [p for p in self.strays if not os.path.lexists(p)])
        for drift in fixed:  # Salt repeats the last change of each kind at the top
            if not self.silent or drift.path != self.name:
                changes |= drift.changes
        return changes | ({"removed": removed} if removed else {})

    @staticmethod
    def _by_path(drifts: list[Drift], strays: list[str]) -> dict[str, Any]:
        removals = {path: {"removed": "Removed due to clean"} for path in strays}
        return {drift.path: drift.changes for drift in drifts} | removals


def _forecast(changes: dict[str, Any]) -> Change:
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
        access.user if "user" in words else None,
        access.group if "group" in words else None,
        access.mode if "mode" in words else None,
    )
    files = folders.with_mode(file_mode) if "mode" in words and file_mode is not None else folders
    return (
        Access() if "ignore_files" in words else files,
        Access() if "ignore_dirs" in words else folders,
    )


def _clear_the_way(name: str, obstacle: Obstacle) -> list[Step]:
    found = look_at(name, follow_symlinks=False)
    if found is None or stat.S_ISDIR(found.st_mode):
        return []
    if obstacle.allow_symlink and not obstacle.force and os.path.isdir(name):
        return []
    if obstacle.backupname is not None:
        return [_move_aside(name, obstacle.backupname, obstacle.force)]
    kind = "Symlink" if stat.S_ISLNK(found.st_mode) and not os.path.isfile(name) else "File"
    if not obstacle.force:
        raise StateError(f"Specified location {name} exists and is a {kind.lower()}")
    predicted = Change(changes={"forced": f"{kind} would be forcibly replaced"})
    done = Change(changes={"forced": f"{kind} was forcibly replaced"})
    return [Action(predicted, done, lambda: os.unlink(name))]


def _move_aside(name: str, backupname: str, force: bool) -> Step:
    backup = os.path.join(os.path.dirname(name), backupname)
    changes = {"backup": f"{name} would be renamed to {backup}"}
    if os.path.lexists(backup):
        if not force:
            raise StateError(f"File exists where the backup target {backup} should go")
        changes["forced"] = f"Existing file at backup path {backup} would be removed"
    return Action(Change(changes=changes), Change(), lambda: move_over(name, backup))

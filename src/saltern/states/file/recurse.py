"""file.recurse: a folder of the state tree, kept on this host."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, SalternError, StateError
from saltern.host.files import file_digest, make_folders, remove_path
from saltern.host.folders import is_within
from saltern.modules.file.sources import TreeSource
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute, parse_mode
from saltern.states.file.access import Access, Ownership, Parents, WindowsAccess, folder_mode_for
from saltern.states.file.cleaning import find_strays, outermost
from saltern.states.file.content import Templating
from saltern.states.file.directory import UpdateFolder, create_folder, find_drift
from saltern.states.file.layout import Layout, Selection, find_folders, lay_out
from saltern.states.file.managed import keeps_mode, template_facts
from saltern.states.file.steps import Discovery, apply_steps, combine, explain
from saltern.states.file.symlink import plan_symlink, with_defaults
from saltern.states.file.writing import CreateFile, WantedFile, Writing, plan_file


class Handling(ArgumentGroup, frozen=True, kw_only=True):
    """How the copied files meet what is already there."""

    file_mode: Any = None
    clean: bool = False
    replace: bool = True
    follow_symlinks: bool | None = None  # None: only those that stay inside the folder


@state("file.recurse")
def recurse(
    ctx: Context,
    name: str,
    source: Any,
    *,
    selection: Selection,
    handling: Handling,
    templating: Templating,
    ownership: Ownership,
    writing: Writing,
    windows: WindowsAccess,
    dir_mode: Any = None,
    sym_mode: Any = None,
    mode: Any = None,
    force_symlinks: bool = False,
    makedirs: bool = True,
    keep_source: bool = True,
) -> Plan:
    """Copy a folder of the state tree to `name`, and keep it so.

    `source` is a salt:// folder, or a list: the first that exists is used, or all with `merge`.
    `include_pat` and `exclude_pat` are globs, or regular expressions after `E@`. `clean` removes
    what the source lacks, except for what is excluded or managed by a required state. A link on
    this host that leads out of `name` is followed only with `follow_symlinks: True`.

    Example:
        /etc/app/conf.d:
          file.recurse:
            - source: salt://app/conf.d
            - file_mode: '0640'
            - clean: True
    """
    root = os.path.abspath(absolute(name))
    if mode is not None:
        raise ArgumentError(
            "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
        )
    if os.path.exists(root) and not os.path.isdir(root):
        raise StateError(f"The path {name} exists and is not a directory")
    sources = find_folders(ctx, source, ctx.saltenv, selection.merge)
    if not sources:
        raise StateError("Recurse failed: none of the specified sources were found")
    layout = lay_out(root, sources, selection)
    _prefetch(ctx, layout, everything=bool(templating.template))

    folders = ownership.access(parse_mode(dir_mode))
    planner = Planner(ctx, root, folders, handling, templating, writing)
    link_owner = with_defaults(ownership.access())
    link_parents = Parents(True, link_owner.with_mode(parse_mode(sym_mode)))
    for path in sorted(layout.folders):
        planner.add(path, planner.folder)
    for path, origin in layout.files.items():
        planner.add(path, planner.file, *origin)
    for path, target in layout.links.items():
        planner.add(path, plan_symlink, target, link_owner, link_parents, force_symlinks)
    strays = find_strays(ctx, root, layout.paths(), selection.exclude_pat) if handling.clean else []
    # A folder that makes way for a file takes its content with it.
    strays = [path for path in outermost(strays) if os.path.dirname(path) not in layout.files]
    if not (planner.steps or planner.problems or strays) and os.path.isdir(root):
        return Plan([], f"The directory {name} is in the correct state", ownership.warnings)
    step = CopyFolder(root, folders, planner.steps, planner.problems, strays)
    return Plan([step], warnings=ownership.warnings)


class Planner(Struct):
    """Plans each path by itself, so that one bad path does not hold back the rest."""

    ctx: Context
    root: str
    folders: Access
    handling: Handling
    templating: Templating
    writing: Writing
    steps: dict[str, Sequence[Step]] = {}
    problems: dict[str, str] = {}

    def add(self, path: str, plan: Callable[..., list[Step]], *arguments: Any) -> None:
        try:
            if path != self.root:
                self._stay_inside(os.path.dirname(path))
            if steps := plan(path, *arguments):
                self.steps[path] = steps
        except (SalternError, OSError) as error:
            self.problems[path] = explain(error)

    def folder(self, path: str) -> list[Step]:
        if os.path.isdir(path):
            drifts = find_drift(path, self.folders)
            return [UpdateFolder(path, drifts, [])] if drifts else []
        steps = [create_folder(path, self.folders, makedirs=True)]
        if not os.path.lexists(path):
            return steps
        if not self.handling.clean:
            raise StateError(f"Specified location {path} exists and is a file")
        return [_swap(path, f"Replacing {path} with a directory", steps)]

    def file(self, path: str, tree_path: str, saltenv: str) -> list[Step]:
        ctx = self.ctx
        if self.handling.follow_symlinks is None and os.path.islink(path):
            self._stay_inside(path)
        if (info := ctx.files.find(tree_path, saltenv)) is None:
            raise StateError(f"Source file salt://{tree_path} not found in saltenv '{saltenv}'")
        url = f"salt://{tree_path}?saltenv={saltenv}"
        source = TreeSource(url, ctx.files, tree_path, saltenv, info)
        managed = self.handling.replace or not os.path.exists(path)
        mode = self.handling.file_mode
        access = self.folders.with_mode(info.mode if keeps_mode(mode) else parse_mode(mode))
        facts = template_facts(ctx, path, access) if self.templating.template else {}
        content = self.templating.render_source(ctx, source, facts) if managed else None
        parents = Parents(True, access.with_mode(folder_mode_for(access.mode)))
        follow = self.handling.follow_symlinks is not False
        wanted = WantedFile(path, content, access, parents, self.writing, follow, from_source=True)
        if self.handling.clean and self.handling.replace and os.path.isdir(path):
            create = CreateFile(ctx.config, wanted, path)
            return [_swap(path, f"Replacing directory {path} with a file", [create])]
        return plan_file(ctx.config, wanted)

    def _stay_inside(self, path: str) -> None:
        if not self.handling.follow_symlinks and not is_within(path, self.root):
            raise StateError(
                f"{path} leads out of {self.root} through a symbolic link. "
                "Set 'follow_symlinks: True' to write there"
            )


class CopyFolder(Struct, frozen=True):
    root: str
    access: Access
    steps: dict[str, Sequence[Step]]
    problems: dict[str, str]
    strays: list[str]

    def predict(self) -> Change:
        reports = {
            path: combine(step.predict() for step in steps) for path, steps in self.steps.items()
        }
        changes = {path: report.changes for path, report in reports.items() if report.changes}
        comments = {path: report.comment for path, report in reports.items()} | self.problems
        if self.strays:
            comments["removed"] = "\n".join(self.strays)
        if self.problems:
            raise StateError(_sections(comments), changes)
        return Change(_sections(comments) or f"{self.root} would be created", changes)

    def apply(self) -> Change:
        created = make_folders(self.root, **self.access.resolve())
        changes: dict[str, Any] = {}
        problems = dict(self.problems)
        for path, steps in self.steps.items():
            if path in created:  # Salt does not report the top folder
                continue
            try:
                changes[path] = combine(apply_steps(steps)).changes
            except StateError as error:
                problems[path] = str(error)
        for path in self.strays:
            try:
                remove_path(path)
                changes.setdefault("removed", []).append(path)
            except OSError as error:
                problems[path] = explain(error)
        if problems:
            raise StateError(_sections(problems), changes)
        return Change(f"Recursively updated {self.root}", changes)


def _prefetch(ctx: Context, layout: Layout, everything: bool) -> None:
    """Ask in one round trip for the files that planning or applying will read."""
    needed: dict[str, list[str]] = {}
    for target, (path, saltenv) in layout.files.items():
        with suppress(SalternError, OSError):  # planning that file reports it
            comparable = not everything and os.path.isfile(target)
            if not comparable or file_digest(target) != ctx.files.digest(path, saltenv):
                needed.setdefault(saltenv, []).append(path)
    for saltenv, paths in needed.items():
        ctx.files.prefetch(paths, saltenv)


def _swap(path: str, forecast: str, steps: list[Step]) -> Step:
    """Remove something of the wrong kind, then make the right thing."""

    def work() -> Change:
        remove_path(path)
        return combine(apply_steps(steps))

    return Discovery(Change(forecast), work)


def _sections(comments: dict[str, str]) -> str:
    return "\n\n".join(f"#### {path} ####\n{text}" for path, text in comments.items())

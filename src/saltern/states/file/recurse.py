"""file.recurse: a folder of the state tree, kept on this host."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, SalternError, StateError, describe_os_error
from saltern.host import paths
from saltern.modules.file.sources import TreeSource
from saltern.modules.file.sourcetext import Templating
from saltern.ops import Access, Found, Parents
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Report, Step, reporter, state
from saltern.registry.reports import work_out
from saltern.registry.types import AbsolutePath, Mode, parse_mode
from saltern.states.file.access import Ownership, WindowsAccess, with_defaults
from saltern.states.file.cleaning import find_strays, outermost, plan_removal
from saltern.states.file.content import Content, Copied, Encoding, render_source
from saltern.states.file.directory import create_folder, find_drift, plan_update
from saltern.states.file.layout import Layout, Selection, find_folders, lay_out
from saltern.states.file.managed import keeps_mode, template_facts
from saltern.states.file.symlink import plan_symlink
from saltern.states.file.writing import WantedFile, Writing, plan_creation, plan_file


class Handling(ArgumentGroup, frozen=True, kw_only=True):
    """How the copied files meet what is already there."""

    file_mode: Any = None
    clean: bool = False
    replace: bool = True
    follow_symlinks: bool | None = None  # None: only those that stay inside the folder


@state("file.recurse")
def recurse(
    ctx: ReadContext,
    name: AbsolutePath,
    source: Any,
    *,
    selection: Selection,
    handling: Handling,
    templating: Templating,
    encoding: Encoding,
    ownership: Ownership,
    writing: Writing,
    windows: WindowsAccess,
    dir_mode: Mode = None,
    sym_mode: Mode = None,
    mode: Any = None,
    force_symlinks: bool = False,
    makedirs: bool = True,
    keep_source: bool = True,
) -> Plan:
    """Copy a folder of the state tree to `name`, and keep it so.

    `source` is a salt:// folder, or a list: the first that exists is used, or all with `merge`.
    `include_pat` and `exclude_pat` are globs, or regular expressions after `E@`. `clean` removes
    what the source lacks, except for what is excluded or managed by a required state; with
    `backup: minion` it first saves a copy of each file. A link on this host that leads out of
    `name` is followed only with `follow_symlinks: True`. `sym_mode` is accepted and has no
    effect, since a link on Linux has no mode.

    Example:
        /etc/app/conf.d:
          file.recurse:
            - source: salt://app/conf.d
            - file_mode: '0640'
            - clean: True
    """
    root = paths.normpath(name)
    if mode is not None:
        raise ArgumentError(
            "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
        )
    if ctx.host.exists(root) and not ctx.host.is_folder(root):
        raise StateError(f"The path {name} exists and is not a directory")
    sources = find_folders(ctx, source, ctx.saltenv, selection.merge)
    if not sources:
        raise StateError("Recurse failed: none of the specified sources were found")
    layout = lay_out(root, sources, selection)
    _prefetch(ctx, layout, everything=bool(templating.template))

    planner = Planner(
        ctx, root, ownership.access(dir_mode), handling, templating, encoding, writing
    )
    between = {path for path in layout.ancestors if paths.is_below(path, root)}
    for path in sorted({root, *between, *layout.folders}):
        planner.add(path, planner.folder, path in layout.folders)
    for path, origin in layout.files.items():
        planner.add(path, planner.file, *origin)
    link_owner = with_defaults(ctx, ownership.access())
    for path, target in layout.links.items():
        planner.add(path, planner.link, target, link_owner, force_symlinks)
    if handling.clean:
        planner.clean(layout, selection)
    if not planner.steps:
        return Plan([], f"The directory {name} is in the correct state", ownership.warnings)
    ending = Step(done=Change(f"Recursively updated {root}"))
    return Plan([*planner.steps, ending], warnings=ownership.warnings)


class Planner(Struct):
    """Plans each path as a group of its own, so that one bad path does not hold back the rest."""

    ctx: ReadContext
    root: str
    folders: Access
    handling: Handling
    templating: Templating
    encoding: Encoding
    writing: Writing
    steps: list[Step] = []

    def add(self, path: str, plan: Callable[..., list[Step]], *arguments: Any) -> None:
        try:
            if path != self.root:
                self._stay_inside(paths.dirname(path))
            steps = plan(path, *arguments)
        except (SalternError, OSError) as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else str(error)
            failure = Change(_section(path, cause), result=False)
            self.steps.append(Step(predicted=failure, done=failure, group=path))
        else:
            self.steps += (_filed_under(path, step) for step in steps)

    def folder(self, path: str, holds_files: bool) -> list[Step]:
        ctx = self.ctx
        if ctx.host.is_folder(path):
            return plan_update(ctx, path, find_drift(ctx, path, self.folders), [])
        creation = create_folder(path, self.folders, makedirs=True)
        # Salt reports neither a folder that only holds folders, nor that it has made the top one.
        if not holds_files:
            creation = replace(creation, predicted=Change(f"{path} would be created"))
        if not holds_files or path == self.root:
            creation = replace(creation, done=Change())
        if not (found := ctx.host.inspect(path)).exists:
            return [creation]
        if not self.handling.clean:
            raise StateError(f"Specified location {path} exists and is a file")
        return self._swap(found, f"Replacing {path} with a directory", [creation])

    def file(self, path: str, tree_path: str, saltenv: str) -> list[Step]:
        ctx, handling = self.ctx, self.handling
        if handling.follow_symlinks is None and ctx.host.is_link(path):
            self._stay_inside(path)
        if (info := ctx.files.find(tree_path, saltenv)) is None:
            raise StateError(f"Source file salt://{tree_path} not found in saltenv '{saltenv}'")
        url = f"salt://{tree_path}?saltenv={saltenv}"
        source = TreeSource(url, ctx.files, tree_path, saltenv, info)
        mode = info.mode if keeps_mode(handling.file_mode) else parse_mode(handling.file_mode)
        access = self.folders.with_mode(mode)
        content: Content | None = None
        if handling.replace or not ctx.host.exists(path):
            content = Copied(source)
            if self.templating.template:
                facts = template_facts(ctx, path, access)
                with self.writing.errors():
                    content = render_source(ctx, self.templating, source, self.encoding, facts)
        wanted = WantedFile(
            name=path,
            content=content,
            access=access,
            writing=self.writing,
            follow_symlinks=handling.follow_symlinks is not False,
            from_source=True,
        )
        if handling.clean and handling.replace and ctx.host.is_folder(path):
            creation = plan_creation(ctx, wanted, Found(path))
            words = f"Replacing directory {path} with a file"
            return self._swap(ctx.host.inspect(path), words, creation)
        return plan_file(ctx, wanted)

    def link(self, path: str, target: str, owner: Access, force: bool) -> list[Step]:
        return plan_symlink(self.ctx, self.ctx.host.inspect(path), target, owner, Parents(), force)

    def clean(self, layout: Layout, selection: Selection) -> None:
        strays = find_strays(
            self.ctx, self.root, layout.all_paths(), as_list(selection.exclude_pat)
        )
        replaced = layout.files.keys() | layout.links.keys()
        for found in outermost(strays):
            # A folder that makes way for a file or a link takes its content with it.
            if paths.dirname(found.path) not in replaced:
                predicted = Change(_section("removed", found.path))
                done = Change(changes={"removed": [found.path]})
                self.steps += plan_removal(self.ctx, found, self.writing.backup, predicted, done)

    def _swap(self, found: Found, prediction: str, steps: list[Step]) -> list[Step]:
        """Remove something of the wrong kind, then make the right thing."""
        removal = plan_removal(self.ctx, found, self.writing.backup, Change(prediction), Change())
        checks, last = steps[:-1], replace(steps[-1], predicted=Change())
        return [*checks, *removal, last]

    def _stay_inside(self, path: str) -> None:
        if not self.handling.follow_symlinks and not self.ctx.host.is_within(path, self.root):
            raise StateError(
                f"{path} leads out of {self.root} through a symbolic link. "
                "Set 'follow_symlinks: True' to write there"
            )


def _filed_under(path: str, step: Step) -> Step:
    """The same step, reporting as one path among many."""
    return replace(
        step,
        predicted=_under(path, step.predicted, has_words=True),
        done=_under(path, step.done, has_words=False),
        failed=_failed_at(path),
        group=path,
    )


@reporter
def _under(
    ctx: ReadContext, value: Any, path: str, inner: Change | Report, has_words: bool
) -> Change:
    change = work_out(ctx, inner, value)
    comment = _section(path, change.comment) if has_words and change.comment else ""
    return Change(comment, {path: change.changes} if change.changes else {})


@reporter
def _failed_at(ctx: ReadContext, cause: str, path: str) -> Change:
    return Change(_section(path, cause))


def _section(title: str, text: str) -> str:
    return f"#### {title} ####\n{text}"


def _prefetch(ctx: ReadContext, layout: Layout, everything: bool) -> None:
    """Ask in one round trip for the files that planning or applying will read."""
    needed: dict[str, list[str]] = {}
    for target, (path, saltenv) in layout.files.items():
        with suppress(SalternError, OSError):  # planning that file reports it
            comparable = not everything and ctx.host.is_file(target)
            if not comparable or ctx.host.digest(target) != ctx.files.digest(path, saltenv):
                needed.setdefault(saltenv, []).append(path)
    for saltenv, files in needed.items():
        ctx.files.prefetch(files, saltenv)

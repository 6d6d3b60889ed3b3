"""archive.extract, and the questions that it shares with the state archive.extracted."""

import os
from collections.abc import Sequence
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.files import set_access
from saltern.host.folders import is_within
from saltern.host.paths import ancestors
from saltern.modules.archive import reading, unpacking
from saltern.modules.archive.contents import Containment, Contents, inner_path, summarize
from saltern.modules.archive.ownership import own_unpacked, plan_ownership
from saltern.modules.archive.reading import Archive, Member
from saltern.ops import Access, Found, SetAccess
from saltern.registry import ArgumentGroup, Context, ReadContext, execution
from saltern.registry.types import AbsolutePath, Account, Texts


class Method(ArgumentGroup, frozen=True, kw_only=True):
    """How an archive is read and unpacked, and what may make way for it."""

    archive_format: str | None = None
    options: str | None = None
    list_options: str | None = None
    password: str | None = None
    use_cmd_unzip: bool = False
    extract_perms: bool = True
    trim_output: Any = False
    force: bool = False
    clean: bool = False
    clean_parent: bool = False
    enforce_ownership_on: AbsolutePath | None = None

    def check(self, target: str) -> None:
        if os.path.exists(target) and not os.path.isdir(target):
            raise CommandError(f"{target} exists and is not a directory")
        if self.clean and self.clean_parent:
            raise ArgumentError("Only one of 'clean' and 'clean_parent' can be set to True")
        if self.clean_parent and os.path.realpath(target) == "/":
            raise ArgumentError("Refusing to use 'clean_parent' on \"/\"")
        if self.enforce_ownership_on and not is_within(self.enforce_ownership_on, target):
            raise ArgumentError(f"Value for 'enforce_ownership_on' must be within {target}")

    def format_of(self, url: str) -> tuple[str, unpacking.Options]:
        form = reading.archive_format(self.archive_format, url)
        if self.password and form != "zip":
            raise ArgumentError("The 'password' argument is only supported for zip archives")
        return form, unpacking.parse_options(self.options, form)


class Extraction:
    """An archive whose members all stay inside a target, and how that target compares to it."""

    def __init__(
        self, ctx: ReadContext, path: str, shown_as: str, target: str, method: Method
    ) -> None:
        form, self.options = method.format_of(shown_as)
        self.archive = Archive(path, form, shown_as, method.password, method.list_options)
        self.target, self._method, self._host = target, method, ctx.host
        self.members = _safe_members(ctx, self.archive)
        self.contents: Contents = summarize(self.members, self.options.strip_components)
        if not self.contents.top_level:
            raise CommandError(f"No files would be extracted from {shown_as}")

    def compare(self) -> tuple[bool, list[str]]:
        """Whether any of the archive's paths is missing, and which are there as another type."""
        contents, missing, misfits = self.contents, False, []
        kinds = (contents.dirs, "folder"), (contents.files, None), (contents.links, "link")
        for paths, wanted in kinds:
            for path in paths:
                try:
                    found = self._host.inspect(self._path(path))
                except PermissionError:  # in a folder that the archive closed to an ordinary user
                    continue
                if not found.exists:
                    missing = True
                elif (found.kind if found.kind in ("folder", "link") else None) != wanted:
                    misfits.append(path)
        return missing, misfits

    def in_the_way(self, misfits: list[str]) -> list[str]:
        """What is to be removed when the archive is unpacked, as relative paths."""
        host, target = self._host, self.target
        if self._method.clean_parent:
            return host.list_folder(target) if host.is_folder(target) else []
        if self._method.clean:
            return [top for top in self.contents.top_level if host.lexists(self._path(top))]
        if misfits and not self._method.force:
            raise CommandError(
                f"These paths in {target} are of the incorrect type. Set 'force' to True to "
                "replace them:" + "".join(f"\n- {path}" for path in misfits)
            )
        wrong = {path.rstrip("/") for path in misfits}
        return [path for path in misfits if wrong.isdisjoint(ancestors(path.rstrip("/")))]

    def ownership(self, owner: Access) -> list[tuple[SetAccess, Found]]:
        chosen = self._method.enforce_ownership_on
        tops = [chosen] if chosen else map(self._path, self.contents.top_level)
        return plan_ownership(tops, owner, self.archive, self.target, self.options.strip_components)

    def _path(self, relative: str) -> str:
        return os.path.join(self.target, relative.rstrip("/"))


@execution("archive.extract", effect="writes")
def extract(
    ctx: Context,
    archive: AbsolutePath,
    dest: AbsolutePath,
    *,
    method: Method,
    user: Account = None,
    group: Account = None,
    spare: Texts = (),
    shown_as: str | None = None,
) -> dict[str, Any]:
    """Unpack a tar or zip archive of this host into `dest`, and tell what changed.

    It takes the arguments of the state archive.extracted that say how. The archive and the files
    in `spare` are never removed or replaced. `shown_as` is the archive's name in messages.

    Example: salt '*' archive.extract /tmp/app.tar.gz /opt clean=True user=app
    """
    target, owner = os.path.abspath(dest), Access(user=user, group=group)
    method.check(target)
    uid = owner.resolve()["uid"]
    with ctx.applier.hold(target):
        job = Extraction(ctx.read_only, archive, shown_as or archive, target, method)
        doomed = job.in_the_way(job.compare()[1] if not method.clean_parent else [])
        with unpacking.Staging.inside(target, uid) as staging:
            names, with_modes = _unpack(job, staging.folder, method)
            changes_hands = own_unpacked(_to_be_owned(staging, method), owner)
            top_mode = _mode_of_top(job, method) if staging.new_folders else None
            if top_mode is not None:
                set_access(target, mode=top_mode | 0o700, follow_symlinks=False)
            removed = staging.move_into_place(
                ctx,
                doomed=[path.rstrip("/") for path in doomed],
                spared=[archive, *spare],
                with_modes=with_modes,
                keep_existing=job.options.keep_existing,
            )
        if top_mode is not None:
            set_access(target, mode=top_mode, follow_symlinks=False)
        for op, found in job.ownership(owner):  # of what was there before
            ctx.applier.apply(op, found)
            changes_hands = True
    changes: dict[str, Any] = {}
    shown_target = os.path.join(target, "")
    if method.clean_parent and not staging.new_folders:
        changes["removed"] = f"Directory {shown_target} was removed prior to the extraction"
    elif removed:
        spelled = (f"{path}/" if f"{path}/" in doomed else path for path in removed)
        changes["removed"] = [shown_target + path for path in spelled]
    if staging.new_folders or method.clean_parent:
        changes["directories_created"] = [shown_target]
    changes["extracted_files"] = names
    return changes | ({"updated ownership": True} if changes_hands else {})


def _unpack(job: Extraction, folder: str, method: Method) -> tuple[list[str], set[str]]:
    """Give the names to report, and the folders whose modes the archive sets."""
    archive, options = job.archive, job.options
    is_zip = archive.format == "zip"
    keep_modes = method.extract_perms or not is_zip
    if method.options or (is_zip and method.use_cmd_unzip):
        names = unpacking.unpack_with_tool(archive, folder, options)
    else:
        names, _ = unpacking.unpack(archive, folder, keep_modes)
    with_modes = {
        inner_path(member.name, options.strip_components)
        for member in (job.members if keep_modes and options.sets_folder_modes else ())
        if member.kind == "folder" and member.mode is not None
    }
    return unpacking.trimmed(names, method.trim_output, is_zip), with_modes


def _mode_of_top(job: Extraction, method: Method) -> int | None:
    """That of a member named ".". It is for a new target only: an old one could be /tmp."""
    if job.options.strip_components or not (method.extract_perms or job.archive.format == "tar"):
        return None
    tops = (each for each in job.members if each.kind == "folder" and not inner_path(each.name))
    return next((member.mode for member in tops), None)


def _to_be_owned(staging: unpacking.Staging, method: Method) -> Sequence[str]:
    chosen = os.path.realpath(method.enforce_ownership_on or staging.target)
    inner = os.path.relpath(chosen, os.path.realpath(staging.target))
    names = os.listdir(staging.folder) if inner == "." else [inner]
    paths = (os.path.join(staging.folder, name) for name in names)
    return [path for path in paths if is_within(os.path.dirname(path), staging.folder)]


def _safe_members(ctx: ReadContext, archive: Archive) -> list[Member]:
    """The last listing is remembered, so that planning and unpacking share one reading."""
    found = ctx.host.inspect(archive.path, follow_symlinks=True)
    key, last = (archive, found.identity, found.size, found.ctime), ctx.shared(_last_listing)
    if key not in last:
        members, containment = archive.members(), Containment()
        for member in members:
            containment.admit(member)
        last.clear()
        last[key] = members
    return last[key]


def _last_listing(ctx: ReadContext) -> dict[object, list[Member]]:
    return {}

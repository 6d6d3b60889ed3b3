"""Planning one regular file: the core of file.managed, serialize and recurse."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import ArgumentError, StateError
from saltern.host import paths
from saltern.modules.file.edits.text import HIDDEN
from saltern.modules.file.sourcetext import check_distinct
from saltern.ops import Access, CheckFile, Digest, Found, Parents, SetAccess, WriteFile
from saltern.registry import Change, ReadContext, Step, reporter
from saltern.registry.types import Texts, show_mode
from saltern.states.file.content import Content, Literal
from saltern.states.file.showing import Showing

_PRIVATE = 0o600
_SET_GID = 0o2000


class Writing(Showing, frozen=True, kw_only=True):
    """How new content is checked, put in place and reported."""

    new_file_diff: bool = False
    backup: Any = ""
    check_cmd: Texts = ()
    tmp_dir: str | None = None
    tmp_ext: str = ""


class WantedFile(Struct, frozen=True, kw_only=True):
    name: str
    content: Content | None  # None: any content will do
    access: Access = Access()
    parents: Parents = Parents()
    writing: Writing = Writing()
    follow_symlinks: bool = True
    from_source: bool = False


def plan_file(ctx: ReadContext, wanted: WantedFile) -> list[Step]:
    if isinstance(rendered := wanted.content, Literal):
        chosen = ctx.contents.choose(wanted.name, rendered.data)
        if chosen is not rendered.data:
            wanted = replace(wanted, content=replace(rendered, data=chosen))
    place = ctx.host.inspect(wanted.name, wanted.follow_symlinks)
    # A link that is not followed is replaced, but is compared by what it leads to.
    is_replaced = place.kind == "link" and wanted.content is not None
    found = ctx.host.inspect(wanted.name, follow_symlinks=True) if is_replaced else place
    if found.kind == "folder":
        raise StateError(f"Specified target {wanted.name} is a directory")
    if not found.exists:
        return plan_creation(ctx, wanted, place)
    if wanted.content is not None:
        if found.kind != "file":
            raise StateError(f"Specified target {wanted.name} is not a regular file")
        if is_replaced or not wanted.content.is_in(ctx, found):
            return _plan_rewrite(ctx, wanted, wanted.content, place, found)
    if drift := wanted.access.drift(found):
        predicted, done = Change(_due(wanted), drift), Change(_updated(wanted), drift)
        op = SetAccess(found.path, wanted.access)
        return [Step(op=op, expect=found, predicted=predicted, done=done)]
    return []


def plan_creation(ctx: ReadContext, wanted: WantedFile, place: Found) -> list[Step]:
    content = wanted.content or Literal(b"")
    digest = content.name(ctx)
    shows_diff = wanted.content and wanted.writing.new_file_diff
    diff = _describe(ctx, None, content, wanted.writing) if shows_diff else ""
    if wanted.content is None:
        done = Change("Empty file", {"new": f"file {wanted.name} created"})
    else:
        done = Change(_updated(wanted), {"diff": diff or "New file"})
    shows_mode = wanted.access.mode is not None or wanted.from_source
    step = Step(
        op=WriteFile(place.path, digest, wanted.access, wanted.parents),
        expect=place,
        predicted=Change(_due(wanted), {"diff": diff} if diff else {"newfile": wanted.name}),
        done=_created(place.path, done, wanted.access, shows_mode),
    )
    return [*_plan_check(digest, wanted.writing, wanted.access), step]


@reporter
def _created(
    ctx: ReadContext, _: None, path: str, done: Change, access: Access, shows_mode: bool
) -> Change:
    """Salt reports how the file differs from its own temporary copy, which is private to it."""
    made, changes = ctx.host.inspect(path), dict(done.changes)
    if access.user is not None and made.uid != ctx.host.uid:
        changes["user"] = access.user
    if access.group is not None:
        folder = ctx.host.inspect(paths.dirname(path), follow_symlinks=True)
        if made.gid != (folder.gid if folder.mode & _SET_GID else ctx.host.gid):
            changes["group"] = access.group
    if shows_mode and made.mode != _PRIVATE:
        changes["mode"] = show_mode(made.mode)
    return Change(done.comment, changes)


def _plan_rewrite(
    ctx: ReadContext, wanted: WantedFile, content: Content, place: Found, found: Found
) -> list[Step]:
    from saltern.modules.file.backups import plan_backups

    if isinstance(content, Literal) and content.template:
        check_distinct(ctx, content.template, place.path)
    place = place.with_content()  # before the diff, so that a later edit is a conflict
    diff = _describe(ctx, found, content, wanted.writing)
    changes = {"diff": diff or "Replace symbolic link with regular file"}
    changes |= wanted.access.drift(found)
    digest, whole_access = content.name(ctx), _over(Access.of(found), wanted.access)
    # One step, so that new bytes never appear under the old owner and mode.
    step = Step(
        op=WriteFile(place.path, digest, whole_access if place.kind == "link" else wanted.access),
        expect=place,
        predicted=Change(_due(wanted), changes),
        done=Change(_updated(wanted), changes),
    )
    checks = _plan_check(digest, wanted.writing, whole_access)
    return [*checks, *plan_backups(ctx, wanted.writing.backup, found), step]


def _over(old: Access, new: Access) -> Access:
    return Access(
        user=old.user if new.user is None else new.user,
        group=old.group if new.group is None else new.group,
        mode=old.mode if new.mode is None else new.mode,
    )


def _due(wanted: WantedFile) -> str:
    return f"The file {wanted.name} is set to be changed"


def _updated(wanted: WantedFile) -> str:
    return f"File {wanted.name} updated"


def _describe(ctx: ReadContext, old: Found | None, new: Content, writing: Writing) -> str:
    from saltern.modules.file.diffs import MAX_DIFFED_SIZE, describe_difference

    if ctx.config.obfuscate_templates:
        return "<Obfuscated Template>"
    if not writing.shows_diff:
        return HIDDEN
    limit = MAX_DIFFED_SIZE + 1
    before = ctx.host.read_bytes(old.path, limit) if old else b""
    return describe_difference(before, new.read(ctx, limit))


def _plan_check(content: Digest, writing: Writing, access: Access) -> list[Step]:
    if not any(writing.check_cmd):
        return []
    import shlex

    try:
        commands = [shlex.split(command) for command in writing.check_cmd]
    except ValueError as error:
        raise ArgumentError(f"'check_cmd' is malformed: {error}") from None
    check = CheckFile(
        content=content,
        commands=commands,
        access=access,
        folder=writing.tmp_dir or None,
        suffix=writing.tmp_ext,
        hides_output=not writing.shows_diff,
    )
    return [Step(op=check)]

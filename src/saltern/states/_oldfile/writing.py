"""Planning and writing one regular file: the core of file.managed, serialize and recurse."""

import os
import stat
from typing import Any

from msgspec import Struct

from saltern.config import Config
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.host.files import look_at, remove_path, replace_file
from saltern.registry import ArgumentGroup, Change
from saltern.registry.legacy import Step
from saltern.registry.types import show_mode
from saltern.states._oldfile.access import Access, Parents
from saltern.states._oldfile.content import Content, Literal
from saltern.states.file.steps import Action

PRIVATE = 0o600


class Writing(ArgumentGroup, frozen=True, kw_only=True):
    """How new content is vetted, put in place and reported."""

    show_changes: bool = True
    show_diff: bool = True  # its old name, which formulas still put on private keys
    new_file_diff: bool = False
    backup: Any = ""
    check_cmd: Any = None
    tmp_dir: str | None = None
    tmp_ext: str = ""

    @property
    def shows_diff(self) -> bool:
        return self.show_changes and self.show_diff


class WantedFile(Struct, frozen=True):
    name: str
    content: Content | None  # None: any content will do
    access: Access
    parents: Parents
    writing: Writing
    follow_symlinks: bool = True
    from_source: bool = False


def plan_file(config: Config, wanted: WantedFile) -> list[Step]:
    path = wanted.name
    found = look_at(path, follow_symlinks=False)
    is_link = found is not None and stat.S_ISLNK(found.st_mode)
    if is_link and (wanted.follow_symlinks or wanted.content is not None):
        found = look_at(path)
        if wanted.follow_symlinks:
            path, is_link = os.path.realpath(path), False
    if found and stat.S_ISDIR(found.st_mode):
        raise StateError(f"Specified target {wanted.name} is a directory")
    if found is None:
        return [CreateFile(config, wanted, path)]
    if wanted.content is not None:
        if not stat.S_ISREG(found.st_mode):
            raise StateError(f"Specified target {wanted.name} is not a regular file")
        if is_link or not wanted.content.is_content_of(path, found.st_size):
            # One step, so that new bytes never appear under the old owner and mode.
            return [RewriteFile(config, wanted, wanted.content, path, found)]
    if drift := wanted.access.drift(found):
        predicted, done = Change(_due(wanted), drift), Change(_updated(wanted), drift)
        return [Action(predicted, done, lambda: wanted.access.impose(path, found))]
    return []


class CreateFile(Struct, frozen=True):
    config: Config
    wanted: WantedFile
    path: str

    def predict(self) -> Change:
        if diff := self._diff():
            return Change(_due(self.wanted), {"diff": diff})
        return Change(_due(self.wanted), {"newfile": self.wanted.name})

    def apply(self) -> Change:
        wanted, content = self.wanted, self.wanted.content or Literal(b"")
        access = wanted.access.resolve()
        _vet(content, wanted.writing, access)
        chunks = content.chunks()  # fetched and verified before any folder is made
        wanted.parents.ensure(self.path, "Parent directory not present")
        replace_file(self.path, chunks, **access)
        if wanted.content is None:
            return Change("Empty file", {"new": f"file {wanted.name} created"} | self._access_set())
        return Change(_updated(wanted), {"diff": self._diff() or "New file"} | self._access_set())

    def _diff(self) -> str:
        if not self.wanted.writing.new_file_diff or self.wanted.content is None:
            return ""
        return _describe(self.config, None, self.wanted.content, self.wanted.writing)

    def _access_set(self) -> dict[str, Any]:
        """Salt reports how the file differs from its own draft, which is private to it."""
        access, made = self.wanted.access, os.stat(self.path)
        folder = os.stat(os.path.dirname(self.path))
        usual_gid = folder.st_gid if folder.st_mode & stat.S_ISGID else os.getegid()
        changes: dict[str, Any] = {}
        if access.user is not None and made.st_uid != os.geteuid():
            changes["user"] = access.user
        if access.group is not None and made.st_gid != usual_gid:
            changes["group"] = access.group
        began_private = access.mode is not None or self.wanted.from_source
        if began_private and stat.S_IMODE(made.st_mode) != PRIVATE:
            changes["mode"] = show_mode(made.st_mode)
        return changes


class RewriteFile(Struct, frozen=True):
    config: Config
    wanted: WantedFile
    content: Content
    path: str
    found: os.stat_result

    def predict(self) -> Change:
        return Change(_due(self.wanted), self._changes())

    def apply(self) -> Change:
        changes = self._changes()
        given = {k: v for k, v in self.wanted.access.resolve().items() if v is not None}
        access = _access_of(self.found) | given
        _vet(self.content, self.wanted.writing, access)
        chunks = self.content.chunks()
        if (self.wanted.writing.backup or self.config.backup_mode) in ("minion", "both"):
            from saltern.modules.file.backups import _saving

            _saving(self.config, self.path).apply(None, None)  # type: ignore[arg-type]
        replace_file(self.path, chunks, **access)
        return Change(_updated(self.wanted), changes)

    def _changes(self) -> dict[str, Any]:
        diff = _describe(self.config, self.path, self.content, self.wanted.writing)
        drift = self.wanted.access.drift(self.found)
        return {"diff": diff or "Replace symbolic link with regular file"} | drift


def _due(wanted: WantedFile) -> str:
    return f"The file {wanted.name} is set to be changed"


def _updated(wanted: WantedFile) -> str:
    return f"File {wanted.name} updated"


def _access_of(found: os.stat_result) -> dict[str, Any]:
    return {"uid": found.st_uid, "gid": found.st_gid, "mode": stat.S_IMODE(found.st_mode)}


def _describe(config: Config, old_path: str | None, content: Content, writing: Writing) -> str:
    from saltern.modules.file.diffs import describe_difference, read_for_diff
    from saltern.modules.file.edits.text import HIDDEN

    if config.obfuscate_templates:
        return "<Obfuscated Template>"
    if not writing.shows_diff:
        return HIDDEN
    new = content.data if isinstance(content, Literal) else read_for_diff(content.local_path())
    return describe_difference(read_for_diff(old_path) if old_path else b"", new)


def _vet(content: Content, writing: Writing, access: dict[str, Any]) -> None:
    """Run `check_cmd` on a copy that only the file's owner can read."""
    if not writing.check_cmd:
        return
    import tempfile

    from saltern.host.process import run

    # The real file may rely on a closed folder, so even its own mode could be too wide here.
    mode = PRIVATE | (access["mode"] or 0) & stat.S_IXUSR
    fd, copy = tempfile.mkstemp(suffix=writing.tmp_ext, dir=writing.tmp_dir or None)
    os.close(fd)
    try:
        replace_file(copy, content.chunks(), mode=mode, uid=access["uid"], gid=access["gid"])
        for command in as_list(writing.check_cmd):
            checked = run([*_words(str(command)), copy])
            if checked.retcode:
                said = (text.strip() for text in (checked.stdout, checked.stderr))
                raise StateError("\n".join(["check_cmd execution failed", *filter(None, said)]))
    finally:
        remove_path(copy)


def _words(command: str) -> list[str]:
    import shlex

    try:
        return shlex.split(command)
    except ValueError as error:
        raise ArgumentError(f"'check_cmd' is malformed: {error}") from None

"""The file that holds a key or a certificate. Its content is made only when a step is applied."""

import os
import stat
from collections.abc import Callable
from typing import Any

from saltern.config import Config
from saltern.errors import StateError
from saltern.host.files import look_at
from saltern.registry import ArgumentGroup, Change
from saltern.registry.legacy import Plan
from saltern.registry.types import absolute, parse_mode
from saltern.states._oldfile.access import Ownership, Parents, folder_mode_for
from saltern.states._oldfile.content import Literal
from saltern.states._oldfile.writing import WantedFile, Writing, plan_file
from saltern.states.file.steps import Discovery, apply_steps

UNSUPPORTED = ("attrs", "selinux", "file_encoding")


class FileArguments(ArgumentGroup, frozen=True, kw_only=True):
    """Those of `file.managed` that apply."""

    user: Any = None
    group: Any = None
    mode: Any = None
    makedirs: bool = False
    dir_mode: Any = None
    create: bool = True
    follow_symlinks: bool = True
    backup: Any = ""
    tmp_dir: str | None = None
    tmp_ext: str = ""
    win_owner: Any = None
    win_perms: Any = None
    win_deny_perms: Any = None
    win_inheritance: Any = None
    win_perms_reset: Any = None


class Place:
    def __init__(
        self,
        config: Config,
        name: str,
        file: FileArguments,
        check_cmd: Any = None,
        default_mode: int | None = None,
    ) -> None:
        self._config, self._file, self.name = config, file, absolute(name)
        mode = default_mode if file.mode is None else parse_mode(file.mode)
        self._access = Ownership(user=file.user, group=file.group).access(mode)
        self._writing = Writing(
            show_changes=False,
            show_diff=False,
            backup=file.backup,
            check_cmd=check_cmd,
            tmp_dir=file.tmp_dir,
            tmp_ext=file.tmp_ext,
        )
        if os.path.isdir(self.name):
            raise StateError(f"Specified target {self.name} is a directory")
        self.exists = os.path.isfile(self.name)
        self.is_unwanted_link = not file.follow_symlinks and os.path.islink(self.name)

    def wanted(self, content: bytes | None) -> WantedFile:
        file, access = self._file, self._access
        if file.dir_mode is not None:
            folder_mode = parse_mode(file.dir_mode)
        else:  # the owner must be able to put a key of mode 0400 into the folder
            folder_mode = access.mode and (folder_mode_for(access.mode) or 0) | stat.S_IRWXU
        parents = Parents(file.makedirs, access.with_mode(folder_mode))
        body = None if content is None else Literal(content)
        return WantedFile(self.name, body, access, parents, self._writing, file.follow_symlinks)

    @property
    def declined(self) -> Plan | None:
        if self.exists or self._file.create:
            return None
        return Plan(comment=f"File {self.name} is not present and is not set for creation")

    def plan(self, what: str, changes: dict[str, Any], make: Callable[[], bytes]) -> Plan:
        """Write what `make` gives if there are `changes`, and otherwise mend the owner and mode."""
        if self.is_unwanted_link:
            changes = changes | {"replaced": self.name}
        if not changes:
            steps = plan_file(self._config, self.wanted(None))
            return Plan(steps, f"The {what} is in the correct state")
        verb = "recreated" if self.exists else "created"
        if found := look_at(self.name):
            changes = changes | self._access.drift(found)

        def write() -> Change:
            self._access.resolve()  # fail before a CA signs for nothing
            self.wanted(None).parents.ensure(self.name, "Parent directory not present")
            apply_steps(plan_file(self._config, self.wanted(make())))
            return Change(f"The {what} has been {verb}", changes)

        return Plan([Discovery(Change(f"The {what} would have been {verb}", changes), write)])


def mode_for_secret(path: str) -> int:
    """For a file that holds a key among other things: as it is, but closed to the world."""
    found = look_at(absolute(path))
    return stat.S_IMODE(found.st_mode) & ~stat.S_IRWXO if found else 0o600

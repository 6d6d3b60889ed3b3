"""pacman.conf, which lists both the held packages and the repositories."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.files import asks_enabled, is_true, repository_id
from saltern.modules.pkg.interface import FileEdit, RepoEdit
from saltern.modules.pkg.rpm.repofile import read_repos, with_repo, without_repo
from saltern.registry import ReadContext

Settings = Mapping[str, Any]

CONFIG = "/etc/pacman.conf"
_IGNORED = r"(?m)^([ \t]*IgnorePkg[ \t]*=)(.*)\n?"
_OPTIONS = {"baseurl": "Server", "server": "Server", "include": "Include"}
_OPTIONS |= {"siglevel": "SigLevel", "usage": "Usage"}


def ignored(text: str) -> set[str]:
    return {name for _, names in re.findall(_IGNORED, text) for name in names.split()}


def with_ignored(text: str, names: Sequence[str], held: bool) -> str:
    """pacman joins all its IgnorePkg lines, so a hold is a new line."""
    if held:
        header = re.search(r"(?m)^[ \t]*\[options\].*\n", text)
        if not header:
            raise CommandError(f"{CONFIG} has no [options] section")
        return f"{text[: header.end()]}IgnorePkg = {' '.join(names)}\n{text[header.end() :]}"

    def without_names(line: re.Match[str]) -> str:
        kept = [name for name in line[2].split() if name not in names]
        if kept == line[2].split():
            return line[0]
        return f"{line[1]} {' '.join(kept)}\n" if kept else ""

    return re.sub(_IGNORED, without_names, text)


class PacmanRepositories:
    def __init__(self, ctx: ReadContext) -> None:
        """The file is all that it needs."""

    def listing(self, settings: Settings) -> dict[str, Any]:
        sections = read_repos(SystemFile(CONFIG).text).items()
        return {name: options | {"file": CONFIG} for name, options in sections if name != "options"}

    def describe(self, name: str, settings: Settings) -> dict[str, Any]:
        return dict(self.listing(settings).get(name, {}))

    def plan_change(self, name: str, settings: Settings) -> RepoEdit:
        if repository_id(name) == "options":
            raise ArgumentError("'options' cannot be the ID of a repository")
        before = self.describe(name, settings)
        wanted = {
            _OPTIONS[key.lower()]: one_line(value or "", key)
            for key, value in settings.items()
            if key.lower() in _OPTIONS
        }
        # pacman has no switch. A repository that it may only refresh supplies nothing.
        if (enabled := asks_enabled(settings)) is False:
            wanted["Usage"] = "Sync"
        elif enabled and before.get("Usage") == "Sync":
            wanted.setdefault("Usage", "")
        text = with_repo(SystemFile(CONFIG).text, name, wanted, [])
        after = read_repos(text)[name] | {"file": CONFIG}
        if not after.keys() & {"Server", "Include"}:
            raise ArgumentError(f"Repository {name} needs a 'baseurl' or an 'include'")
        if after == before:
            return RepoEdit(before, before)
        # pacman installs nothing while it lacks the list of any one repository.
        refreshes = is_true(settings.get("refresh_db", settings.get("refresh", True)))
        return RepoEdit(before, after, [FileEdit(CONFIG, text)], wants_refresh=refreshes)

    def plan_removal(self, name: str, settings: Settings) -> RepoEdit:
        if not (before := self.describe(name, settings)):
            return RepoEdit({}, {})
        return RepoEdit(before, {}, [FileEdit(CONFIG, without_repo(SystemFile(CONFIG).text, name))])

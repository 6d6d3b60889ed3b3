"""The repositories of dnf, yum and zypper: which file holds one, and what must change there."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from saltern.errors import ArgumentError
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.files import asks_enabled, files_in, is_true, repository_id
from saltern.modules.pkg.interface import FileEdit, RepoEdit
from saltern.modules.pkg.rpm.repofile import read_repos, with_repo, without_repo
from saltern.registry import ReadContext

Settings = Mapping[str, Any]

_ZYPPER_OPTIONS = {"url": "baseurl", "refresh": "autorefresh", "cache": "keeppackages"}
_LINKS = ("baseurl", "mirrorlist", "metalink")
# Arguments of the state, and apt's, which formulas pass on every platform.
_NOT_OPTIONS = {
    *("humanname", "enabled", "disabled", "comments", "basedir", "refresh", "refresh_db", "file"),
    *("clean_file", "aptkey", "ppa", "key_url", "key_text", "keyid", "keyserver", "dist", "comps"),
    *("architectures", "signedby", "consolidate", "allow_insecure_key", "strict_config"),
}


class DnfRepositories:
    folder = "/etc/yum.repos.d"

    def __init__(self, ctx: ReadContext) -> None:
        """The files are all that it needs."""

    def listing(self, settings: Settings) -> dict[str, Any]:
        return {
            name: options | {"file": path}
            for path in reversed(files_in(self._folder(settings), ".repo"))  # the first one counts
            for name, options in read_repos(SystemFile(path).text).items()
        }

    def describe(self, name: str, settings: Settings) -> dict[str, Any]:
        return dict(self.listing(settings).get(name, {}))

    def plan_change(self, name: str, settings: Settings) -> RepoEdit:
        before = self.describe(repository_id(name), settings)
        path = before.get("file", f"{self._folder(settings)}/{name}.repo")
        old = SystemFile(path).text
        new = with_repo(old, name, _changed_options(name, before, settings), _comments(settings))
        after = read_repos(new)[name] | {"file": path}
        if not any(map(after.get, _LINKS)):
            raise ArgumentError(f"Repository {name} needs one of {', '.join(_LINKS)}")
        if new.rstrip("\n") == old.rstrip("\n"):
            return RepoEdit(before, before)
        if after == before:
            after["comments"] = _comments(settings)
        return RepoEdit(before, after, [FileEdit(path, new)])

    def plan_removal(self, name: str, settings: Settings) -> RepoEdit:
        before = self.describe(name, settings)
        if not before:
            return RepoEdit({}, {})
        path = before["file"]
        rest = without_repo(SystemFile(path).text, name)
        return RepoEdit(before, {}, [FileEdit(path, rest if rest.strip() else None)])

    def _folder(self, settings: Settings) -> str:
        return str(settings.get("basedir") or self.folder)


class ZypperRepositories(DnfRepositories):
    """The files are like dnf's. Salt has other names for some of their options."""

    folder = "/etc/zypp/repos.d"

    def listing(self, settings: Settings) -> dict[str, Any]:
        return {name: _typed(name, options) for name, options in super().listing(settings).items()}

    def plan_change(self, name: str, settings: Settings) -> RepoEdit:
        options = {_ZYPPER_OPTIONS.get(key, key): value for key, value in settings.items()}
        imports_key = is_true(options.pop("gpgautoimport", False))
        edit = super().plan_change(name, options)
        after = _typed(name, edit.after)
        importing = ["zypper", "--non-interactive", "--gpg-auto-import-keys", "refresh", name]
        wanted = imports_key and after.get("enabled", True)
        return replace(edit, after=after, afterwards=importing if wanted else ())


def _typed(name: str, options: Settings) -> dict[str, Any]:
    """Salt reports zypper's switches as booleans."""
    switches = ("enabled", "autorefresh", "gpgcheck", "keeppackages")
    typed = {key: is_true(value) if key in switches else value for key, value in options.items()}
    return typed | {"alias": name}


def _changed_options(name: str, before: Settings, settings: Settings) -> dict[str, str]:
    wanted = {key: value for key, value in settings.items() if key not in _NOT_OPTIONS}
    if odd := [key for key in wanted if not re.fullmatch(r"[\w.-]+", key)]:
        raise ArgumentError(f"{odd[0]!r} cannot be the name of a repository's option")
    links = [key for key in _LINKS if wanted.get(key)]
    if len(links) > 1:
        raise ArgumentError(f"Give only one of {', '.join(_LINKS)}")
    wanted |= {key: None for key in _LINKS if links and key not in links}
    wanted["name"] = settings.get("humanname") or wanted.get("name") or before.get("name", name)
    enabled = asks_enabled(settings)
    # A repository is enabled unless it says otherwise.
    if enabled is not None and not (enabled and before and "enabled" not in before):
        wanted["enabled"] = enabled
    return {
        key: _as_text(value)
        for key, value in wanted.items()
        if not (isinstance(value, bool) and key in before and is_true(before[key]) == value)
    }


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _comments(settings: Settings) -> list[str]:
    lines = _as_text(settings.get("comments")).splitlines()
    return [f"# {line.lstrip('# ')}".strip() for line in lines]

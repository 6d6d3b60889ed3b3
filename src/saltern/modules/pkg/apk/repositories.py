"""apk's repositories: an address on each line, commented out if it is disabled."""

import re
from collections.abc import Mapping
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import split_lines, terminated
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.files import asks_enabled
from saltern.modules.pkg.interface import FileEdit, RepoEdit
from saltern.registry import ReadContext

Settings = Mapping[str, Any]

_FILE = "/etc/apk/repositories"
_LINE = re.compile(r"\s*(#?)\s*((?:@[\w-]+ +)?(?:\w+://|/)\S+)\s*")


class ApkRepositories:
    def __init__(self, ctx: ReadContext) -> None:
        """The file is all that it needs."""

    def listing(self, settings: Settings) -> dict[str, Any]:
        lines = filter(None, map(_LINE.fullmatch, split_lines(SystemFile(_FILE).text)))
        enabled_last = sorted(lines, key=lambda line: not line[1])
        return {line[2]: {"enabled": not line[1], "file": _FILE} for line in enabled_last}

    def describe(self, name: str, settings: Settings) -> dict[str, Any]:
        return dict(self.listing(settings).get(_address(name, settings), {}))

    def plan_change(self, name: str, settings: Settings) -> RepoEdit:
        address, before = _address(name, settings), self.describe(name, settings)
        enabled = asks_enabled(settings)
        after = {
            "enabled": before.get("enabled", True) if enabled is None else enabled,
            "file": _FILE,
        }
        if after == before:
            return RepoEdit(before, before)
        line = f"{'' if after['enabled'] else '#'}{address}\n"
        text = _replaced(address, line) if before else terminated(SystemFile(_FILE).text) + line
        return RepoEdit(before, after, [FileEdit(_FILE, text)])

    def plan_removal(self, name: str, settings: Settings) -> RepoEdit:
        if not (before := self.describe(name, settings)):
            return RepoEdit({}, {})
        return RepoEdit(before, {}, [FileEdit(_FILE, _replaced(_address(name, settings), ""))])


def _address(name: str, settings: Settings) -> str:
    address = str(settings.get("baseurl") or name)
    if not (found := _LINE.fullmatch(address)) or found[1]:
        raise ArgumentError("An apk repository is a URL or a folder, perhaps after an @tag")
    return found[2]


def _replaced(address: str, new: str) -> str:
    lines = split_lines(SystemFile(_FILE).text)
    return "".join(new if (m := _LINE.fullmatch(old)) and m[2] == address else old for old in lines)

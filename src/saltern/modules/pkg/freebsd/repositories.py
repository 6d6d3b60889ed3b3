"""The repositories of FreeBSD's pkg: blocks of `NAME: { key: value }` in .conf files."""

import json
import re
from collections.abc import Mapping
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import terminated
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.files import asks_enabled, files_in, is_true, repository_id
from saltern.modules.pkg.interface import FileEdit, RepoEdit
from saltern.registry import ReadContext

Settings = Mapping[str, Any]

_SYSTEM = "/etc/pkg"  # the system's upgrades replace these files, so they are only overridden
_LOCAL = "/usr/local/etc/pkg/repos"
_KEYS = ("url", "mirror_type", "signature_type", "fingerprints", "pubkey", "priority", "ip_version")
_TEXT = r'"(?:[^"\\\n]|\\.)*"'
_PART = rf'{_TEXT}|#.*|[^{{}}"#]'
_BLOCK = rf'(?m)^[ \t]*"?(\w[\w.:-]*?)"?\s*[:=]?\s*\{{((?:{_PART}|\{{(?:{_PART})*+\}})*+)\}},?\n?'
# Comments and nested blocks match too, so that nothing in them is read as an option.
_OPTION = rf"#.*|\{{(?:{_PART})*+\}}|(\w+)[ \t]*[:=][ \t]*({_TEXT}|[^\s,;{{#]+)"


class PkgRepositories:
    def __init__(self, ctx: ReadContext) -> None:
        """The files are all that it needs."""

    def listing(self, settings: Settings) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for path in (*files_in(_SYSTEM, ".conf"), *files_in(_LOCAL, ".conf")):
            for name, body in re.findall(_BLOCK, SystemFile(path).text):
                found[name] = found.get(name, {"enabled": True}) | _options(body) | {"file": path}
        return found

    def describe(self, name: str, settings: Settings) -> dict[str, Any]:
        return dict(self.listing(settings).get(name, {}))

    def plan_change(self, name: str, settings: Settings) -> RepoEdit:
        before = self.describe(repository_id(name), settings)
        given = {"url": settings.get("baseurl"), **settings, "enabled": asks_enabled(settings)}
        wanted = {key: given[key] for key in (*_KEYS, "enabled") if given.get(key) is not None}
        changed = {key: v for key, v in wanted.items() if str(before.get(key)) != str(v)}
        if "url" not in before | changed:
            raise ArgumentError(f"Repository {name} needs a 'baseurl'")
        if not changed:
            return RepoEdit(before, before)
        is_local = before.get("file", "").startswith(_LOCAL)
        path = before["file"] if is_local else f"{_LOCAL}/{name}.conf"
        text = _with_options(SystemFile(path).text, name, changed)
        return RepoEdit(before, before | changed | {"file": path}, [FileEdit(path, text)])

    def plan_removal(self, name: str, settings: Settings) -> RepoEdit:
        before, edits = self.describe(name, settings), []
        for path in (*files_in(_SYSTEM, ".conf"), *files_in(_LOCAL, ".conf")):
            old = SystemFile(path).text
            new = re.sub(_BLOCK, lambda block: "" if block[1] == name else block[0], old)
            if new != old and path.startswith(_SYSTEM):
                raise ArgumentError(f"{name} is the system's own, in {path}: set 'enabled: False'")
            if new != old:
                edits.append(FileEdit(path, new if new.strip() else None))
        return RepoEdit(before, {}, edits)


def _options(body: str) -> dict[str, Any]:
    pairs = ((key.lower(), value) for key, value in re.findall(_OPTION, body) if key)
    texts = {key: re.sub(r'^"|"$|\\(.)', r"\1", value) for key, value in pairs}
    return {key: is_true(text) if key == "enabled" else text for key, text in texts.items()}


def _with_options(text: str, name: str, options: Settings) -> str:
    blocks = [block for block in re.finditer(_BLOCK, text) if block[1] == name]
    if not blocks:
        return _with_options(f"{terminated(text)}{name}: {{\n}}\n", name, options)
    start, end = blocks[-1].span(2)
    body = text[start:end]
    for key, value in options.items():
        line = f"{key}: {json.dumps(value, ensure_ascii=False)}"
        old = [found for found in re.finditer(_OPTION, body) if (found[1] or "").lower() == key]
        if old:
            body = body[: old[-1].start()] + line + body[old[-1].end() :]
        else:
            body = f"{body.rstrip()}\n  {line},\n"
    return text[:start] + body + text[end:]

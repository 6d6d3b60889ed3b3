"""apt's repositories: which file and entry a request means, and what must change there."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.dialect.values import as_names
from saltern.errors import ArgumentError
from saltern.modules.file.sources import REMOTE_SCHEMES, fetch_source, redact
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.apt.keys import dearmored, key_ids, keyring_for, receive_keys
from saltern.modules.pkg.apt.sources import Source, SourcesFile, parse_file, parse_line
from saltern.modules.pkg.files import asks_enabled, files_in, is_true
from saltern.modules.pkg.interface import FileEdit, RepoEdit
from saltern.registry import ReadContext

Settings = Mapping[str, Any]

_MAIN_FILE = "/etc/apt/sources.list"
_PARTS = "/etc/apt/sources.list.d"
_TRUSTED = "/etc/apt/trusted.gpg.d"
_PPA_KEYSERVER = "hkps://keyserver.ubuntu.com"


class _Entry(Struct, frozen=True):
    path: str
    file: SourcesFile
    source: Source


class AptRepositories:
    def __init__(self, ctx: ReadContext) -> None:
        self._ctx = ctx

    def listing(self, settings: Settings) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for entry in _entries():
            found.setdefault(entry.source.uri, []).append(_describe(entry.path, entry.source))
        return found

    def describe(self, name: str, settings: Settings) -> dict[str, Any]:
        entry = _closest(self._wanted(name, settings), settings.get("file"), _entries())
        return _describe(entry.path, entry.source) if entry else {}

    def plan_change(self, name: str, settings: Settings) -> RepoEdit:
        wanted, path = self._wanted(name, settings), self._path(name, settings)
        alone = is_true(settings.get("clean_file"))
        entries = _entries_of(path) if alone else _entries(path)
        entry = _closest(wanted, path, entries)
        old, path = (entry.source, entry.path) if entry else (None, path)
        file = entry.file if entry else parse_file(path, SystemFile(path).text)
        new = file.adopt(old, wanted)
        if old and _ppa(name, settings):  # add-apt-repository may have given it a key
            new = replace(old, disabled=wanted.disabled)
        crowded = alone and any(each is not entry and not each.source.disabled for each in entries)
        differs = crowded or not (old and old.means(new))
        edits = self._plan_key(name, wanted, settings, differs)
        before = _describe(path, old) if old else {}
        after = _describe(path, new) if differs else dict(before)
        if edits and old:
            after["key"] = _keyring_path(wanted, settings)
        if crowded and old:
            before["entries"], after["entries"] = len(entries), 1
        if differs:
            file = parse_file(path, "") if alone else file
            if old and not alone:
                file.swap(old, new)
            else:
                file.add(wanted)
            edits.append(FileEdit(path, file.text()))
        refresh = settings.get("refresh_db", settings.get("refresh", True))
        return RepoEdit(before, after, edits, is_true(refresh))

    def plan_removal(self, name: str, settings: Settings) -> RepoEdit:
        wanted = self._wanted(name, settings)
        entries = [
            entry
            for entry in _entries()
            if entry.source.overlaps(wanted)
            and set(entry.source.architectures) == set(wanted.architectures)
        ]
        if not entries:
            return RepoEdit({}, {})
        for entry in entries:
            rest = tuple(c for c in entry.source.comps if wanted.comps and c not in wanted.comps)
            entry.file.swap(entry.source, replace(entry.source, comps=rest) if rest else None)
        files = {entry.path: entry.file for entry in entries}
        edits = [_save_or_drop(*item) for item in files.items()]
        if settings.get("keyid") or settings.get("keyid_ppa"):
            keyring = _keyring_path(replace(wanted, options={}), settings)
            edits += [FileEdit(keyring, None)] * os.path.exists(keyring)
        return RepoEdit(_describe(entries[0].path, entries[0].source), {}, edits)

    def _wanted(self, name: str, settings: Settings) -> Source:
        if ppa := _ppa(name, settings):
            name = f"deb https://ppa.launchpadcontent.net/{ppa}/ubuntu {self._codename()} main"
        source = parse_line(name.strip())
        if not source:
            raise ArgumentError(
                f"{redact(name)!r} is not a line of sources.list, such as 'deb URI SUITE main'"
            )
        given = {
            "arch": ",".join(as_names(settings.get("architectures"))),
            "signed-by": settings.get("signedby"),
            "trusted": is_true(settings.get("trusted")) and "yes",
        }
        enabled = asks_enabled(settings)
        source = replace(
            source,
            uri=str(settings.get("uri") or source.uri),
            dist=str(settings.get("dist") or source.dist),
            comps=tuple(as_names(settings.get("comps"))) or source.comps,
            options=source.options | {key: str(value) for key, value in given.items() if value},
            disabled=source.disabled if enabled is None else not enabled,
            comment=_comment(settings.get("comments")) or source.comment,
        )
        # apt refuses to work at all while one line is malformed.
        if parse_line(source.line()) != source or source.dist.endswith("/") == bool(source.comps):
            raise ArgumentError(
                f"{redact(source.line())!r} is not a valid source: it must be one line, with "
                "components unless its suite ends in '/'"
            )
        return source

    def _codename(self) -> str:
        grains = self._ctx.grains
        if grains.get("os") not in ("Ubuntu", "Mint", "neon", "Pop"):
            raise ArgumentError(f"A PPA is for Ubuntu, and this is {grains.get('os')}")
        return str(grains["oscodename"])

    def _path(self, name: str, settings: Settings) -> str:
        if is_true(settings.get("clean_file")) and not settings.get("file"):
            raise ArgumentError("'clean_file' needs 'file'")
        ppa = _ppa(name, settings).replace("/", "-")
        default = f"{_PARTS}/{ppa}-{self._codename()}.list" if ppa else _MAIN_FILE
        path = str(settings.get("file") or default)
        if not os.path.isabs(path):
            raise ArgumentError(f"'file' must be an absolute path, not {path!r}")
        return os.path.normpath(path)

    def _plan_key(
        self, name: str, source: Source, settings: Settings, is_new: bool
    ) -> list[FileEdit]:
        """A key on a server is fetched only if the entry changes or its keyring is missing."""
        fetch = self._key_fetcher(name, settings)
        if not fetch:
            return []
        path, has_own = _keyring_path(source, settings), "signed-by" in source.options
        if not has_own and not is_true(settings.get("aptkey", True)):
            raise ArgumentError("With 'aptkey: False', the line needs a signed-by option")
        origin = redact(str(settings.get("key_url") or "")) or "The key"
        store = FileEdit(path, lambda: keyring_for(path, fetch(), origin))
        if not os.path.exists(path):  # without signed-by, apt-key may have stored it elsewhere
            return [store] if is_new or has_own else []
        url = str(settings.get("key_url") or "")
        if settings.get("key_text") or (url and not url.startswith(REMOTE_SCHEMES)):
            with open(path, "rb") as file:
                return [store] if dearmored(file.read()) != dearmored(fetch()) else []
        return [store] if is_new else []

    def _key_fetcher(self, name: str, settings: Settings) -> Callable[[], bytes] | None:
        url, text, keyid = (settings.get(key) for key in ("key_url", "key_text", "keyid"))
        if sum(map(bool, (url, text, keyid))) > 1:
            raise ArgumentError("Give only one of 'key_url', 'key_text' and 'keyid'")
        if str(url).startswith("http:") and not is_true(settings.get("allow_insecure_key", True)):
            raise ArgumentError("'key_url' uses plain HTTP, and 'allow_insecure_key' is off")
        if url:
            return lambda: fetch_source(self._ctx, url, skip_verify=True).read()
        if text:
            return str(text).encode
        ppa = _ppa(name, settings)
        keyserver = settings.get("keyserver") or (ppa and _PPA_KEYSERVER)
        if keyid and not keyserver:
            raise ArgumentError("'keyid' needs 'keyserver'")
        if keyid:
            return partial(receive_keys, keyserver, key_ids(keyid))
        return (lambda: receive_keys(keyserver, self._ppa_key_ids(ppa))) if ppa else None

    def _ppa_key_ids(self, ppa: str) -> list[str]:
        url = "https://api.launchpad.net/devel/~{}/+archive/ubuntu/{}".format(*ppa.split("/"))
        answer = fetch_source(self._ctx, url, skip_verify=True).read().decode(errors="replace")
        found = re.search(r'"signing_key_fingerprint":\s*"(\w+)"', answer)
        if not found:
            raise ArgumentError(f"Launchpad names no key for {ppa}. Give 'keyid'.")
        return key_ids(found[1])


def _ppa(name: str, settings: Settings) -> str:
    ppa = str(settings.get("ppa") or (name if name.startswith("ppa:") else "")).removeprefix("ppa:")
    if ppa and not re.fullmatch(r"\w[\w.+-]*/\w[\w.+-]*", ppa):
        raise ArgumentError(f"A PPA is named OWNER/ARCHIVE, not {ppa!r}")
    if ppa and settings.get("ppa_auth"):
        raise ArgumentError("Saltern does not support 'ppa_auth'. Give the PPA's whole line.")
    return ppa


def _keyring_path(source: Source, settings: Settings) -> str:
    if own := source.options.get("signed-by"):
        if not os.path.isabs(own) or "," in own:
            raise ArgumentError(f"To store a key, signed-by must be one absolute path, not {own!r}")
        return own
    keyid = settings.get("keyid")
    label = key_ids(keyid)[0] if keyid else source.key[1].rpartition("@")[2].split("://")[-1]
    return f"{_TRUSTED}/saltern-{re.sub(r'[^A-Za-z0-9]+', '-', label).strip('-')}.gpg"


def _entries(also: str = _MAIN_FILE) -> list[_Entry]:
    paths = dict.fromkeys([_MAIN_FILE, *files_in(_PARTS, ".list", ".sources"), also])
    return [entry for path in paths for entry in _entries_of(path)]


def _entries_of(path: str) -> list[_Entry]:
    file = parse_file(path, SystemFile(path).text)
    return [_Entry(path, file, source) for source in file.sources()]


def _closest(wanted: Source, path: str | None, entries: list[_Entry]) -> _Entry | None:
    def likeness(entry: _Entry) -> tuple[bool, ...]:
        is_same = entry.source.means(entry.file.adopt(entry.source, wanted))
        is_active = not entry.source.disabled
        return is_same and is_active, is_active, is_same, entry.path == path

    return max((e for e in entries if e.source.overlaps(wanted)), key=likeness, default=None)


def _save_or_drop(path: str, file: SourcesFile) -> FileEdit:
    return FileEdit(path, file.text() if file.text().strip() or path == _MAIN_FILE else None)


def _describe(path: str, source: Source) -> dict[str, Any]:
    return {
        "file": path,
        "comps": list(source.comps),
        "disabled": source.disabled,
        "enabled": not source.disabled,
        "dist": source.dist,
        "type": source.type,
        "uri": source.uri,
        "line": source.line(),
        "architectures": source.architectures,
        "signedby": source.options.get("signed-by", ""),
    }


def _comment(value: object) -> str:
    parts = value if isinstance(value, list) else [value or ""]
    return " ".join(word for part in parts for word in str(part).split())

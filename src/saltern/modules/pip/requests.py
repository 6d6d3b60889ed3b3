"""What to install, from where and how, as words for pip."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.host.private_files import private_files
from saltern.host.process import Finished
from saltern.modules.pip.environment import Environment
from saltern.registry import ArgumentGroup, ReadContext
from saltern.registry.types import Items
from saltern.tree.urls import parse_salt_url

# Options that pip has dropped.
OBSOLETE = (
    *("use_wheel", "no_use_wheel", "mirrors", "build", "download", "download_cache", "repo"),
    *("no_install", "no_download", "install_options", "global_options", "allow_all_external"),
    *("allow_external", "allow_unverified", "process_dependency_links"),
)
_LISTS = ("extra_index_url", "find_links", "trusted_host")
_INCLUDE = r"(?m)^\s*(?:-[rc]\s*|--(?:requirement|constraint)[=\s]\s*)(\S+)"


class Index(ArgumentGroup, frozen=True, kw_only=True):
    """Where packages come from. A URL that may hold a login stays off pip's command line."""

    index_url: str | None = None
    extra_index_url: Any = None
    find_links: Any = None
    no_index: bool = False
    proxy: str | None = None
    timeout: float | None = None
    cert: str | None = None
    trusted_host: Any = None
    cache_dir: str | None = None
    no_cache_dir: bool = False
    log: str | None = None

    def variables(self) -> dict[str, str]:
        if self.no_index and (self.index_url or self.extra_index_url):
            raise ArgumentError("'no_index' cannot go with 'index_url' or 'extra_index_url'")
        given = {name: getattr(self, name) for name in self.__struct_fields__ if name not in _LISTS}
        return {f"PIP_{name.upper()}": str(value) for name, value in given.items() if value}

    def additions(self) -> list[str]:
        """As options, these add to pip's own configuration. As variables, they would replace it."""
        return [
            f"--{name.replace('_', '-')}={each}"
            for name in _LISTS
            for each in split_list(getattr(self, name))
        ]


class InstallOptions(ArgumentGroup, frozen=True, kw_only=True):
    upgrade: bool = False
    force_reinstall: bool = False
    ignore_installed: bool = False
    no_deps: bool = False
    pre_releases: bool = False
    target: str | None = None
    source: str | None = None
    exists_action: str | None = None
    no_binary: Any = None
    extra_args: Items = ()

    def words(self) -> list[str]:
        options = {
            "upgrade": self.upgrade,
            "force-reinstall": self.force_reinstall,
            "ignore-installed": self.ignore_installed,
            "no-deps": self.no_deps,
            "pre": self.pre_releases,
            "target": self.target,
            "src": self.source,
            "exists-action": self.exists_action,
            "no-binary": ",".join(split_list(self.no_binary)),
        }
        words = [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items() if v]
        for extra in self.extra_args:
            pairs = extra.items() if isinstance(extra, dict) else [(extra,)]
            words += [str(word) for pair in pairs for word in pair]
        return words


class Wanted(Struct, frozen=True):
    packages: Sequence[str] = ()
    requirements: Sequence[str] = ()
    editable: Sequence[str] = ()


class Installer(Struct, frozen=True):
    ctx: ReadContext
    environment: Environment
    index: Index
    options: InstallOptions = InstallOptions()

    def install(self, wanted: Wanted, *words: str) -> Finished:
        return self.run(["install", *self.options.words(), *words], wanted, self.index.additions())

    def run(self, words: Sequence[str], wanted: Wanted, places: Sequence[str] = ()) -> Finished:
        with self._naming(wanted, places) as names:
            return self.environment.pip([*words, *names], self.index.variables())

    def would_install(self, wanted: Wanted) -> bool:
        """Ask pip. One that fails, or is too old to say (before 22.2), means yes."""
        finished = self.install(wanted, "--dry-run")
        return bool(finished.retcode) or "\nWould install " in f"\n{finished.stdout}"

    @contextmanager
    def _naming(self, wanted: Wanted, places: Sequence[str]) -> Iterator[list[str]]:
        files: dict[str, bytes] = {}
        pairs = [("", operand(each, "package")) for each in wanted.packages]
        pairs += [("--editable=", operand(each, "package")) for each in wanted.editable]
        fetched = []
        for source in wanted.requirements:
            if source.startswith("salt://"):
                fetched.append(self._fetch(*parse_salt_url(source, self.ctx.saltenv), files))
            else:
                pairs.append(("--requirement=", operand(source, "requirements file")))
        words = [option + value for option, value in pairs]
        secret = [word for word in words if hide_logins(word) != word]
        if lines := [*(_as_line(each) for each in places if may_be_secret(each)), *secret]:
            files["logins.txt"] = "\n".join(lines).encode()
            fetched.append("logins.txt")
        with private_files(files, self.environment.user) as folder:
            listed = (f"--requirement={folder}/{name}" for name in fetched)
            public = (each for each in places if not may_be_secret(each))
            yield [*public, *listed, *(word for word in words if word not in secret)]

    def _fetch(self, path: str, saltenv: str, files: dict[str, bytes]) -> str:
        """Add a requirements file of the state tree to `files`, with those that it includes."""
        from saltern.modules.file.sources import fetch_source

        name = "tree" + posixpath.normpath(f"/{saltenv}/{path}")
        if name not in files:
            files[name] = fetch_source(self.ctx, f"salt://{path}", saltenv=saltenv).read()
            for included in re.findall(_INCLUDE, files[name].decode(errors="replace")):
                if "://" not in included and not included.startswith("/"):
                    beside = posixpath.join(posixpath.dirname(path), included)
                    self._fetch(posixpath.normpath(beside), saltenv, files)
        return name


def may_be_secret(option: str) -> bool:
    """Whether it has a URL with a login, or with a query, which may be a token."""
    return hide_logins(option) != option or "?" in option


def split_list(value: Any) -> list[str]:
    """Read a list, or text with commas. A comma in `a>1,<2` or `a[x,y]` separates nothing."""
    if isinstance(value, str):
        value = re.split(r",(?!\s*[<>=!~]|[^\[]*\])", value)
    return [text for each in as_list(value) if (text := _as_text(each))]


def _as_line(option: str) -> str:
    """In a requirements file, pip splits an option's line as a shell would."""
    name, _, value = option.partition("=")
    return f"{name}={shlex.quote(value)}"


def _as_text(item: Any) -> str:
    if isinstance(item, dict):  # `- django: '>= 4'`
        return " ".join(str(word) for pair in item.items() for word in pair if word)
    return re.sub(r";(?=\s*[<>=!~])", ",", str(item)).strip()  # Salt's way to write such a comma

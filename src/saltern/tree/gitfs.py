"""`gitfs_remotes`: git remotes as file roots, with branches and tags as environments."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from saltern.config import Config
from saltern.dialect.patterns import id_matches
from saltern.errors import ConfigError, TreeError, did_you_mean
from saltern.tree.backend import Backend, Found, Scan
from saltern.tree.git import GitFiles, find_commit
from saltern.tree.git_pillar import PillarHistory, pillar_places_in
from saltern.tree.lru_cache import LruCache
from saltern.tree.repository import Credentials, Repository, patience_for
from saltern.tree.roots import ANY_ENV, ignore_rule
from saltern.tree.urls import missing, normalize

# Salt needs these to drive its own git libraries.
_NEEDLESS = ("name", "pubkey", "refspecs", "update_interval")


class Placement(Struct, frozen=True, forbid_unknown_fields=True):
    """What one environment overrides."""

    ref: str | None = None
    root: str | None = None
    mountpoint: str | None = None


class Remote(Struct):
    """One entry of `gitfs_remotes`, with the `gitfs_*` settings as its defaults."""

    url: str
    credentials: Credentials
    saltenv: dict[str, Placement]
    base: str = "master"
    root: str = ""
    mountpoint: str = ""
    ref_types: list[Literal["branch", "tag", "sha"]] = []
    saltenv_whitelist: list[str] = []
    saltenv_blacklist: list[str] = []
    disable_saltenv_mapping: bool = False
    all_saltenvs: str = ""
    fallback: str = ""

    def exposes(self, saltenv: str) -> bool:
        allowed = not self.saltenv_whitelist or _matches(saltenv, self.saltenv_whitelist)
        return allowed and not _matches(saltenv, self.saltenv_blacklist)

    def root_for(self, saltenv: str) -> str:
        own = self.saltenv.get(saltenv, Placement()).root
        return self.root if own is None else own

    def ref_for(self, saltenv: str) -> str | None:
        if self.all_saltenvs:
            return self.all_saltenvs
        if ref := self.saltenv.get(saltenv, Placement()).ref:
            return ref
        if saltenv == "base":
            return self.base
        return None if self.disable_saltenv_mapping else saltenv


class GitRemote(Backend):
    """All the environments of one remote, as of its last fetch before this was made."""

    def __init__(self, remote: Remote, config: Config, max_age: float | None = None) -> None:
        self._remote, self._max_age = remote, max_age
        self._repository = Repository(remote.url, config.cachedir, remote.credentials)
        self._patience = patience_for(config)
        self._refs = self._repository.refs(max_age, self._patience)
        self._is_ignored = ignore_rule(config)
        places = pillar_places_in(remote.url, config)
        self._pillar_folders = [place.root for place in places if place.root]
        self._pillar = self._pillar_history({place.ref for place in places if not place.root})
        self._opened: LruCache[GitFiles] = LruCache(16)
        self.has_unlisted = bool(
            "sha" in remote.ref_types or remote.all_saltenvs or remote.fallback
        )

    def is_current(self) -> bool:
        latest = self._repository.refs(self._max_age, self._patience)
        return (latest.branches, latest.tags) == (self._refs.branches, self._refs.tags)

    def environments(self) -> list[str]:
        remote = self._remote
        refs = [name for name in (*self._refs.branches, *self._refs.tags) if name != remote.base]
        names = ["base"] if remote.all_saltenvs else ["base", *sorted({*refs, *remote.saltenv})]
        return [name for name in dict.fromkeys(names) if self._commit(name, fall_back=False)]

    def revision(self, saltenv: str) -> Hashable:
        return self._commit(saltenv) or ()

    def commits(self, saltenv: str) -> list[str]:
        return list(filter(None, [self._commit(saltenv)]))

    def inspect(self, path: str, saltenv: str) -> Found | None:
        files = self._files(saltenv, path)
        return files.inspect(path, saltenv) if files else None

    def read(self, path: str, saltenv: str) -> bytes:
        if files := self._files(saltenv, path):
            return files.read(path, saltenv)
        raise missing(path, saltenv)

    def local_path(self, path: str, saltenv: str) -> str:
        if files := self._files(saltenv, path):
            return files.local_path(path, saltenv)
        raise missing(path, saltenv)

    def scan(self, folder: str, saltenv: str) -> Scan:
        files = self._files(saltenv)
        scan = files.scan(folder, saltenv) if files else Scan()
        return Scan(
            {path: found for path, found in scan.files.items() if self._shows(path)},
            set(filter(self._shows, scan.folders)),
            {path: to for path, to in scan.links.items() if self._shows(path)},
        )

    def _shows(self, path: str) -> bool:
        return not self._is_ignored(path, f"/{path}")

    def _commit(self, saltenv: str, fall_back: bool = True) -> str | None:
        remote = self._remote
        if not remote.exposes(saltenv):
            return None
        for ref in filter(None, [remote.ref_for(saltenv), fall_back and remote.fallback]):
            if commit := find_commit(self._repository, self._refs, str(ref), remote.ref_types):
                return None if commit in self._pillar else commit
        return None

    def _pillar_history(self, pillar_refs: set[str]) -> PillarHistory:
        """`pillar_refs` are all pillar. States may lie in a folder of one, but not at its top."""
        remote, repository = self._remote, self._repository
        roots = [(remote.fallback, remote.root)]
        for saltenv in filter(remote.exposes, ["base", *remote.saltenv]):
            roots.append((remote.ref_for(saltenv) or "", remote.root_for(saltenv)))
        for ref, root in roots:
            if ref and pillar_refs & {ref, ANY_ENV} and not normalize(root.strip("/")):
                raise TreeError(
                    f"The branch '{ref}' of {repository.name} is in both gitfs_remotes and "
                    "ext_pillar, so every minion could read all pillar. Give the pillar a `root` "
                    "or a branch of its own"
                )

        def commits(refs: Iterable[str]) -> set[str]:
            return set(filter(None, (find_commit(repository, self._refs, ref) for ref in refs)))

        return PillarHistory(repository, commits(pillar_refs), commits(ref for ref, _ in roots))

    def _files(self, saltenv: str, path: str = "") -> GitFiles | None:
        """An environment's files; None if there is no such, or if `path` is hidden in it."""
        if path and not self._shows(normalize(path) or ""):
            return None
        if (files := self._opened.get(saltenv)) or not (commit := self._commit(saltenv)):
            return files
        remote = self._remote
        own = remote.saltenv.get(saltenv, Placement())
        mountpoint = remote.mountpoint if own.mountpoint is None else own.mountpoint
        files = GitFiles(
            self._repository,
            commit,
            root=remote.root_for(saltenv),
            mountpoint=mountpoint,
            saltenv=saltenv,
            hidden=self._pillar_folders,
        )
        return self._opened.add(saltenv, files)


def parse_remotes(config: Config) -> list[Remote]:
    remotes = []
    for entry in config.gitfs_remotes:
        for url, options in ({entry: []} if isinstance(entry, str) else entry).items():
            try:
                remotes.append(_parse_remote(url, _as_mapping(options), config))
            except (ConfigError, msgspec.ValidationError) as error:
                name = Repository(url, config.cachedir).name
                raise ConfigError(f"gitfs_remotes: {name}: {error}") from None
    return remotes


def _parse_remote(url: str, own: dict[str, Any], config: Config) -> Remote:
    known = {*Remote.__struct_fields__, *Credentials.__struct_fields__} - {"url", "credentials"}
    for key in own.keys() - known - set(_NEEDLESS):
        raise ConfigError(f"Saltern has no option '{key}'.{did_you_mean(key, known)}")
    shared = {key: getattr(config, f"gitfs_{key}", None) for key in known}
    values = {key: _text(value) for key, value in (shared | own).items() if value is not None}
    for key in ("ref_types", "saltenv_whitelist", "saltenv_blacklist"):
        if isinstance(values.get(key), str):
            values[key] = [word.strip() for word in values[key].split(",")]
    placements: dict[str, dict[str, Any]] = {}
    for given in (config.gitfs_saltenv, own.get("saltenv")):
        for saltenv, options in _as_mapping(given).items():
            overrides = {key: _text(value) for key, value in _as_mapping(options).items()}
            placements[saltenv] = placements.get(saltenv, {}) | overrides
    parts = {"url": url, "credentials": values, "saltenv": placements}
    return msgspec.convert(values | parts, Remote)


def _as_mapping(options: Any) -> dict[str, Any]:
    """Salt writes these as a list of one-key mappings."""
    parts = options if isinstance(options, list) else [options or {}]
    if not all(isinstance(part, dict) for part in parts):
        raise ConfigError("options must be written as `- name: value`")
    return {str(key): value for part in parts for key, value in part.items()}


def _text(value: Any) -> Any:
    """YAML makes a number of a tag such as 2024."""
    if isinstance(value, list):
        return [_text(each) for each in value]
    return str(value) if type(value) in (int, float) else value


def _matches(name: str, patterns: list[str]) -> bool:
    return any(id_matches(name, pattern) for pattern in patterns)

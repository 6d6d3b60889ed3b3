"""`git`: pillar trees in git remotes.

A render reads one commit of each remote and checks nothing out, so renders of different
environments cannot disturb each other.
"""

import os
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from saltern.config import Config, MasterConfig
from saltern.dialect.values import as_list
from saltern.errors import did_you_mean
from saltern.pillar.rendering import Data, Rendering, SetupError
from saltern.pillar.sls import SlsTree
from saltern.tree.backend import Layers
from saltern.tree.git import Credentials, GitFiles, Repository, find_commit
from saltern.tree.repository import Refs, patience_for
from saltern.tree.roots import ANY_ENV

# Salt needs these to drive its own git libraries.
_NEEDLESS = frozenset(["pubkey", "refspecs", "depth"])


class Remote(Struct, frozen=True):
    """One `BRANCH URL` entry, with the `git_pillar_*` settings as its defaults."""

    url: str
    branch: str
    credentials: Credentials
    base: str
    env: str = ""
    root: str = ""
    mountpoint: str = ""
    all_saltenvs: str = ""
    fallback: str = ""
    name: str = ""
    ref_types: tuple[Literal["branch", "tag", "sha"], ...] = ()

    def place(self, wanted: str) -> tuple[str, str]:
        """The ref to read and the environment that it holds, when `wanted` is asked for."""
        ref = self.branch
        if ref == ANY_ENV:
            if self.all_saltenvs:
                return self.all_saltenvs, wanted
            ref = self.base if wanted == "base" else wanted
        env = wanted if self.env == ANY_ENV else self.env
        return ref, env or ("base" if ref == self.base else ref)


def git(render: Rendering, *entries: Any) -> Data:
    config = render.config
    wanted = config.pillarenv or config.saltenv or "base"
    remotes = [parse_remote(entry, config) for entry in entries]
    envs = [remote.place(wanted)[1] for remote in remotes]
    opened = [
        (remote, env, render.choose_tree(files, remote.url))
        for remote, env in zip(remotes, envs, strict=True)
        if config.pillarenv in (None, "", env) and (files := _open(remote, wanted, render))
    ]
    pillar: Data = {}
    for remote, env, own in opened:
        if remote.mountpoint:  # it is there for the others' top files to name
            continue
        peers = [files for _, its_env, files in opened if its_env == env and files is not own]
        files_seen = Layers([own, *peers] if config.git_pillar_includes else [own])
        name = _repository(remote, config.cachedir, os.getpid()).name
        tree = SlsTree(render, files_seen, elsewhere=envs, origin=f"ext_pillar git {name}: ")
        tree.load_top(env)
        render.merge(pillar, tree.compile({}))
    return pillar


def pillar_repositories(config: Config) -> list[Repository]:
    """The copy of each remote in `ext_pillar`. A render reports the entries that are malformed."""
    copies = {}
    for source in () if "git" in config.disable_pillars else config.ext_pillar:
        for entry in as_list(source.get("git")):
            with suppress(SetupError, msgspec.ValidationError):
                remote = parse_remote(entry, config)
                copies[remote.url] = Repository(remote.url, config.cachedir, remote.credentials)
    return list(copies.values())


def parse_remote(entry: Any, config: Config) -> Remote:
    has_options = isinstance(entry, dict) and len(entry) == 1
    spec, listed = next(iter(entry.items())) if has_options else (entry, None)
    parts = as_list(listed or None)
    words = spec.split(None, 1) if isinstance(spec, str) else []
    if not words or not all(isinstance(part, dict) for part in parts):
        raise SetupError("each remote must be `BRANCH URL`, with `- name: value` options below it")
    own = {str(key): value for part in parts for key, value in part.items()}
    known = {*Remote.__struct_fields__, *Credentials.__struct_fields__} - {"url", "credentials"}
    for key in own.keys() - known - _NEEDLESS:
        raise SetupError(f"Saltern has no option '{key}' for a remote.{did_you_mean(key, known)}")
    shared = {
        key: getattr(config, f"git_pillar_{key}", config.raw.get(f"git_pillar_{key}"))
        for key in known
    }
    # YAML makes a number of a tag such as 2024.
    values = {
        key: str(value) if type(value) in (int, float) else value
        for key, value in (shared | own).items()
        if value is not None
    }
    place = dict(zip(("url", "branch"), reversed(words), strict=False))
    return msgspec.convert(values | place | {"credentials": values}, Remote)


def _open(remote: Remote, wanted: str, render: Rendering) -> GitFiles | None:
    config = render.config
    repository = _repository(remote, config.cachedir, os.getpid())
    # A running master fetches by itself, once in each interval. Without a master there is no later
    # render to notice a new commit.
    max_age = 2 * config.git_pillar_update_interval if isinstance(config, MasterConfig) else 0
    refs, (ref, env) = repository.refs(max_age, patience_for(config)), remote.place(wanted)
    if pinned := render.pinned and render.pinned.refs.get(remote.url):
        refs = Refs(pinned.branches, pinned.tags)
    # A minion chooses the name that `__env__` stands for, and old commits hold old secrets.
    chosen_by_minion = remote.branch == ANY_ENV and not remote.all_saltenvs
    kinds = [kind for kind in remote.ref_types if kind != "sha" or not chosen_by_minion]
    commit = find_commit(repository, refs, ref, kinds)
    if not commit and remote.fallback:
        commit = find_commit(repository, refs, remote.fallback)
    if commit:
        return _files(repository, commit, remote, env)
    if chosen_by_minion and wanted != "base":
        return None  # another remote may have it
    raise SetupError(f"{repository.name} has no branch or tag '{ref}'")


@lru_cache(maxsize=64)
def _repository(remote: Remote, cachedir: str, pid: int) -> Repository:
    """Kept between renders, but not across a fork, which would share its open files."""
    return Repository(remote.url, cachedir, remote.credentials)


@lru_cache(maxsize=64)
def _files(repository: Repository, commit: str, remote: Remote, env: str) -> GitFiles:
    return GitFiles(repository, commit, root=remote.root, mountpoint=remote.mountpoint, saltenv=env)

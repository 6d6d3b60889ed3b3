"""The parts of a git repository that hold pillar, and that gitfs therefore must not serve."""

import re
from collections.abc import Container, Iterable
from functools import cached_property
from typing import NamedTuple

from saltern.config import Config, MasterConfig
from saltern.dialect.values import as_list
from saltern.tree.repository import Repository
from saltern.tree.roots import ANY_ENV
from saltern.tree.urls import normalize


class PillarPlace(NamedTuple):
    ref: str  # or `__env__`, for every branch and tag
    root: str  # empty if the whole branch is pillar


def pillar_places_in(url: str, config: Config) -> list[PillarPlace]:
    """Where the `git` external pillar reads in this repository."""
    places = []
    for entry in config.ext_pillar if isinstance(config, MasterConfig) else ():
        for remote in as_list(entry.get("git") or []):
            for spec, listed in (remote if isinstance(remote, dict) else {remote: None}).items():
                ref, _, its_url = str(spec).strip().rpartition(" ")
                if _plain_url(its_url) != _plain_url(url):
                    continue
                options = {"root": config.git_pillar_root} | {
                    key: config.raw.get(f"git_pillar_{key}") for key in ("all_saltenvs", "fallback")
                }
                for part in as_list(listed or []):
                    options |= part if isinstance(part, dict) else {}
                ref = ref.strip() or config.git_pillar_branch
                refs = [options["all_saltenvs"] or ref if ref == ANY_ENV else ref]
                refs += filter(None, [options["fallback"]])
                root = normalize(str(options["root"] or "").strip("/")) or ""
                places += [PillarPlace(str(each), root) for each in refs]
    return places


class PillarHistory:
    """The commits of branches that are all pillar, and whatever was branched or tagged from them.

    A minion can name any commit as its environment, so hiding the branch's name is not enough.
    History that is shared with the states is not pillar: one branch may have begun from the other.
    """

    def __init__(self, repository: Repository, pillar: set[str], states: set[str]) -> None:
        self._repository, self._pillar, self._states = repository, pillar, states
        self._verdicts = dict.fromkeys(pillar, True) | dict.fromkeys(states, False)

    def __contains__(self, commit: str) -> bool:
        if self._pillar and commit not in self._verdicts:
            self._verdicts[commit] = bool(self._walk([commit], self._shared) & self._private)
        return self._verdicts.get(commit, False)

    @cached_property
    def _shared(self) -> set[str]:
        return self._walk(self._states, ())

    @cached_property
    def _private(self) -> set[str]:
        return self._walk(self._pillar, self._shared)

    def _walk(self, tips: Iterable[str], stop_at: Container[str]) -> set[str]:
        seen, pending = set(), list(tips)
        while pending:
            if (commit := pending.pop()) not in seen and commit not in stop_at:
                seen.add(commit)
                pending += (parent.decode() for parent in self._repository.require(commit).parents)
        return seen


def _plain_url(url: str) -> str:
    """The same for `https://host/a/b` and `git@host:a/b.git`."""
    place = re.sub(r"^(\w+://)?([^/@]*@)?", "", url).replace(":", "/")
    return place.rstrip("/").removesuffix(".git")

"""Reading the master's trees, or proposed ones, to make a revision. All of this blocks."""

import fnmatch
import glob
import hmac
import re
from collections.abc import Iterator

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.errors import TreeError, did_you_mean
from saltern.link.keys import own_key
from saltern.messages.codec import pack, unpack
from saltern.pillar.pinned import ROOTS, PinnedPillar, PinnedRefs
from saltern.pillar.presence import survey_roots, top_file_name
from saltern.pillar.sources.git import pillar_repositories
from saltern.preview.proposal import Proposal, proposed_pillar, proposed_states
from saltern.render.top import top_path
from saltern.store.revisions import MAX_COPIED_FILE
from saltern.tree.backend import Backend
from saltern.tree.manifest import digest_of
from saltern.tree.roots import ANY_ENV, Roots
from saltern.tree.stored import Index, Indexer, StoredFile

MAX_STATES_BYTES = 2**30
MAX_PILLAR_BYTES = 64 * 2**20

Place = tuple[str, str, StoredFile]  # a path, its environment, and what was there


class Draft(Struct):
    """A revision whose state files have yet to be copied."""

    id: str
    states: bytes  # a packed Index
    pillar: bytes  # a packed PinnedPillar
    pillar_sources: dict[str, bool]  # whether each top file and folder was there
    tree: Backend
    files: dict[str, Place]  # by digest

    def read(self, digests: list[str]) -> dict[str, bytes]:
        return {digest: _read(self.tree, self.files[digest]) for digest in digests}


def draft_revision(config: MasterConfig, indexer: Indexer, proposal: Proposal) -> Draft:
    tree = proposed_states(config, proposal)
    index = indexer.index(tree, _unlisted(config.file_roots))
    files = {place[2].digest: place for place in _files(index) if place[2].size <= MAX_COPIED_FILE}
    _check_size("state tree", files, MAX_STATES_BYTES)
    pinned = _pin_pillar(config, indexer, proposal)
    top = top_path(config.state_top)
    roots = pinned.trees[ROOTS].items()
    tops = {top_file_name(name): top in env.files for name, env in roots if env.is_listed}
    states, pillar = pack(index), pack(pinned)
    # Keyed, since the id is shown to people who must not be able to test guesses at a secret.
    key = own_key(config.pki_dir, "master").secret
    name = hmac.new(key, b"revision" + states + pillar, "sha256").hexdigest()[:16]
    return Draft(name, states, pillar, survey_roots(config) | tops, tree, files)


def require_sls(states: bytes, names: list[str]) -> None:
    """In any environment, since each host may have its own default."""
    paths = {path for environment in unpack(states, Index).values() for path in environment.files}
    stems = {path.removesuffix(".sls").replace("/", ".") for path in paths if path.endswith(".sls")}
    known = stems | {stem.removesuffix(".init") for stem in stems}
    for name in names:
        if not fnmatch.filter(known, name.replace("/", ".")):
            raise TreeError(f"The tree has no SLS '{name}'.{did_you_mean(name, sorted(known))}")


def _pin_pillar(config: MasterConfig, indexer: Indexer, proposal: Proposal) -> PinnedPillar:
    pinned, today = PinnedPillar({}, {}, {}), Roots(config.pillar_roots, config)
    for repository in pillar_repositories(config):
        refs = repository.refs()
        pinned.refs[repository.url] = PinnedRefs(refs.branches, refs.tags)
    part, stand_in = proposal.pillar, Roots({proposal.saltenv: []}, config)
    for url in (ROOTS, *(part.commits if part and not part.root else ())):
        tree = proposed_pillar(config, proposal, stand_in if url else today, url, lambda same: same)
        pinned.trees[url] = indexer.index(tree, () if url else _unlisted(config.pillar_roots))
        files = {place[2].digest: place for place in _files(pinned.trees[url])}
        _check_size("pillar tree", files, MAX_PILLAR_BYTES)
        pinned.contents |= {digest: _read(tree, place) for digest, place in files.items()}
    if ANY_ENV in config.pillar_roots and "base" not in config.pillar_roots:
        pinned.trees[ROOTS]["base"].is_listed = False  # unlike in a state tree
    return pinned


def _unlisted(roots: dict[str, list[str]]) -> list[str]:
    """The environments that `__env__` finds a folder for, and `__env__` itself for all others."""
    names = {ANY_ENV} & roots.keys()
    for pattern in roots.get(ANY_ENV, []):
        before, marker, _ = pattern.partition(ANY_ENV)
        for folder in glob.glob(pattern.replace(ANY_ENV, "*")) if marker else ():
            depth = before.count("/")
            parts = map(re.escape, pattern.split("/")[depth].split(ANY_ENV))
            if found := re.fullmatch("(.+)".join(parts), folder.split("/")[depth]):
                names.add(found[1])
    return sorted(names)


def _files(index: Index) -> Iterator[Place]:
    for saltenv, environment in index.items():
        yield from ((p, saltenv, file) for p, file in environment.files.items() if file.digest)


def _check_size(what: str, files: dict[str, Place], limit: int) -> None:
    if (size := sum(place[2].size for place in files.values())) > limit:
        raise TreeError(f"The {what} takes {size} bytes, and at most {limit} can be pinned")


def _read(tree: Backend, place: Place) -> bytes:
    path, saltenv, file = place
    if digest_of(data := tree.read(path, saltenv)) != file.digest:
        raise TreeError(f"{path} in '{saltenv}' changed while it was being pinned; try again")
    return data

"""A proposed state tree or pillar tree: a folder or a commit, in place of one part of today's."""

import glob
import os
from collections.abc import Callable, Iterable

from msgspec import Struct, structs

from saltern.config import Config
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, TreeError, did_you_mean
from saltern.tree.backend import Backend, Layers
from saltern.tree.git import GitFiles, Repository, find_commit
from saltern.tree.private import ServedRoots
from saltern.tree.roots import ANY_ENV, Roots
from saltern.tree.sources import StateTree, gitfs_repositories


class Part(Struct, frozen=True):
    """A folder, or commits. It replaces one of today's roots, or else git remotes."""

    root: str = ""
    folder: str = ""
    commits: dict[str, str] = {}  # by URL; with a folder, "" for the remote that it replaces


class Proposal(Struct, frozen=True):
    saltenv: str = "base"
    states: Part | None = None
    pillar: Part | None = None


def find_proposal(config: Config, states: object, pillar: object, saltenv: str) -> Proposal:
    """Read a user's arguments. Raises ArgumentError or TreeError."""
    from saltern.pillar.sources.git import pillar_repositories

    if states in (None, "") and pillar in (None, ""):
        raise ArgumentError("Name the proposed tree: states=DIR|REF, pillar=DIR|REF, or both")
    state_roots = _roots(config.file_roots, saltenv) if "roots" in config.fileserver_backend else []
    if states and saltenv not in (known := StateTree(config).open().environments()):
        raise ArgumentError(f"There is no environment '{saltenv}'.{did_you_mean(saltenv, known)}")
    return Proposal(
        saltenv,
        _find("states", states, state_roots, gitfs_repositories(config), config),
        _find(
            "pillar",
            pillar,
            _roots(config.pillar_roots, saltenv),
            pillar_repositories(config),
            config,
        ),
    )


def _roots(roots: dict[str, list[str]], saltenv: str) -> list[str]:
    patterns = roots.get(saltenv, roots.get(ANY_ENV, []))
    found = (sorted(glob.glob(each.replace(ANY_ENV, glob.escape(saltenv)))) for each in patterns)
    return [os.path.normpath(root) for each in found for root in each]


def _find(
    name: str, given: object, roots: list[str], remotes: list[Repository], config: Config
) -> Part | None:
    if given in (None, ""):
        return None
    if isinstance(given, dict) and len(given) == 1:
        ((root, given),) = given.items()
        if (root := os.path.normpath(str(root))) not in roots:
            raise ArgumentError(f"{name}: {root} is not one of the roots: {', '.join(roots)}")
        roots, remotes = [root], []
    if isinstance(given, float):  # 1.10 would become the tag 1.1
        raise ArgumentError(f"""{name}: quote a ref that looks like a number: {name}='"1.10"'""")
    if isinstance(given, bool) or not isinstance(given, str | int):
        raise ArgumentError(f"{name} must be a folder, a git ref, or {{ROOT: one of these}}")
    text, root = os.path.expanduser(str(given)), next(iter(roots), "")
    if os.path.isdir(text):
        replaced = {} if root else {remote.url: "" for remote in remotes[:1]}
        return Part(root, os.path.realpath(text), replaced)
    if text.startswith(("/", ".")) or os.path.exists(text):
        raise ArgumentError(f"{name}: {text} is not a folder")
    if commits := _commits(remotes, text):
        return Part(commits=commits)
    checkouts = [Repository(top, config.cachedir)] if (top := _work_tree(root)) else []
    if commits := _commits(checkouts, text):
        return Part(root, commits=commits)
    places = " or ".join(each.name for each in (*remotes, *checkouts))
    known = (branch for each in (*remotes, *checkouts) for branch in each.stored_refs().branches)
    cause = (
        f"nor a branch, a tag or a full commit id in {places}"
        if places
        else "and the tree is not in git"
    )
    raise ArgumentError(f"{name}: '{text}' is not a folder, {cause}.{did_you_mean(text, known)}")


def _commits(repositories: Iterable[Repository], ref: str) -> dict[str, str]:
    commits = {}
    for repository in repositories:
        if problem := repository.update():  # an older commit must not pass for the proposal
            raise TreeError(problem)
        if commit := find_commit(repository, repository.refs(), ref):
            commits[repository.url] = commit
    return commits


def _work_tree(root: str) -> str:
    folder = root and os.path.realpath(root)
    while folder and not os.path.exists(f"{folder}/.git"):
        folder = folder.rpartition("/")[0]
    return folder


def proposed_states(config: Config, proposal: Proposal) -> Backend:
    part, saltenv = proposal.states, proposal.saltenv
    if part is None:
        return StateTree(config).open()
    pillar = [root for roots in config.pillar_roots.values() for root in roots]
    private = list(filter(None, [*pillar, proposal.pillar.folder if proposal.pillar else ""]))
    if part.root and part.folder:  # the proposal has its own copy of pillar that lies in the tree
        inside = (os.path.relpath(each, part.root) for each in pillar)
        private += [f"{part.folder}/{each}" for each in inside if not each.startswith(".")]

    def open_roots(roots: dict[str, list[str]]) -> Backend:
        return ServedRoots(structs.replace(config, file_roots=roots, pillar_roots={"": private}))

    layers: list[Backend] = []
    for backend in dict.fromkeys(name.removesuffix("fs") for name in config.fileserver_backend):
        if backend == "git":
            layers += _gitfs(config, part, saltenv)
        else:
            own = _open(config, part, saltenv, private) if part.root else None
            layers += _around(own, config.file_roots, part, saltenv, open_roots)
    if part.folder and not part.root:
        layers.insert(0, _open(config, part, saltenv, private))
    return Layers(layers)


def _gitfs(config: Config, part: Part, saltenv: str) -> Iterable[Backend]:
    from saltern.tree.gitfs import GitRemote, Placement, parse_remotes

    for remote in parse_remotes(config):
        commit = None if part.root else part.commits.get(remote.url)
        if commit == "":
            remote.saltenv_blacklist = [*remote.saltenv_blacklist, saltenv]
        elif commit:
            placement = structs.replace(remote.saltenv.get(saltenv, Placement()), ref=commit)
            remote.saltenv = remote.saltenv | {saltenv: placement}
            remote.ref_types = [*remote.ref_types, "sha"]
            remote.all_saltenvs = remote.all_saltenvs and commit
        yield GitRemote(remote, config)


def proposed_pillar(
    config: Config,
    proposal: Proposal,
    tree: Backend,
    url: str,
    others: Callable[[Backend], Backend],
) -> Backend:
    """What stands for one of today's pillar trees. `others` wraps the parts that stay."""
    part, saltenv = proposal.pillar, proposal.saltenv
    if part is None or (saltenv not in tree.environments() and url):
        return others(tree)

    def open_roots(roots: dict[str, list[str]]) -> Backend:
        return Roots(roots, config)

    if not url and (part.root or not part.commits):
        own = _open(config, part, saltenv, [])
        roots = config.pillar_roots
        return Layers(_around(own, roots, part, saltenv, lambda rest: others(open_roots(rest))))
    if part.root or url not in part.commits:
        return others(tree)
    if part.folder:
        return _open(config, part, saltenv, [])
    from saltern.pillar.sources.git import parse_remote

    entries = (entry for source in config.ext_pillar for entry in as_list(source.get("git") or []))
    remotes = [parse_remote(entry, config) for entry in entries]
    remote = next(r for r in remotes if r.url == url and r.place(saltenv)[1] == saltenv)
    place = {"root": remote.root, "mountpoint": remote.mountpoint, "saltenv": saltenv}
    return GitFiles(Repository(url, config.cachedir), part.commits[url], hidden=(), **place)


Opener = Callable[[dict[str, list[str]]], Backend]


def _around(
    own: Backend | None, roots: dict[str, list[str]], part: Part, saltenv: str, open_roots: Opener
) -> list[Backend]:
    """Today's roots, with `own` in the place of the one that it replaces."""
    if own is None:
        return [open_roots(roots)]
    listed = [glob.escape(root) for root in _roots(roots, saltenv)]
    at = listed.index(glob.escape(part.root)) if part.root else 0
    return [
        open_roots(roots | {saltenv: listed[:at]}),
        own,
        open_roots({saltenv: listed[at + 1 :]}),
    ]


def _open(config: Config, part: Part, saltenv: str, private: list[str]) -> Backend:
    if part.folder:
        roots = {saltenv: [glob.escape(part.folder)]}
        return _Folder(structs.replace(config, file_roots=roots, pillar_roots={"": private}), part)
    ((top, commit),) = part.commits.items()
    root, *hidden = (os.path.relpath(os.path.realpath(x), top) for x in (part.root, *private))
    hidden = [each for each in hidden if not each.startswith(".")]
    repository = Repository(top, config.cachedir)
    return GitFiles(repository, commit, root=root, saltenv=saltenv, hidden=hidden)


class _Folder(ServedRoots):
    """A link may lead out of it only to where today's does. Any other could show any file."""

    def __init__(self, config: Config, part: Part) -> None:
        super().__init__(config)
        self._part = part

    def is_hidden(self, root: str, path: str) -> bool:
        part, real = self._part, os.path.realpath(f"{root}/{path}")
        is_inside = os.path.commonpath([part.folder, real]) == part.folder
        is_known = part.root and real == os.path.realpath(f"{part.root}/{path}")
        # A checkout's `.git/config` can hold the token that it was cloned with.
        is_history = ".git" in os.path.relpath(real, part.folder).split("/")
        return is_history or not (is_inside or is_known) or super().is_hidden(root, path)

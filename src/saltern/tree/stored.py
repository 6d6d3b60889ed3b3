"""A tree as it once was: a list of its files by digest, and a place that holds their content."""

import time
from collections.abc import Callable, Hashable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import TreeError
from saltern.tree.backend import Backend, Found, Scan
from saltern.tree.lru_cache import LruCache
from saltern.tree.roots import ANY_ENV
from saltern.tree.urls import missing, normalize

_DIGESTS_KEPT = 200_000


class StoredFile(Struct, frozen=True, array_like=True, gc=False):
    size: int
    mode: int
    digest: str
    problem: str = ""  # why it could not be read


class StoredEnvironment(Struct, omit_defaults=True):
    files: dict[str, StoredFile] = {}
    folders: list[str] = []
    links: dict[str, str] = {}
    problems: dict[str, str] = {}  # folders that could not be listed
    commits: list[str] = []
    is_listed: bool = True  # if not, it is there only for those who name it


Index = dict[str, StoredEnvironment]  # `__env__` stands for every other environment
Open = Callable[[str, str, StoredFile], str]  # given a file's path and environment, a local copy


class Indexer:
    """Lists trees, and reads a file again only once it has changed. Safe for threads."""

    def __init__(self) -> None:
        self._digests: LruCache[str] = LruCache(_DIGESTS_KEPT)

    def index(self, tree: Backend, unlisted: Iterable[str] = ()) -> Index:
        index = {env: self._environment(tree, env) for env in tree.environments()}
        for env in unlisted:
            if env not in index:
                index[env] = replace(self._environment(tree, env), is_listed=False)
        return index

    def digest(self, tree: Backend, path: str, saltenv: str, found: Found) -> str:
        if not (digest := self._digests.get(found.version)):
            has_settled = found.settles < time.time()
            digest = tree.digest(path, saltenv)
            if has_settled and tree.inspect(path, saltenv) == found:
                self._digests.add(found.version, digest)
        return digest

    def _environment(self, tree: Backend, saltenv: str) -> StoredEnvironment:
        scan = tree.scan("", saltenv)
        files = {}
        for path in _without_history(scan.files):
            found = scan.files[path]
            try:
                digest, problem = self.digest(tree, path, saltenv, found), ""
            except TreeError as error:
                digest, problem = "", str(error)
            files[path] = StoredFile(found.size, found.mode, digest, problem)
        links = {path: scan.links[path] for path in _without_history(scan.links)}
        problems = {path: scan.problems[path] for path in _without_history(scan.problems)}
        folders = _without_history(scan.folders)
        return StoredEnvironment(files, folders, links, problems, tree.commits(saltenv))


def _without_history(paths: Iterable[str]) -> list[str]:
    return sorted(path for path in paths if ".git" not in path.split("/"))


class StoredTree(Backend):
    def __init__(
        self, index: Index, read: Callable[[str, str, StoredFile], bytes], open_copy: Open
    ) -> None:
        self._index, self._read, self._open_copy = index, read, open_copy
        self.has_unlisted = not all(env.is_listed for env in index.values())

    def environments(self) -> list[str]:
        return [name for name, env in self._index.items() if env.is_listed]

    def revision(self, saltenv: str) -> Hashable | None:
        return None

    def commits(self, saltenv: str) -> list[str]:
        return self._environment(saltenv).commits

    def inspect(self, path: str, saltenv: str) -> Found | None:
        file = self._file(path, saltenv)
        return _found(file) if file else None

    def scan(self, folder: str, saltenv: str) -> Scan:
        if (top := normalize(folder)) is None:
            return Scan()
        env, prefix = self._environment(saltenv), top and f"{top}/"
        return Scan(
            {path: _found(file) for path, file in env.files.items() if path.startswith(prefix)},
            {path for path in env.folders if path.startswith(prefix)},
            {path: to for path, to in env.links.items() if path.startswith(prefix)},
            {path: why for path, why in env.problems.items() if f"{path}/".startswith(prefix)},
        )

    def digest(self, path: str, saltenv: str) -> str:
        return self._require(path, saltenv).digest

    def read(self, path: str, saltenv: str) -> bytes:
        return self._read(path, saltenv, self._require(path, saltenv))

    def local_path(self, path: str, saltenv: str) -> str:
        return self._open_copy(path, saltenv, self._require(path, saltenv))

    def _environment(self, saltenv: str) -> StoredEnvironment:
        return self._index.get(saltenv) or self._index.get(ANY_ENV) or StoredEnvironment()

    def _file(self, path: str, saltenv: str) -> StoredFile | None:
        env, plain = self._environment(saltenv), normalize(path) or ""
        for folder, problem in env.problems.items():  # or a file would pass for absent
            if plain not in env.files and plain.startswith(folder and f"{folder}/"):
                raise TreeError(problem)
        return env.files.get(plain)

    def _require(self, path: str, saltenv: str) -> StoredFile:
        if not (file := self._file(path, saltenv)):
            raise missing(path, saltenv)
        if file.problem:
            raise TreeError(file.problem)
        return file


def _found(file: StoredFile) -> Found:
    return Found(file.size, file.mode, file.digest or file.problem, digest=file.digest)

"""A local copy of a git remote, which any number of processes read while one fetches.

Objects are only ever added. The branches and tags are kept in one file of our own, replaced after
a whole fetch, so a reader sees the old commits or the new ones and a failed fetch changes nothing.
"""

import fcntl
import os
import re
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from saltern.errors import TreeError, describe_os_error, how_to_install
from saltern.host.files import replace_file
from saltern.logs import Log
from saltern.tree.lru_cache import LruCache
from saltern.tree.manifest import digest_of
from saltern.tree.urls import is_text

log = Log(__name__)

FETCH_TIMEOUT = 60  # of silence from the server
RETRY_INTERVAL = 10  # while there is no good commit to fall back on
MAX_PACKS = 100

_SSH = "ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=20"


class Credentials(Struct, frozen=True):
    user: str = ""
    password: str = ""
    privkey: str = ""
    insecure_auth: bool = False
    ssl_verify: bool = True


class Refs(Struct, omit_defaults=True):
    """Commit ids by name, as of the last fetch that worked."""

    branches: dict[str, str] = {}
    tags: dict[str, str] = {}
    fetched: bool = False
    attempted: float = 0
    problem: str = ""  # of the last attempt


class Repository:
    def __init__(self, url: str, cachedir: str, credentials: Credentials | None = None) -> None:
        self._url, self._credentials = url, credentials or Credentials()
        self.name = re.sub(r"(?<=://)[^/]*@", "", url)  # fit to be shown
        self.folder = os.path.join(cachedir, "git", "v1", digest_of(url.encode())[:32])
        self._repo: Any = None
        self._sizes: LruCache[int] = LruCache(100_000)
        self._lock = threading.Lock()  # dulwich's pack readers are not safe for threads

    def refs(self, max_age: float | None = None) -> Refs:
        """The last good refs, fetched first if there are none or they are older than `max_age`."""
        refs = self._stored_refs()
        if _is_stale(refs, max_age):
            # With commits to fall back on, there is no need to wait for another's fetch.
            with self._fetch_lock(wait=not refs.fetched) as locked:
                refs = self._stored_refs()
                if locked and _is_stale(refs, max_age):
                    refs = self._update(refs)
                    if refs.problem and refs.fetched:
                        log.warning("%s. Its last good commits stay in use.", refs.problem)
        if not refs.fetched:
            raise TreeError(refs.problem)
        return refs

    def update(self) -> str:
        """Fetch now. Returns what went wrong, or ""."""
        with self._fetch_lock(wait=True):
            return self._update(self._stored_refs()).problem

    def object(self, oid: str) -> Any:
        """A dulwich commit, tree or blob; None if there is none with this id."""
        with self._lock:
            if self._repo is None:
                self._repo = self._open()
                weakref.finalize(self, self._repo.close)
            try:
                return self._repo.object_store[oid.encode()]
            except KeyError:
                return None
            except Exception as error:  # noqa: BLE001 - damage shows as zlib's, struct's or its own
                raise self._damaged(self._explain(error)) from None

    def require(self, oid: str) -> Any:
        """An object that another refers to."""
        if (found := self.object(oid)) is None:
            raise self._damaged(f"{oid} is missing")
        return found

    def size(self, oid: str) -> int:
        """A blob's length, which takes unpacking it to learn."""
        if (size := self._sizes.get(oid)) is None:
            size = self._sizes.add(oid, self.require(oid).raw_length())
        return size

    def _damaged(self, cause: str) -> TreeError:
        return TreeError(
            f"The copy of the git remote {self.name} cannot be read ({cause}). "
            f"Remove {self.folder} to have it fetched again."
        )

    def _stored_refs(self) -> Refs:
        try:
            with open(f"{self.folder}/refs.json", "rb") as file:
                return msgspec.json.decode(file.read(), type=Refs)
        except (OSError, msgspec.DecodeError):
            return Refs()

    @contextmanager
    def _fetch_lock(self, wait: bool) -> Iterator[bool]:
        try:
            os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
            os.makedirs(self.folder, 0o700, exist_ok=True)
            with open(f"{self.folder}/lock", "ab") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                except BlockingIOError:
                    yield False
                    return
                try:
                    yield True
                finally:  # closing would not release it if another thread has forked meanwhile
                    fcntl.flock(file, fcntl.LOCK_UN)
        except OSError as error:
            raise TreeError(f"Cannot copy {self.name}: {describe_os_error(error)}") from None

    def _update(self, old: Refs) -> Refs:
        _require_dulwich()
        try:
            new = self._fetch(old)
        except Exception as error:  # noqa: BLE001 - dulwich's transports share no base class
            problem = f"The git remote {self.name} cannot be fetched: {self._explain(error)}"
            new = msgspec.structs.replace(old, problem=problem)
        new.attempted = time.time()
        replace_file(f"{self.folder}/refs.json", msgspec.json.encode(new), mode=0o600)
        return new

    def _explain(self, error: Exception) -> str:
        text = describe_os_error(error) if isinstance(error, OSError) else str(error)
        text = re.sub(r"(?<=://)[^/\s]*@", "", text) or type(error).__name__
        return text.replace(password, "***") if (password := self._credentials.password) else text

    def _fetch(self, old: Refs) -> Refs:
        from dulwich.object_store import peel_sha
        from dulwich.objects import ObjectID
        from dulwich.refs import DictRefsContainer

        client, path = self._client()
        self._prepare()
        with self._open() as repo:
            # Only what a whole fetch brought is known to be here with all that it refers to.
            have = {oid.encode() for oid in (*old.branches.values(), *old.tags.values())}
            have = {oid for oid in have if oid in repo.object_store}
            heads: dict[Any, Any] = {b"refs/heads/" + oid: oid for oid in have}
            repo.refs = DictRefsContainer(heads)

            def wants(offered: dict[bytes, bytes], depth: int | None = None) -> list[bytes]:
                oids = {oid for _, _, oid in _branches_and_tags(offered)} - have
                return [oid for oid in oids if not _is_tag_of(repo, oid, have)]

            new = Refs(fetched=True)
            for kind, name, oid in _branches_and_tags(client.fetch(path, repo, wants).refs):
                commit = peel_sha(repo.object_store, ObjectID(oid))[1]
                if commit.type_name == b"commit":
                    (new.branches if kind == "heads" else new.tags)[name] = commit.id.decode()
            if len(repo.object_store.packs) > MAX_PACKS:
                repo.object_store.repack()
        return new

    def _prepare(self) -> None:
        """Make the repository, and clear away what a killed fetch left in it."""
        import glob
        import shutil

        from dulwich.repo import Repo

        path = f"{self.folder}/repo"
        if not os.path.isdir(path):
            shutil.rmtree(f"{path}.new", ignore_errors=True)
            Repo.init_bare(f"{path}.new", mkdir=True).close()
            os.rename(f"{path}.new", path)
        for pattern in ("objects/tmp*", "objects/pack/tmp*", "objects/pack/*.lock"):
            for leftover in glob.glob(pattern, root_dir=path):
                os.unlink(f"{path}/{leftover}")

    def _open(self) -> Any:
        _require_dulwich()
        from dulwich.errors import NotGitRepository
        from dulwich.repo import Repo

        try:
            return Repo(f"{self.folder}/repo")
        except NotGitRepository:
            raise self._damaged("it is not a repository") from None

    def _client(self) -> tuple[Any, str]:
        from dulwich.client import get_transport_and_path
        from dulwich.config import ConfigDict

        given = self._credentials
        if given.password and self._url.startswith("http://") and not given.insecure_auth:
            raise TreeError("its password would travel in the clear. Use https, or insecure_auth")
        config = ConfigDict()
        config.set(b"http", b"sslVerify", given.ssl_verify)
        is_http = self._url.startswith(("http://", "https://"))
        return get_transport_and_path(
            self._url,
            config=config,
            username=(is_http and given.user) or None,
            password=(is_http and given.password) or None,
            key_filename=given.privkey or None,
            ssh_command=os.environ.get("GIT_SSH_COMMAND", _SSH),
            timeout=FETCH_TIMEOUT,
        )


def _is_stale(refs: Refs, max_age: float | None) -> bool:
    age = abs(time.time() - refs.attempted)
    if not refs.fetched and age >= RETRY_INTERVAL:
        return True
    return max_age is not None and age >= max_age


def _branches_and_tags(refs: dict[bytes, bytes]) -> Iterator[tuple[str, str, bytes]]:
    for ref, oid in sorted(refs.items()):
        named = re.fullmatch(r"refs/(heads|tags)/([^^]+)", ref.decode(errors="surrogateescape"))
        if named and oid and is_text(named[2]):
            yield named[1], named[2], oid


def _is_tag_of(repo: Any, oid: bytes, commits: set[bytes]) -> bool:
    """Whether `oid` is an annotated tag that is here already, with its commit."""
    tag = repo.object_store[oid] if oid in repo.object_store else None  # noqa: SIM401 - no `get`
    return tag is not None and tag.type_name == b"tag" and tag.object[1] in commits


def _require_dulwich() -> None:
    try:
        import dulwich  # noqa: F401
    except ImportError:
        raise TreeError(
            f"Reading from git needs the dulwich package: {how_to_install('git')}"
        ) from None

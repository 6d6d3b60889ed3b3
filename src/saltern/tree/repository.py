"""A local copy of a git remote, which any number of processes read while one fetches.

Objects are only ever added. The branches and tags are kept in one file of our own, replaced after
a whole fetch, so a reader sees the old commits or the new ones and a failed fetch changes nothing.
Fetches run in `fetching`, a program of its own, so a remote that hangs holds up no reader.
"""

import fcntl
import os
import re
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

import msgspec
from msgspec import Struct

from saltern.config import Config, MasterConfig
from saltern.errors import TreeError, describe_os_error, how_to_install
from saltern.host import release
from saltern.host.files import replace_file
from saltern.logs import Log, Throttled
from saltern.tree.lru_cache import LruCache
from saltern.tree.manifest import digest_of

FETCH_SECONDS = 900  # for a whole fetch
RETRY_INTERVAL = 10  # while there is no good commit to fall back on
SLOW_AFTER = 10  # seconds, after which a fetch that is still running is reported

_throttled_log = Throttled(Log(__name__), interval=3600)


class Credentials(Struct, frozen=True):
    user: str = ""
    password: str = ""
    privkey: str = ""
    insecure_auth: bool = False
    ssl_verify: bool = True
    proxy: str = ""


class Refs(Struct, omit_defaults=True):
    """Commit ids by name, as of the last fetch that worked."""

    branches: dict[str, str] = {}
    tags: dict[str, str] = {}
    fetched: bool = False
    attempted: float = 0
    succeeded: float = 0
    problem: str = ""  # of the last attempt


class Patience(Struct, frozen=True):
    """How many seconds a reader waits for a fetch, counted from the start of the fetch."""

    with_fallback: float  # if there are older commits to use
    first: float


ON_A_MASTER = Patience(2, 30)
STANDALONE = Patience(20, FETCH_SECONDS)


class FetchOrder(Struct):
    url: str
    cachedir: str
    credentials: Credentials
    lock: int  # a descriptor that holds the copy's lock
    lifeline: int | None  # the fetch ends when the other end of this pipe closes
    time_limit: float


class Repository:
    def __init__(self, url: str, cachedir: str, credentials: Credentials | None = None) -> None:
        self.url, self.cachedir, self.credentials = url, cachedir, credentials or Credentials()
        self.name = re.sub(r"(?<=://)[^/]*@", "", url)  # fit to be shown
        self.folder = os.path.join(cachedir, "git", "v1", digest_of(url.encode())[:32])
        self._repo: Any = None
        self._sizes: LruCache[int] = LruCache(100_000)
        self._lock = threading.Lock()  # dulwich's pack readers are not safe for threads

    def refs(self, max_age: float | None = None, patience: Patience = STANDALONE) -> Refs:
        """The last good refs. A fetch starts if there are none, or if older than `max_age`."""
        refs = self.stored_refs()
        if _is_stale(refs, max_age):
            started = start_fetches([self])
            # With commits to fall back on, there is no need to wait for another's fetch.
            if started or not refs.fetched:
                self._wait(patience.with_fallback if refs.fetched else patience.first)
            refs = self.stored_refs()
            if started and refs.fetched and (problem := self.problem(slow_after=0)):
                _throttled_log.warning(self.name, "%s. Its last good commits stay in use.", problem)
        if not refs.fetched:
            raise TreeError(
                self.problem(slow_after=0) or self._cannot_fetch("its fetch was killed")
            )
        return refs

    def update(self) -> str:
        """Fetch now, after any fetch that is running. Returns what went wrong, or ""."""
        began = time.time()
        while not start_fetches([self]):
            self._wait(FETCH_SECONDS)
            if self.fetching_for() is not None:
                return self.problem()
        self._wait(FETCH_SECONDS + 5)
        refs = self.stored_refs()
        return refs.problem if refs.attempted >= began else self._cannot_fetch("it did not finish")

    def problem(self, slow_after: float = SLOW_AFTER) -> str:
        """Why the copy may be out of date, or ""."""
        refs, running = self.stored_refs(), self.fetching_for()
        if not refs.problem and running is not None and running >= slow_after:
            return f"The git remote {self.name} has not finished answering after {running:.0f} s"
        return refs.problem

    def fetching_for(self) -> float | None:
        """The seconds since the running fetch began; None if none is running."""
        with suppress(OSError), open(f"{self.folder}/lock", "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return abs(time.time() - os.fstat(file.fileno()).st_mtime)
            fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a thread has just forked
        return None

    def _wait(self, seconds: float) -> None:
        while (running := self.fetching_for()) is not None and running < seconds:
            time.sleep(0.02)

    def object(self, oid: str) -> Any:
        """A dulwich commit, tree or blob; None if there is none with this id."""
        with self._lock:
            if self._repo is None:
                self._repo = self.open()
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

    def stored_refs(self) -> Refs:
        try:
            with open(f"{self.folder}/refs.json", "rb") as file:
                return msgspec.json.decode(file.read(), type=Refs)
        except (OSError, msgspec.DecodeError):
            return Refs()

    def take_lock(self, cleanup: ExitStack) -> int | None:
        """A descriptor that holds the right to fetch; None if another has it."""
        os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
        os.makedirs(self.folder, 0o700, exist_ok=True)
        lock = os.open(f"{self.folder}/lock", os.O_WRONLY | os.O_CREAT, 0o600)
        cleanup.callback(os.close, lock)
        for _ in range(100):  # `fetching_for` holds it for an instant
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.utime(lock)
                return lock
            if self.fetching_for() is not None:
                break
        return None

    def record(self, refs: Refs) -> None:
        refs.attempted = time.time()
        refs.succeeded = refs.succeeded if refs.problem else refs.attempted
        replace_file(f"{self.folder}/refs.json", msgspec.json.encode(refs), mode=0o600)

    def record_failure(self, old: Refs, error: BaseException) -> None:
        self.record(msgspec.structs.replace(old, problem=self._cannot_fetch(self._explain(error))))

    def _cannot_fetch(self, cause: str) -> str:
        return f"The git remote {self.name} cannot be fetched: {cause}"

    def _explain(self, error: BaseException) -> str:
        text = describe_os_error(error) if isinstance(error, OSError) else str(error)
        text = re.sub(r"(?<=://)[^/\s]*@", "", text) or type(error).__name__
        return text.replace(password, "***") if (password := self.credentials.password) else text

    def open(self) -> Any:
        _require_dulwich()
        from dulwich.errors import NotGitRepository
        from dulwich.repo import Repo

        try:
            return Repo(f"{self.folder}/repo")
        except NotGitRepository:
            raise self._damaged("it is not a repository") from None


def patience_for(config: Config) -> Patience:
    if not isinstance(config, MasterConfig):
        return STANDALONE
    half = config.pillar_timeout / 2  # so that a render ends with this cause, and not by its limit
    return Patience(min(ON_A_MASTER.with_fallback, half), min(ON_A_MASTER.first, half))


def start_fetches(copies: Iterable[Repository], lifeline: int | None = None) -> bool:
    """Start to fetch each copy that is not being fetched, and tell whether there was one."""
    _require_dulwich()
    try:
        with ExitStack() as cleanup:
            orders = [
                FetchOrder(copy.url, copy.cachedir, copy.credentials, lock, lifeline, FETCH_SECONDS)
                for copy in copies
                if (lock := copy.take_lock(cleanup)) is not None
            ]
            if orders:
                _launch(orders)
    except OSError as error:
        raise TreeError(f"Cannot fetch from git: {describe_os_error(error)}") from None
    return bool(orders)


def _launch(orders: list[FetchOrder]) -> None:
    """The orders go through a pipe, since they hold passwords."""
    from subprocess import DEVNULL, PIPE, Popen

    passed = {fd for order in orders for fd in (order.lock, order.lifeline) if fd is not None}
    argv, descriptors = release.command("saltern.tree.fetching")
    program = Popen(
        argv,
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        pass_fds=[*passed, *descriptors],
        start_new_session=True,
    )
    feed = msgspec.json.encode(orders)
    threading.Thread(target=program.communicate, args=[feed], daemon=True).start()


def _is_stale(refs: Refs, max_age: float | None) -> bool:
    age = abs(time.time() - refs.attempted)
    if not refs.fetched and age >= RETRY_INTERVAL:
        return True
    return max_age is not None and age >= max_age


def _require_dulwich() -> None:
    try:
        import dulwich  # noqa: F401
    except ImportError:
        raise TreeError(
            f"Reading from git needs the dulwich package: {how_to_install('git')}"
        ) from None

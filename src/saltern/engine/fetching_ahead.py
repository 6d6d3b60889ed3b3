"""Downloading what later states will need, while earlier ones run.

Each download is a process that only fills a cache. Its state waits for it and then runs as usual,
so a download that fails here is tried again there, and is reported there.
"""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import NoReturn

from saltern import logs
from saltern.engine.graph import Node
from saltern.engine.low import REFERRING, Result
from saltern.engine.slots import find_slots
from saltern.registry import Context
from saltern.registry.chunk import Chunk

_AT_ONCE = 3
_TAKE_A_SOURCE = ("file.managed", "archive.extracted")
# With any of these a state may well do nothing, or leave no copy.
_DOUBTFUL = {"creates", "if_missing", "keep", "keep_source", "onlyif", "skip_verify", "unless"}
_FOR_PACKAGES = REFERRING | {"aggregate", "hold", "order", "pkgs", "refresh", "version"}
_PASSED_ON = ("fromrepo", "install_recommends")

Download = Callable[[], object]


class Downloads:
    """Those of one run. With nothing to change, it starts none."""

    def __init__(
        self, ctx: Context, sequence: Sequence[Node], results: Mapping[str, Result]
    ) -> None:
        self._ctx, self._sequence, self._results = ctx, sequence, results
        self._running: dict[Node, int] = {}
        self._waiting: dict[Node, Download] = {}
        self._packages_seen_until = 0  # an index of `sequence`
        first_by_url: dict[str, Node] = {}
        for node in sequence:
            if (url := _source_of(node)) and first_by_url.setdefault(url, node) is node:
                self._waiting[node] = partial(self._fetch_source, node.chunk)

    def before(self, index: int) -> None:
        """Wait for this state's download, and start those of later ones."""
        if index and index >= self._packages_seen_until:
            self._look_for_packages(index)
        if not (self._waiting or self._running):
            return
        node = self._sequence[index]
        self._waiting.pop(node, None)
        for each, pid in list(self._running.items()):
            if _has_ended(pid, wait=each is node):
                del self._running[each]
        while self._waiting and len(self._running) < _AT_ONCE:
            later = next(iter(self._waiting))
            if started := _start(self._waiting.pop(later)):
                self._running[later] = started

    def close(self) -> None:
        for pid in self._running.values():
            if not _has_ended(pid, wait=False):
                os.kill(pid, signal.SIGTERM)
                _has_ended(pid, wait=True)

    def _look_for_packages(self, index: int) -> None:
        """An installation has refreshed the lists, which hold until a repository changes."""
        last = self._sequence[index - 1]
        if last.chunk.module != "pkg" or not self._results.get(last.tag, {}).get("changes"):
            return
        ahead = list(takewhile(lambda each: each.chunk.module != "pkgrepo", self._sequence[index:]))
        self._packages_seen_until = index + len(ahead)
        for node in filter(_installs_packages, ahead):
            self._waiting[node] = partial(self._fetch_packages, node.chunk)

    def _fetch_source(self, chunk: Chunk) -> None:
        given = chunk.arguments
        self._ctx.call_internal(
            "cp.cache_file",
            given["source"],
            saltenv=chunk.controls.saltenv or chunk.saltenv,
            source_hash=given["source_hash"],
            verify_ssl=given.get("verify_ssl", True),
        )

    def _fetch_packages(self, chunk: Chunk) -> None:
        given = {k: v for k, v in chunk.arguments.items() if k in ("pkgs", "version", *_PASSED_ON)}
        self._ctx.call_internal("pkg.prefetch", chunk.name, **given)


def _source_of(node: Node) -> str | None:
    """The URL of a file that the host lacks, if a digest vouches for it and it holds no login.

    An earlier state may yet change where its name leads.
    """
    chunk = node.chunk
    url, digest = chunk.arguments.get("source"), chunk.arguments.get("source_hash")
    if not (digest and isinstance(url, str) and url.startswith(("http://", "https://"))):
        return None
    is_plain = "/" not in str(digest) and "@" not in url and "?" not in url
    is_wanted = chunk.full_name in _TAKE_A_SOURCE and not os.path.lexists(str(chunk.name))
    return url if is_plain and is_wanted and _is_likely(node) else None


def _installs_packages(node: Node) -> bool:
    is_plain = node.chunk.arguments.keys() <= {*_FOR_PACKAGES, *_PASSED_ON}
    return node.chunk.full_name == "pkg.installed" and is_plain and _is_likely(node)


def _is_likely(node: Node) -> bool:
    chunk = node.chunk
    if chunk.has_prereq or node.is_prereq_check or _DOUBTFUL & chunk.arguments.keys():
        return False
    is_conditional = any(kind.startswith(("onchanges", "onfail")) for kind, _ in node.requisites())
    return not (is_conditional or find_slots(chunk.as_low()))


def _start(download: Download) -> int | None:
    logs.flush()
    # Held back, or the child could be ended before it knows how to clean up.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        return os.fork() or _run(download)
    except OSError:
        return None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _has_ended(pid: int, wait: bool) -> bool:
    try:
        return bool(os.waitpid(pid, 0 if wait else os.WNOHANG)[0])
    except ChildProcessError:  # a user's module has reaped it
        return True


def _run(download: Download) -> NoReturn:
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        with logs.silenced():
            download()
    finally:
        os._exit(0)

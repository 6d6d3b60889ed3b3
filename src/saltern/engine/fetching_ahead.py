"""Downloading what later states will need, while earlier ones run.

Each download is a process that only fills a cache. Its state waits for it and then runs as usual,
so a download that fails here is tried again there, and is reported there.
"""

import _thread
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import NoReturn

from saltern import logs
from saltern.dialect.values import as_list
from saltern.engine.graph import Node
from saltern.engine.low import REFERRING, Result
from saltern.engine.slots import find_slots
from saltern.registry import Context
from saltern.registry.chunk import Chunk

_AT_ONCE = 3
_TAKE_A_SOURCE = ("file.managed", "archive.extracted")
# With any of these a state may well do nothing, or leave no copy.
_DOUBTFUL = {"creates", "if_missing", "keep", "keep_source", "onlyif", "skip_verify", "unless"}
_FOR_PACKAGES = REFERRING | {"hold", "order", "pkgs", "refresh", "version"}
_PASSED_ON = ("fromrepo", "install_recommends")

Download = Callable[[], object]


class Downloads:
    """Those of one run. With nothing to change, it starts none."""

    def __init__(
        self, ctx: Context, sequence: Sequence[Node], results: Mapping[str, Result]
    ) -> None:
        self._ctx, self._sequence, self._results = ctx, sequence, results
        self._running: dict[Node, _Child] = {}
        self._waiting: dict[Node, Download] = {}
        self._packages_seen_until = 0  # an index of `sequence`
        mentioned: set[str] = set()  # a state such as `file.cached` reports on the cache itself
        for node in sequence:
            if (url := _source_of(node)) and url not in mentioned:
                self._waiting[node] = partial(self._fetch_source, node.chunk)
            named = [node.chunk.name, *as_list(node.chunk.arguments.get("source"))]
            mentioned.update(each for each in named if isinstance(each, str))

    def start_after(self, index: int) -> None:
        """Start those of the states that follow this one."""
        if index and self._packages_seen_until <= index < len(self._sequence):
            self._look_for_packages(index)
        if not self._waiting:
            return
        self._waiting.pop(self._sequence[index], None)
        self._running = {node: each for node, each in self._running.items() if each.is_running()}
        while self._waiting and len(self._running) < _AT_ONCE:
            later = next(iter(self._waiting))
            with suppress(OSError):
                self._running[later] = _Child(self._waiting.pop(later))

    def finish(self, node: Node, is_needed: bool) -> None:
        if child := self._running.pop(node, None):
            child.end(wait=is_needed)

    def close(self) -> None:
        for node in list(self._running):
            self.finish(node, is_needed=False)
        self._sequence, self._waiting = (), {}

    def _look_for_packages(self, index: int) -> None:
        """An installation has refreshed the lists, which hold until a repository changes."""
        if self._ctx.config.state_aggregate:
            return
        last = self._sequence[index - 1]
        if last.chunk.module != "pkg" or not self._results.get(last.tag, {}).get("changes"):
            return
        ahead = list(takewhile(_leaves_lists_and_cache, self._sequence[index:]))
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


def _leaves_lists_and_cache(node: Node) -> bool:
    return node.chunk.module != "pkgrepo" and node.chunk.full_name != "pkg.downloaded"


def _installs_packages(node: Node) -> bool:
    is_plain = node.chunk.arguments.keys() <= {*_FOR_PACKAGES, *_PASSED_ON}
    return node.chunk.full_name == "pkg.installed" and is_plain and _is_likely(node)


def _is_likely(node: Node) -> bool:
    chunk = node.chunk
    if chunk.has_prereq or node.is_prereq_check or _DOUBTFUL & chunk.arguments.keys():
        return False
    is_conditional = any(kind.startswith(("onchanges", "onfail")) for kind, _ in node.requisites())
    return not (is_conditional or chunk.controls.parallel or find_slots(chunk.as_low()))


class _Child:
    """It stops when a pipe closes, so it cannot outlive the job and go on holding its locks."""

    def __init__(self, download: Download) -> None:
        logs.flush()
        watched, self._pipe = os.pipe()
        try:
            self._pid = os.fork() or self._run(download, watched)
        except OSError:
            os.close(self._pipe)
            raise
        finally:
            os.close(watched)

    def is_running(self) -> bool:
        return not self._reap(os.WNOHANG)

    def end(self, wait: bool) -> None:
        if not wait:
            with suppress(BrokenPipeError):  # other children may hold the pipe open
                os.write(self._pipe, b".")
        self._reap(0)

    def _reap(self, options: int) -> bool:
        with suppress(ChildProcessError):  # a user's module has reaped it
            if not os.waitpid(self._pid, options)[0]:
                return False
        os.close(self._pipe)
        return True

    def _run(self, download: Download, watched: int) -> NoReturn:
        def stop_when_told() -> None:
            os.read(watched, 1)
            os.kill(os.getpid(), signal.SIGTERM)

        try:
            os.close(self._pipe)
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
            _thread.start_new_thread(stop_when_told, ())
            with logs.silenced():
                download()
        finally:
            os._exit(0)

"""Serving the state tree, off the event loop."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

from saltern.config import MasterConfig
from saltern.daemon.hang_guard import HangGuard
from saltern.daemon.requests import Handlers
from saltern.errors import TimeLimitError, TreeError
from saltern.link.pacing import clock
from saltern.logs import Log, Throttled
from saltern.master.fleet.sessions import Session
from saltern.master.revisions.choosing import choose_revision
from saltern.messages.files import FileRequest, TakeSnapshot
from saltern.store.master import MasterStore
from saltern.tree.server import TreeServer

if TYPE_CHECKING:
    from saltern.master.revisions.serving import PinnedServers

log = Log(__name__)

_THREADS = 16  # most wait for one shared walk, or for the disk
TIME_LIMIT = 120  # for one request, with its wait for a thread


class FileService:
    def __init__(self, config: MasterConfig, store: MasterStore) -> None:
        self._config, self._store = config, store
        self._tree = TreeServer(config)
        self._threads = ThreadPoolExecutor(_THREADS, "files")
        self._custom_grains = (float("-inf"), True)
        self._roots_guard = HangGuard("file_roots")
        self._throttled_log = Throttled(log)

    def handlers(self) -> Handlers[Session]:
        return dict.fromkeys(get_args(FileRequest), self._answer)

    def may_have_custom_grains(self) -> bool:
        """A quick check, so that minions need no snapshot at start if there is no `_grains`."""
        checked, found = self._custom_grains
        if clock() - checked > 0.05:
            with contextlib.suppress(TimeLimitError):  # on a dead mount, the last answer stands
                found = self._roots_guard.call(self._has_grains_folder)
            self._custom_grains = (clock(), found)
        return found

    def _has_grains_folder(self) -> bool:
        roots = [root for roots in self._config.file_roots.values() for root in roots]
        return bool(self._config.gitfs_remotes) or any(
            "*" in root or os.path.isdir(os.path.join(root, "_grains")) for root in roots
        )

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _pinned(self) -> "PinnedServers":
        from saltern.master.revisions.serving import PinnedServers

        return PinnedServers(self._config, self._store.revisions)

    async def _answer(self, session: Session, request: FileRequest) -> Any:
        if isinstance(request, TakeSnapshot):
            request.revision = choose_revision(self._store, session.id, request.revision)[0]
        tree = self._pinned.server(request.revision) if request.revision else self._tree
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(TIME_LIMIT):
                return await loop.run_in_executor(self._threads, tree.answer, request)
        except TimeoutError:
            problem = f"The master could not read file_roots in {TIME_LIMIT} s; is a mount dead?"
            self._throttled_log.error(None, "%s", problem)
            raise TreeError(problem) from None

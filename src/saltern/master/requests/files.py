"""Serving the state tree, off the event loop."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, get_args

from saltern.config import MasterConfig
from saltern.daemon.requests import Handlers
from saltern.link.pacing import clock
from saltern.logs import Log
from saltern.master.fleet.sessions import Session
from saltern.messages.files import FileRequest
from saltern.tree.server import TreeServer
from saltern.tree.sources import update_remotes

log = Log(__name__)

_THREADS = 16  # most wait for one shared walk, or for the disk


class FileService:
    def __init__(self, config: MasterConfig) -> None:
        self._config = config
        self._tree = TreeServer(config)
        self._threads = ThreadPoolExecutor(_THREADS, "files")
        self._custom_grains = (float("-inf"), False)

    def handlers(self) -> Handlers[Session]:
        return dict.fromkeys(get_args(FileRequest), self._answer)

    def may_have_custom_grains(self) -> bool:
        """A quick check, so that minions need no snapshot at start if there is no `_grains`."""
        checked, found = self._custom_grains
        if clock() - checked > 0.05:
            roots = [root for roots in self._config.file_roots.values() for root in roots]
            found = bool(self._config.gitfs_remotes) or any(
                "*" in root or os.path.isdir(os.path.join(root, "_grains")) for root in roots
            )
            self._custom_grains = (clock(), found)
        return found

    async def update_remotes(self) -> None:
        loop = asyncio.get_running_loop()
        for problem in await loop.run_in_executor(self._threads, update_remotes, self._config):
            log.error("%s", problem)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _answer(self, _: Session, request: FileRequest) -> Any:
        return asyncio.get_running_loop().run_in_executor(self._threads, self._tree.answer, request)

"""Serving the state trees of revisions."""

import asyncio
import os

from saltern.config import MasterConfig
from saltern.errors import TreeError
from saltern.master.revisions.choosing import unknown_revision
from saltern.messages.codec import unpack
from saltern.store.revisions import MAX_COPIED_FILE, RevisionStore
from saltern.tree.cache import Cache
from saltern.tree.lru_cache import LruCache
from saltern.tree.server import TreeServer
from saltern.tree.sources import StateTree
from saltern.tree.stored import Index, Indexer, StoredFile, StoredTree

_OPEN_AT_ONCE = 8
_STORE_TIMEOUT = 30


class PinnedServers:
    """`server` is called in the master's loop, and its result answers in threads."""

    def __init__(self, config: MasterConfig, revisions: RevisionStore) -> None:
        self._config, self._revisions = config, revisions
        self._loop = asyncio.get_running_loop()
        self._servers: LruCache[TreeServer] = LruCache(_OPEN_AT_ONCE)
        self._cache = Cache(os.path.join(config.cachedir, "revisions"))
        self._today, self._indexer = StateTree(config), Indexer()

    def server(self, revision: str) -> TreeServer:
        if server := self._servers.get(revision):
            return server
        if (packed := self._revisions.states(revision)) is None:
            raise unknown_revision(revision)
        tree = StoredTree(unpack(packed, Index), self._read, self._open_copy)
        return self._servers.add(revision, TreeServer(self._config, tree))

    def _read(self, path: str, saltenv: str, file: StoredFile) -> bytes:
        if (data := self._cache.get(file.digest)) is None:
            with open(self._open_copy(path, saltenv, file), "rb") as copy:
                return copy.read()
        return data

    def _open_copy(self, path: str, saltenv: str, file: StoredFile) -> str:
        if self._cache.is_sound(file.digest):
            return self._cache.path(file.digest)
        if unchanged := self._unchanged_file(path, saltenv, file):
            return unchanged
        reading = asyncio.run_coroutine_threadsafe(self._content(file.digest), self._loop)
        if (data := reading.result(_STORE_TIMEOUT)) is None:
            raise TreeError(
                f"salt://{path} in the environment '{saltenv}' was too large to copy when the tree "
                "was pinned, and is not in the master's tree as it was then"
            )
        self._cache.prune_if_due()
        return self._cache.path(self._cache.put(data))

    def _unchanged_file(self, path: str, saltenv: str, file: StoredFile) -> str:
        """A file that the store lacks can still be served while the master's tree has it."""
        if file.size <= MAX_COPIED_FILE:
            return ""
        today = self._today.open()
        found = today.inspect(path, saltenv)
        is_same = found and self._indexer.digest(today, path, saltenv, found) == file.digest
        return today.local_path(path, saltenv) if is_same else ""

    async def _content(self, digest: str) -> bytes | None:
        """The store may be used only from the loop."""
        return self._revisions.content(digest)

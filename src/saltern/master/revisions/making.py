"""Making revisions and saving them in the store, without holding up the master's loop."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from saltern.config import MasterConfig
from saltern.errors import TreeError
from saltern.master.revisions.reading import Draft, draft_revision, require_sls
from saltern.messages.health import THE_MASTER
from saltern.messages.pins import PinOrder
from saltern.preview.proposal import Proposal, find_proposal
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer
from saltern.tree.stored import Indexer

T = TypeVar("T")

TIME_LIMIT = 600  # for each piece of reading, which may include a git fetch
_BATCH_BYTES = 2 * 2**20
_BATCH_FILES = 500
_UNCLAIMED_SECONDS = 3600

CheckSources = Callable[[dict[str, bool]], list[str]]


class RevisionMaker:
    def __init__(
        self, config: MasterConfig, store: MasterStore, sealer: Sealer, check_sources: CheckSources
    ) -> None:
        self._config, self._store, self._sealer = config, store, sealer
        self._check_sources = check_sources
        self._indexer, self._thread = Indexer(), ThreadPoolExecutor(1, "revisions")
        self._turn = asyncio.Lock()
        self._latest = (float("-inf"), "")  # when it was begun, and its id

    async def of_today(self) -> str:
        """Callers that wait together share one reading, but never one that began before them."""
        asked = time.monotonic()
        async with self._turn:
            if self._latest[0] < asked:
                began = time.monotonic()
                self._latest = (began, await self._make(Proposal()))
            return self._latest[1]

    async def of_proposal(self, order: PinOrder, may_read_folders: bool) -> str:
        proposal = await self._in_thread(
            lambda: find_proposal(self._config, order.states, order.pillar, order.saltenv)
        )
        parts = filter(None, (proposal.states, proposal.pillar))
        if not may_read_folders and any(part.folder for part in parts):
            raise TreeError("A master takes a git ref from the masters above it, but no folder")
        return await self._make(proposal)

    async def require_sls(self, revision: str, names: list[str]) -> None:
        if names and (states := self._store.revisions.states(revision)):
            await self._in_thread(require_sls, states, names)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _make(self, proposal: Proposal) -> str:
        draft = await self._in_thread(lambda: draft_revision(self._config, self._indexer, proposal))
        # A lost mount must not be pinned as an empty pillar.
        if not proposal.pillar and (problems := self._check_sources(draft.pillar_sources)):
            raise TreeError(" ".join(problems))
        db, revisions = self._store.db, self._store.revisions
        revisions.grant(draft.id, THE_MASTER, time.time() + _UNCLAIMED_SECONDS)
        if not revisions.has(draft.id):
            lacking = revisions.list_files(draft.id, draft.files)
            await db.committed()
            for batch in _batches(draft, lacking):
                revisions.add_contents(await self._in_thread(draft.read, batch))
                await db.committed()
            revisions.finish(draft.id, draft.states, self._sealer.seal(draft.pillar))
        await db.committed()
        return draft.id

    async def _in_thread(self, work: Callable[..., T], *args: object) -> T:
        try:
            async with asyncio.timeout(TIME_LIMIT):
                return await asyncio.get_running_loop().run_in_executor(self._thread, work, *args)
        except TimeoutError:
            problem = f"The master could not read its trees in {TIME_LIMIT} s; is a mount dead?"
            raise TreeError(problem) from None


def _batches(draft: Draft, digests: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for digest in digests:
        batch.append(digest)
        size += draft.files[digest][2].size
        if size >= _BATCH_BYTES or len(batch) == _BATCH_FILES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

"""When many minions ask at once, having one worker say whose pillar can be reused.

A round trip for each would cost the master more than the check does. The worker renders nothing and
calls nothing for a batch, so whoever gets no answer here loses little, and takes the usual way.
"""

import asyncio
import contextlib

from saltern.master.workers.messages import PillarReply, PillarTask, ReuseReply, ReuseTask
from saltern.master.workers.pool import WorkerError, Workers

_PLACES = 128  # for the batch that is out and the next one
_LARGEST_GRAINS = 32 << 10
_SECONDS = 2.0


class Batches:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.places = asyncio.Semaphore(_PLACES)  # hold one to call `ask`
        self._next: list[tuple[PillarTask, asyncio.Future[PillarReply | None]]] = []
        self._sending: asyncio.Task[None] | None = None

    @staticmethod
    def takes(task: PillarTask) -> bool:
        return len(task.request.grains) <= _LARGEST_GRAINS and not task.request.override

    async def ask(self, task: PillarTask) -> PillarReply | None:
        answer = asyncio.Future[PillarReply | None]()
        self._next.append((task, answer))
        if not self._sending or self._sending.done():
            self._sending = asyncio.ensure_future(self._send())
        return await answer

    async def _send(self) -> None:
        while batch := self._next:
            self._next = []
            replies: list[PillarReply | None] = [None] * len(batch)
            try:
                with contextlib.suppress(WorkerError):  # the usual way names the cause
                    asked = ReuseTask([task for task, _ in batch])
                    replies = (await self._workers.ask(asked, ReuseReply, _SECONDS)).replies
            finally:
                for (_, answer), reply in zip(batch, replies, strict=True):
                    if not answer.done():
                        answer.set_result(reply)

"""Passing events to `event_return`, in batches, through a worker."""

import asyncio
from collections import deque
from fnmatch import fnmatchcase
from functools import partial

from saltern.config import MasterConfig
from saltern.logs import Log, Throttled
from saltern.master.workers.messages import EventsTask
from saltern.master.workers.pool import WorkerError, Workers
from saltern.messages.codec import pack
from saltern.messages.operator import BusEvent

log = Log(__name__)

MAX_WAITING_BYTES = 32 * 2**20
_BATCH_BYTES = 2**20
_GATHER_SECONDS = 0.2
_TIME_LIMIT = 60
_CLOSE_TIMEOUT = 3


def is_returned(config: MasterConfig, tag: str) -> bool:
    matches = partial(fnmatchcase, tag)
    wanted = any(map(matches, config.event_return_whitelist or ["*"]))
    return wanted and not any(map(matches, config.event_return_blacklist))


class EventQueue:
    def __init__(self, config: MasterConfig, workers: Workers) -> None:
        self._config, self._workers = config, workers
        self._waiting: deque[bytes] = deque()
        self._size = self._dropped = 0
        self._has_events = asyncio.Event()
        self._throttled_log = Throttled(log)

    def put(self, event: BusEvent) -> None:
        if not is_returned(self._config, event.tag):
            return
        if self._size >= MAX_WAITING_BYTES:
            self._dropped += 1
            return
        self._waiting.append(packed := pack({"tag": event.tag, "data": event.data}))
        self._size += len(packed)
        self._has_events.set()

    async def serve(self) -> None:
        while True:
            await self._has_events.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._has_events.clear()
            await self._flush()

    async def close(self) -> None:
        """Hand over what is left as the master stops."""
        try:
            await asyncio.wait_for(self._flush(), _CLOSE_TIMEOUT)
        except TimeoutError:
            log.error("The master stopped before event_return had taken its last events")

    async def _flush(self) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and size < _BATCH_BYTES:
                batch.append(self._waiting.popleft())
                size += len(batch[-1])
            self._size -= size
            try:
                problems = await self._workers.ask(EventsTask(batch), list[str], _TIME_LIMIT)
            except WorkerError as error:
                problems = [f"event_return {error}"]
            for problem in problems:
                self._throttled_log.error(problem, "%s (%d events)", problem, len(batch))
            if self._dropped:
                log.error("event_return cannot keep up, and missed %d events", self._dropped)
                self._dropped = 0

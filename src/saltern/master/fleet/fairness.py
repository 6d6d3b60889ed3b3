"""Sharing a few processes so that work which hangs cannot keep other work from them."""

import asyncio
import contextlib
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from saltern.errors import SalternError

Reply = TypeVar("Reply")

MIN_PATIENCE, MAX_PATIENCE = 1.0, 10.0  # seconds before a task counts as overdue
_MAX_REMEMBERED = 100_000


class FairSlots:
    """A semaphore for long work. A free slot goes to the owner that holds the fewest.

    `reserve` more slots are only for owners that hold none.
    """

    def __init__(self, size: int, reserve: int) -> None:
        self._size, self._reserve = size, reserve
        self._held: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}

    @contextlib.asynccontextmanager
    async def taken(self, owner: Hashable) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(owner, deque()).append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled():
                self._held -= Counter([owner])
                self._admit()

    def _admit(self) -> None:
        while self._waiting:
            owner = min(self._waiting, key=self._held.__getitem__)
            if self._held.total() >= self._size + (0 if self._held[owner] else self._reserve):
                return
            queue = self._waiting.pop(owner)
            if not (turn := queue.popleft()).cancelled():
                turn.set_result(None)
                self._held[owner] += 1
            if queue:
                self._waiting[owner] = queue  # now last among equals


class QueueTimeoutError(SalternError):
    """A task of an owner whose work hangs got no turn in time."""


class _DisplacedError(Exception):
    """A task has to start again in the slow lane."""


class FairPool(Generic[Reply]):
    """Runs short tasks in a main lane, and those that seem to hang in a slow lane.

    A task is overdue when it takes much longer than its owner's usually do. If others are waiting
    it then moves to the slow lane. If that is full, it is cancelled and starts again when there
    is room. Its owner's tasks use the slow lane until one succeeds or ends quickly.
    """

    def __init__(
        self, size: int, slow_size: int, max_wait: float, succeeded: Callable[[Reply], bool]
    ) -> None:
        self._main, self._slow = _Lane(size), _Lane(slow_size)
        self._max_wait, self._succeeded = max_wait, succeeded
        self._suspects: set[Hashable] = set()
        self._last_success: dict[Hashable, float] = {}  # how long it took, by owner
        self._recent: deque[float] = deque(maxlen=15)  # the same, for any owner

    async def run(self, owner: Hashable, work: Callable[[], Awaitable[Reply]]) -> Reply:
        if owner not in self._suspects:
            with contextlib.suppress(_DisplacedError):
                return await self._run_in_main_lane(owner, work)
        try:
            async with asyncio.timeout(self._max_wait):
                await self._slow.enter()
        except TimeoutError:
            raise QueueTimeoutError from None
        try:
            return await self._timed(owner, work)
        finally:
            self._slow.leave(to_newest=True)

    async def _run_in_main_lane(
        self, owner: Hashable, work: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        await (lane := self._main).enter()
        if owner in self._suspects:  # another of its tasks became overdue meanwhile
            lane.leave(to_newest=True)
            raise _DisplacedError
        task = asyncio.ensure_future(self._timed(owner, work))
        try:
            await asyncio.wait([task], timeout=self._patience(owner))
            while not task.done() and not lane.waiting:
                await asyncio.wait([task], timeout=0.1)
            if not task.done():
                self._suspects.add(owner)
                if not self._slow.try_enter():
                    raise _DisplacedError
                lane.leave(to_newest=True)
                lane = self._slow
            return await task
        finally:
            lane.leave(to_newest=task.cancel())

    async def _timed(self, owner: Hashable, work: Callable[[], Awaitable[Reply]]) -> Reply:
        began = time.monotonic()
        reply = await work()
        took = time.monotonic() - began
        if len(self._last_success) + len(self._suspects) > _MAX_REMEMBERED:
            self._last_success, self._suspects = {}, set()
        if succeeded := self._succeeded(reply):
            self._last_success[owner] = took
            self._recent.append(took)
        if succeeded or took < MIN_PATIENCE:
            self._suspects.discard(owner)
        else:
            self._suspects.add(owner)
        return reply

    def _patience(self, owner: Hashable) -> float:
        median = sorted(self._recent)[len(self._recent) // 2] if self._recent else 0
        return min(max(2 * self._last_success.get(owner, median), MIN_PATIENCE), MAX_PATIENCE)


class _Lane:
    """A semaphore that can serve the newest waiter first."""

    def __init__(self, size: int) -> None:
        self._free = size
        self.waiting: deque[asyncio.Future[None]] = deque()

    def try_enter(self) -> bool:
        has_room = self._free > 0
        self._free -= has_room
        return has_room

    async def enter(self) -> None:
        if self.try_enter():
            return
        self.waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            elif turn in self.waiting:
                self.waiting.remove(turn)
            raise

    def leave(self, to_newest: bool = False) -> None:
        """Those that queued with a task that hung may well hang too, so newer ones go first."""
        while self.waiting:
            if not (turn := self.waiting.pop() if to_newest else self.waiting.popleft()).done():
                turn.set_result(None)
                return
        self._free += 1

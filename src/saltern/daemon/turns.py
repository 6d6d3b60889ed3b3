"""Long work on an event loop that has others to serve."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

TURN_SECONDS = 0.01


async def taking_turns(items: Iterable[Item]) -> AsyncIterator[Item]:
    """Iterate, and let the loop turn whenever making and using the items has held it a while."""
    until = time.monotonic() + TURN_SECONDS
    for item in items:
        yield item
        if time.monotonic() >= until:
            await asyncio.sleep(0)
            until = time.monotonic() + TURN_SECONDS


async def run_steps(steps: Iterable[None]) -> None:
    """Run a generator that does its work between its yields."""
    async for _ in taking_turns(steps):
        pass

"""Waiting for an event, for a limited time."""

import asyncio
import contextlib


async def wait_until_set(event: asyncio.Event, seconds: float | None) -> None:
    # Not `asyncio.wait_for`: in Python 3.11 it loses a cancellation that comes with the event.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()

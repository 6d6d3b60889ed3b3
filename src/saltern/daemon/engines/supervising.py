"""Keeping engines running, without a storm of restarts and without hiding their failures."""

import asyncio
from collections.abc import Awaitable, Callable

from saltern.daemon.engines.settings import Engine
from saltern.link.pacing import backoff, clock

STEADY_AFTER = 60.0  # seconds of running, after which an engine's last failure is forgotten
_FIRST_DELAY, _LONGEST_DELAY = 1.0, 300.0


async def keep_running(
    engine: Engine, run: Callable[[], Awaitable[str]], report: Callable[[str], object]
) -> None:
    """`run` gives why the engine ended. `report` gets each failure, and "" once it is over."""
    failures = 0
    while True:
        started = clock()
        steady = asyncio.get_running_loop().call_later(STEADY_AFTER, report, "")
        try:
            cause = await run()
        finally:
            steady.cancel()
        failures = 0 if clock() - started > STEADY_AFTER else failures + 1
        report(f"The engine '{engine.name}' ended, and will be restarted: {cause}")
        await asyncio.sleep(backoff(failures, _FIRST_DELAY, _LONGEST_DELAY, 1))

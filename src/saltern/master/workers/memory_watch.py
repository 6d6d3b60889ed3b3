"""Watching the memory of a worker from outside.

An rlimit would be simpler, but commands inherit it, and programs that reserve much address space
then fail. Users' code could also catch the MemoryError and go on with a part of its data.
"""

import asyncio
import contextlib
import itertools

_GROWING_INTERVAL, _STEADY_INTERVAL = 0.03, 0.2
_MAX_TICKS_BETWEEN_SEARCHES = 16  # finding children reads every process of the host


async def until_larger(pid: int, limit: int, with_children: bool) -> None:
    """Return once a process, with its descendants if asked, holds more than `limit` bytes."""
    import psutil

    family, last_size = [], 0
    for tick in itertools.count(1):
        size = 0
        with contextlib.suppress(psutil.Error, OSError):
            if tick.bit_count() == 1 or tick % _MAX_TICKS_BETWEEN_SEARCHES == 0:
                worker = psutil.Process(pid)
                family = [worker, *(worker.children(recursive=True) if with_children else ())]
        for process in family:
            with contextlib.suppress(psutil.Error, OSError):
                size += process.memory_info().rss
        if size > limit:
            return
        await asyncio.sleep(_GROWING_INTERVAL if size > last_size else _STEADY_INTERVAL)
        last_size = size

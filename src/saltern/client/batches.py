"""Running a job on a few minions at a time."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

from saltern.errors import ArgumentError, SalternError
from saltern.messages.jobs import Result

_GONE = "No accepted minion with this id matches the target."


class Followed(Protocol):
    """A published job, which gives each target's result."""

    @property
    def jid(self) -> str: ...

    def __iter__(self) -> Iterator[Result]: ...


def batch_size(size: str | int, minions: int) -> int:
    """Read `10` or `25%`."""
    text = str(size).strip()
    try:
        number = float(text[:-1]) if text.endswith("%") else int(text)
        if 0 < number < math.inf:
            return max(1, int(min(number, 100) * minions / 100 if text[-1] == "%" else number))
    except ValueError:
        pass
    raise ArgumentError(f"A batch size is a number or a percentage above 0, not {text!r}")


def in_batches(
    minions: list[str],
    size: int,
    publish: Callable[[list[str]], Followed],
    wait: float = 0,
    failhard: bool = False,
) -> Iterator[Result]:
    """Keep `size` minions busy, and give one result for each, whether or not its turn came.

    A slot is filled `wait` seconds after it frees. With `failhard`, none is after a failure; a
    minion that is not connected is a failure too, but costs no host, so it stops nothing.
    """
    waiting, busy, stopped_by = deque(minions), 0, ""
    free_at = deque([0.0] * min(size, len(minions)))
    arrivals: queue.SimpleQueue[Result | SalternError] = queue.SimpleQueue()
    while busy or (waiting and not stopped_by):
        group = []
        while waiting and not stopped_by and free_at and free_at[0] <= time.monotonic():
            free_at.popleft()
            group.append(waiting.popleft())
        if group:
            busy += len(group)
            work = (publish(group), group, arrivals.put)
            threading.Thread(target=_collect, args=work, daemon=True).start()
        can_fill = waiting and free_at and not stopped_by
        try:
            result = arrivals.get(
                timeout=max(0, free_at[0] - time.monotonic()) if can_fill else None
            )
        except queue.Empty:
            continue
        if isinstance(result, SalternError):
            raise result
        busy -= 1
        if result.state == "unreachable":
            free_at.appendleft(0)
        else:
            free_at.append(time.monotonic() + wait)
            stopped_by = stopped_by or (result.minion if failhard and not result.ok else "")
        yield result
    for minion in waiting:
        yield Result("", "expired", minion, cause=f"The run stopped when {stopped_by} failed.")


def _collect(
    following: Followed, group: list[str], put: Callable[[Result | SalternError], None]
) -> None:
    missing = set(group)
    try:
        for result in following:
            missing.discard(result.minion)
            put(result)
    except SalternError as error:
        put(error)
    for minion in sorted(missing):
        put(Result(following.jid, "unreachable", minion, cause=_GONE))

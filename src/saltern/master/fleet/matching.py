"""Matching targets that come from minions, within a CPU limit and without blocking the loop."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncGenerator, Callable, Iterator

from saltern.errors import TargetError
from saltern.master.fleet.directory import Directory, Selection
from saltern.targeting.expression import parse_target
from saltern.targeting.terms import Minion, Target

_SLICE = 100  # minions to match before yielding to the event loop
_CPU_SECONDS = 0.5  # for one slice; an ordinary target takes a hundredth of that


class Matcher:
    def __init__(self, directory: Directory, nodegroups: dict[str, str | list[str]]) -> None:
        self._directory, self._nodegroups = directory, nodegroups
        self._wide_searches = asyncio.Semaphore(2)

    def parse(self, target: str | list[str], target_type: str) -> Target:
        with cpu_limit():
            return parse_target(target, target_type, self._nodegroups)

    def satisfies(self, minion: str, test: Callable[[Minion], bool]) -> bool:
        with cpu_limit():
            return self._directory.satisfies(minion, test)

    async def slices(self, target: Target) -> AsyncGenerator[Selection, None]:
        """A caller that stops early must close the generator, which holds a semaphore."""
        is_wide = target.ids is None or len(target.ids) > _SLICE
        async with self._wide_searches if is_wide else contextlib.nullcontext():
            names = sorted(self._directory.names() if target.ids is None else target.ids)
            for start in range(0, len(names), _SLICE):
                with cpu_limit():
                    selection = self._directory.select(target, names[start : start + _SLICE])
                yield selection
                await asyncio.sleep(0)


def select_within_limit(directory: Directory, target: Target, names: list[str]) -> Selection:
    """Match within the CPU limit, for a caller that cannot await."""
    found = Selection()
    for start in range(0, len(names), _SLICE):
        with cpu_limit():
            part = directory.select(target, names[start : start + _SLICE])
        found.matched += part.matched
        found.undecided += part.undecided
        found.unjudged += part.unjudged
    return found


@contextlib.contextmanager
def cpu_limit() -> Iterator[None]:
    """Raise TargetError in a block that takes too long, so the block must have no side effects.

    It uses a signal, since nothing else stops a regular expression that backtracks.
    """

    def give_up(*_: object) -> None:
        raise TargetError("The target takes too long to match; simplify its regular expression")

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

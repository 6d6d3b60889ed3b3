"""Limits on the work that a minion can ask its master for: how much at once, and which targets."""

import asyncio
import contextlib
import signal
from collections import Counter
from collections.abc import AsyncGenerator, Iterator

from saltern.errors import NotPermittedError, TargetError
from saltern.master.core import Core
from saltern.master.fleet.directory import Directory, Selection
from saltern.targeting.expression import Target, parse_target

_EXACT_TYPES = {"pillar": "pillar_exact", "compound": "compound_pillar_exact"}
_SLICE = 100  # minions to match before the loop gets a turn
_CPU_SECONDS = 0.5  # for one slice; an honest one takes a hundredth of that


class Quota:
    """How many requests of one kind each minion may have under way."""

    def __init__(self, most: int, what: str) -> None:
        self._most, self._what = most, what
        self._open: Counter[str] = Counter()

    @contextlib.contextmanager
    def taken(self, minion: str) -> Iterator[None]:
        if self._open[minion] >= self._most:
            raise NotPermittedError(f"{minion} has {self._most} {self._what} under way already")
        self._open[minion] += 1
        try:
            yield
        finally:
            self._open[minion] -= 1
            if not self._open[minion]:
                del self._open[minion]


def exact_type(target_type: str) -> str:
    """With wildcards, a minion could spell out another's pillar one letter at a time."""
    if target_type == "pillar_pcre":
        raise NotPermittedError(
            "A minion may match pillar only by exact value; use the target type 'pillar'"
        )
    return _EXACT_TYPES.get(target_type, target_type)


class Matcher:
    """Matches minions' targets against a fleet of any size without holding up the loop."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._wide_searches = asyncio.Semaphore(2)

    def parse(self, target: str | list[str], target_type: str) -> Target:
        with cpu_limit():
            return parse_target(target, target_type, self._core.config.nodegroups)

    async def slices(self, target: Target) -> AsyncGenerator[Selection, None]:
        """Close this if it is left early: it holds a seat."""
        directory = self._core.directory
        is_wide = target.ids is None or len(target.ids) > _SLICE
        async with self._wide_searches if is_wide else contextlib.nullcontext():
            names = sorted(directory.names() if target.ids is None else target.ids)
            for start in range(0, len(names), _SLICE):
                with cpu_limit():
                    selection = directory.select(target, names[start : start + _SLICE])
                yield selection
                await asyncio.sleep(0)


def select_within_limit(directory: Directory, target: Target, names: list[str]) -> Selection:
    """For a caller that cannot give the loop a turn."""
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
    """Only a signal stops a regular expression that backtracks. The block must change nothing."""

    def give_up(*_: object) -> None:
        raise TargetError("The target takes too long to match; simplify its regular expression")

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

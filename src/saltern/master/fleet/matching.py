"""Matching targets over the fleet, within a CPU limit and without blocking the loop."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator

from saltern.dialect.cpu_limit import CpuLimit
from saltern.errors import TargetError, TimeLimitError
from saltern.master.fleet.directory import Directory, Selection
from saltern.targeting.expression import Nodegroups, parse_target
from saltern.targeting.terms import Minion, Target

MATCH_SECONDS = 5.0  # of CPU for one target over the whole fleet, not counting reads of the store
_PILLAR_SECONDS = 0.01  # more for each minion, to search a large pillar
_SLICE_SECONDS = 0.005  # between turns of the event loop
_MAX_SLICE = 500  # minions; callers do work of their own for each slice


class Matcher:
    """A target that takes too long raises TargetError, and gives no answer."""

    def __init__(self, directory: Directory, nodegroups: Nodegroups) -> None:
        self._directory, self._nodegroups = directory, nodegroups
        self._turn = asyncio.Lock()

    def parse(self, target: str | list[str], target_type: str, delimiter: str = ":") -> Target:
        with _limited(CpuLimit(f"The target {target!r:.100}")):
            return parse_target(target, target_type, self._nodegroups, delimiter)

    def satisfies(self, minion: str, test: Callable[[Minion], bool]) -> bool:
        with _limited(CpuLimit(f"The permission for {minion}")):
            return self._directory.satisfies(minion, test)

    async def select(self, target: Target, among: Iterable[str] | None = None) -> Selection:
        found = Selection()
        async for part in self.slices(target, among):
            found.extend(part)
        return found

    async def slices(
        self, target: Target, among: Iterable[str] | None = None
    ) -> AsyncGenerator[Selection, None]:
        for number, part in enumerate(_slices(self._directory, target, among)):
            yield part
            if number:  # searches take turns, so that many at once cost a turn of the loop no more
                async with self._turn:
                    await asyncio.sleep(0)

    def select_now(self, target: Target, among: Iterable[str]) -> Selection:
        """For a caller that cannot await."""
        found = Selection()
        for part in _slices(self._directory, target, among):
            found.extend(part)
        return found


def _slices(
    directory: Directory, target: Target, among: Iterable[str] | None
) -> Iterator[Selection]:
    if among is None:
        among = directory.names() if target.ids is None else target.ids
    pending = sorted(among, reverse=True)
    for_pillar = _PILLAR_SECONDS * len(pending) if "pillar" in target.uses else 0
    limit = CpuLimit(f"The target {target.text!r}", MATCH_SECONDS + for_pillar)
    is_excluded = directory.excluder(target)

    def next_slice() -> Iterator[str]:
        until = time.monotonic() + _SLICE_SECONDS
        for _ in range(min(len(pending), _MAX_SLICE)):
            if not is_excluded(minion := pending.pop()):
                yield minion
            if time.monotonic() > until:
                return

    while pending:
        with _limited(limit):
            part = directory.select(target, next_slice())
        yield part


@contextlib.contextmanager
def _limited(limit: CpuLimit) -> Iterator[None]:
    try:
        with limit:
            yield
    except TimeLimitError as error:
        raise TargetError(str(error)) from None

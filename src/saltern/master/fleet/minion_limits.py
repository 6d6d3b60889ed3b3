"""Limits on what one minion may ask its master for."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from saltern.errors import NotPermittedError

_EXACT_TYPES = {"pillar": "pillar_exact", "compound": "compound_pillar_exact"}


class Quota:
    """How many requests of one kind each minion may have in progress."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what = limit, what
        self._open: Counter[str] = Counter()

    @contextlib.contextmanager
    def taken(self, minion: str) -> Iterator[None]:
        if self._open[minion] >= self._limit:
            raise NotPermittedError(f"{minion} has {self._limit} {self._what} under way already")
        self._open[minion] += 1
        try:
            yield
        finally:
            self._open[minion] -= 1
            if not self._open[minion]:
                del self._open[minion]


def exact_type(target_type: str) -> str:
    """The target type to use for a minion's request: one that matches pillar only exactly.

    With wildcards, a minion could guess another's pillar one letter at a time.
    """
    if target_type == "pillar_pcre":
        raise NotPermittedError(
            "A minion may match pillar only by exact value; use the target type 'pillar'"
        )
    return _EXACT_TYPES.get(target_type, target_type)

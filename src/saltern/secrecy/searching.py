"""Finding which of many short strings occur in a text, in one pass over it."""

from collections import defaultdict
from collections.abc import Iterable

_WORD = 4  # bytes


class Needles:
    """The text is read as machine words. A needle of 7 bytes covers one, wherever it starts."""

    def __init__(self, needles: Iterable[str]) -> None:
        self._by_word: dict[int, list[str]] = defaultdict(list)
        self._unindexed: list[str] = []
        for needle in needles:
            if len(needle) < 2 * _WORD - 1 or not needle.isascii():
                self._unindexed.append(needle)
                continue
            data = needle.encode()
            for word in _words(data[0:4] + data[1:5] + data[2:6] + data[3:7]):
                self._by_word[word].append(needle)

    def candidates(self, data: bytes) -> set[str]:
        """Every needle that is in `data`, and a few that are not."""
        found = self._by_word.keys() & _words(data)
        return {needle for word in found for needle in self._by_word[word]}.union(
            needle for needle in self._unindexed if not needle.isascii() or needle.encode() in data
        )


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("I")

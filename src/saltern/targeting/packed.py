"""Matching against packed pillar without decoding all of it."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

from msgspec import Raw

from saltern.messages.codec import unpack

_SMALL = 4096  # bytes; less than this is quicker to decode whole
_MAP_MARKERS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])  # of MessagePack
_MAX_ANSWERS = 50_000  # about 10 MB

_answers: dict[tuple[int, int], bool] = {}


def unpack_lazily(packed: bytes | Raw) -> Any:
    is_large_mapping = len(packed) > _SMALL and memoryview(packed)[0] in _MAP_MARKERS
    return PackedMapping(packed) if is_large_mapping else unpack(packed)


class PackedMapping(Mapping[Any, Any]):
    """Each value is decoded when it is first read."""

    def __init__(self, packed: bytes | Raw) -> None:
        self._packed = packed
        self._decoded: dict[Any, Any] = {}

    def answer(self, question: Hashable, test: Callable[["PackedMapping"], bool]) -> bool:
        """Remember `test`'s answer by content, so that changed data needs no invalidation."""
        key = (hash(question), hash(bytes(self._packed)))
        if key not in _answers:
            if len(_answers) >= _MAX_ANSWERS:
                _answers.clear()
            _answers[key] = test(self)
        return _answers[key]

    @cached_property
    def _items(self) -> dict[Any, Raw]:
        items: dict[Any, Raw] = unpack(self._packed, dict[Any, Raw])
        return items

    def __getitem__(self, key: Any) -> Any:
        if key not in self._decoded:
            self._decoded[key] = unpack_lazily(self._items[key])
        return self._decoded[key]

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

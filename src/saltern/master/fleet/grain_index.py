"""Each minion's value of the grains that targets have named lately.

It spares a search from decoding everyone's grains, and tests each distinct value once. It only
rules minions out: the target itself still judges the rest.
"""

from collections.abc import Callable
from functools import lru_cache

from saltern.messages.codec import pack, unpack_value
from saltern.messages.hierarchy import Member
from saltern.targeting.terms import GrainTest

MAX_KEYS = 8
_MAX_VALUE_BYTES = 256

# By minion: its packed grains, and a packed mapping with the one grain, or None if not indexed.
_Column = dict[str, tuple[bytes, bytes | None]]


class GrainIndex:
    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}  # by grain, the last used last

    def excluder(self, test: GrainTest) -> Callable[[Member], bool]:
        """A function, for one search, that tells whether a member is known to fail `test`."""
        column = self._columns[test.key] = self._columns.pop(test.key, {})
        if len(self._columns) > MAX_KEYS:
            del self._columns[next(iter(self._columns))]

        @lru_cache(maxsize=4096)
        def fails(value: bytes | None) -> bool:
            return value is not None and not test.passes(unpack_value(value))

        def excludes(member: Member) -> bool:
            entry = column.get(member.id)
            if not entry or entry[0] is not member.grains:  # so a stale entry is never used
                entry = column[member.id] = member.grains, _only(test.key, member)
            return fails(entry[1])

        return excludes

    def forget(self, minion: str) -> None:
        for column in self._columns.values():
            column.pop(minion, None)


def _only(key: str, member: Member) -> bytes | None:
    if not isinstance(grains := unpack_value(member.grains), dict):
        return None
    grains["id"] = member.id  # as a target sees it
    value = pack({key: grains[key]} if key in grains else {})
    return value if len(value) <= _MAX_VALUE_BYTES else None

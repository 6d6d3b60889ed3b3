"""A minion's grains on the master, which note what a render reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from saltern.render.hosts.text import HostText
from saltern.render.inputs.mapping import ALL_KEYS, WatchedDict


class RecordedGrains(WatchedDict):
    def __init__(self, grains: dict[Any, Any], host: HostText) -> None:
        super().__init__(grains)
        self._host = host
        self._used: set[Any] = set()

    def __bool__(self) -> bool:
        return True  # it always holds the id

    def _note(self, key: Any) -> None:
        super()._note(key)
        if key not in self._used:
            self._used.add(key)
            if dict.__contains__(self, key):
                self._host.receive([key, dict.__getitem__(self, key)], f"the grain '{key!s:.100}'")


@contextmanager
def reading(grains: dict[Any, Any]) -> Iterator[set[Any]]:
    """Collect the names that are read inside. None are, unless the grains are recorded."""
    names: set[Any] = set()
    listeners = grains._listeners if isinstance(grains, RecordedGrains) else []
    listeners.append(names.add)
    try:
        yield names
    finally:
        listeners.pop()
        names.discard(ALL_KEYS)


def names_used(grains: dict[Any, Any]) -> set[Any] | None:
    """The grains that were read so far; None if any of them may have been."""
    if isinstance(grains, RecordedGrains) and ALL_KEYS not in grains._used:
        return set(grains._used)
    return None

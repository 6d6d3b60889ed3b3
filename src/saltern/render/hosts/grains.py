"""A minion's grains on the master, which note what a render reads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from saltern.render.hosts.text import HostText


class RecordedGrains(dict[Any, Any]):
    """A name counts as read even if it is absent. A listing reads them all."""

    def __init__(self, grains: dict[Any, Any], host: HostText) -> None:
        super().__init__(grains)
        self._host = host
        self._used: set[Any] = set()
        self._used_all = False
        self._readers: list[set[Any]] = []  # for `reading`

    def __getitem__(self, name: Any) -> Any:
        self._note(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self._note(name)
        return super().__contains__(name)

    def __bool__(self) -> bool:
        return True  # it always holds the id

    def _note(self, name: Any) -> None:
        for names in self._readers:
            names.add(name)
        if name not in self._used:
            self._used.add(name)
            if super().__contains__(name):
                self._host.receive([name, super().__getitem__(name)], f"the grain '{name!s:.100}'")

    def _note_all(self) -> None:
        self._used_all = True
        for name in super().__iter__():
            self._note(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)  # for `copy.deepcopy` in users' code


def _reading(method: str, whole: bool) -> Callable[..., Any]:
    plain = getattr(dict, method)

    def read(self: RecordedGrains, /, *args: Any) -> Any:
        if whole:
            self._note_all()
        else:
            self._note(args[0])
        return plain(self, *args)

    return read


for _name in ("get", "pop", "setdefault"):
    setattr(RecordedGrains, _name, _reading(_name, whole=False))
for _name in ("keys", "values", "items", "copy", "popitem"):
    setattr(RecordedGrains, _name, _reading(_name, whole=True))
for _name in ("iter", "reversed", "len", "repr", "eq", "ne", "or", "ror"):
    setattr(RecordedGrains, f"__{_name}__", _reading(f"__{_name}__", whole=True))


@contextmanager
def reading(grains: dict[Any, Any]) -> Iterator[set[Any]]:
    """Collect the names that are read inside. None are, unless the grains are recorded."""
    readers = grains._readers if isinstance(grains, RecordedGrains) else []
    readers.append(set())
    try:
        yield readers[-1]
    finally:
        readers.pop()


def plain_grains(grains: dict[Any, Any]) -> dict[Any, Any]:
    """For code that needs a real `dict`, or reads it in C. All then count as read."""
    return grains.copy() if isinstance(grains, RecordedGrains) else grains


def names_used(grains: dict[Any, Any]) -> set[Any] | None:
    """The grains that were read so far; None if any of them may have been."""
    if isinstance(grains, RecordedGrains) and not grains._used_all:
        return set(grains._used)
    return None

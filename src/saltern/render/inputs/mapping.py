"""A dict that tells its listeners which of its keys are used."""

from collections.abc import Callable
from typing import Any

ALL_KEYS = ...  # given to listeners when the set of keys is read, as by a loop


class WatchedDict(dict[Any, Any]):
    """A key counts even if it is absent. A listing uses them all.

    Listeners hear of a key before it is read or changed, so they see its value as it was.
    Templates cannot reach the attributes, which all start with an underscore.
    """

    def __init__(self, data: dict[Any, Any]) -> None:
        super().__init__(data)
        self._listeners: list[Callable[[Any], object]] = []

    def _note(self, key: Any) -> None:
        for listener in self._listeners:
            listener(key)

    def _note_all(self) -> None:
        self._note(ALL_KEYS)
        for key in super().__iter__():
            self._note(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)  # for `copy.deepcopy` in users' code


def _noting(method: str, whole: bool) -> Callable[..., Any]:
    plain = getattr(dict, method)

    def use(self: WatchedDict, /, *args: Any, **kwargs: Any) -> Any:
        if whole:
            self._note_all()
        else:
            self._note(args[0])
        return plain(self, *args, **kwargs)

    use.__name__ = method
    return use


for _name in "get pop setdefault __getitem__ __contains__ __setitem__ __delitem__".split():  # noqa: SIM905
    setattr(WatchedDict, _name, _noting(_name, whole=False))
for _name in ("keys", "values", "items", "copy", "popitem", "update", "clear"):
    setattr(WatchedDict, _name, _noting(_name, whole=True))
for _name in ("iter", "reversed", "len", "repr", "eq", "ne", "or", "ror", "ior"):
    setattr(WatchedDict, f"__{_name}__", _noting(f"__{_name}__", whole=True))
WatchedDict.__name__ = "dict"  # for Python's own error messages


def watch(data: dict[Any, Any], listener: Callable[[Any], object]) -> WatchedDict:
    watched = data if isinstance(data, WatchedDict) else WatchedDict(data)
    watched._listeners.append(listener)
    return watched


def unwatched(value: Any) -> Any:
    """For code that needs a real `dict`, or reads it in C. All keys then count as used."""
    return value.copy() if isinstance(value, WatchedDict) else value

"""Answers of programs, which the states of a run share for as long as nothing has changed.

They are shared only while a state is planned, since planning changes nothing. So a step, and the
check just before it, always ask afresh. The engine forgets them whenever anything else has run.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextvars import ContextVar
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_TOGETHER = 50

_current: ContextVar[dict[Hashable, Any] | None] = ContextVar("readings", default=None)


class Readings:
    """Those of one state run."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._known)

    def share_with(self, plan: Callable[[], T]) -> T:
        token = _current.set(self._known)
        try:
            return plan()
        except BaseException:
            self.forget()
            raise
        finally:
            _current.reset(token)

    def forget(self) -> None:
        self._known.clear()


def read_once(key: Hashable, read: Callable[[], T]) -> T:
    """`read()`, or its earlier answer. `key` holds all of its inputs. Do not change the answer."""
    known = _current.get()
    if known is None:
        return read()
    if key not in known:
        known[key] = read()
    answer: T = known[key]
    return answer


def read_together(
    kind: Hashable, name: str, later: Iterable[str], read: Callable[[list[str]], Mapping[str, T]]
) -> T | None:
    """The answer for `name` from one `read` of it and the `later` ones. None: ask for it alone.

    The first after a change is asked alone, since a run that changes much would waste the others.
    """
    if (known := _current.get()) is None:
        return None
    answers: dict[str, T | None] = known.setdefault(kind, {name: None})
    if name not in answers:
        others = (each for each in later if each not in answers)
        names = [*dict.fromkeys([name, *islice(others, _MOST_TOGETHER)])]
        answers |= dict.fromkeys(names)
        answers |= read(names) if names[1:] else {}
    return answers[name]


def stop_sharing() -> None:
    """A user's template or Python is about to run. It may change anything, even in planning."""
    if (known := _current.get()) is not None:
        known.clear()
        _current.set(None)

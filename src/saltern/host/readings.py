"""Answers of programs, which the states of a run share for as long as nothing has changed.

They are shared only while a state is planned, since planning changes nothing. So a step, and the
check just before it, always ask afresh. The engine forgets them whenever anything else has run.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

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


def stop_sharing() -> None:
    """A user's template or Python is about to run. It may change anything, even in planning."""
    if (known := _current.get()) is not None:
        known.clear()
        _current.set(None)

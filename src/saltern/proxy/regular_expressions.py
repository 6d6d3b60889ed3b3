"""Keeping one device's regular expression from stopping the others.

`re` holds the interpreter's lock for a whole match, and in a thread nothing can interrupt it. So
when a job's filter, function or users' code calls `re`, it gets the `regex` package, which lets
other threads run and has a timeout. Libraries keep the real `re`.
"""

import re
import sys
import threading
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from types import FrameType
from typing import Any

import regex

from saltern.dialect.cpu_limit import too_slow

TIMEOUT = 10.0  # seconds of the whole process's CPU time
# Each function of `re`, and the place of `flags` among its arguments after the pattern.
_FLAGS_AT = {"compile": 0, "split": 2, "sub": 3, "subn": 3} | dict.fromkeys(
    ("match", "fullmatch", "search", "findall", "finditer"), 1
)
_TAKE_USERS_PATTERNS = tuple(
    f"saltern.{package}." for package in ("modules", "states", "render.filters", "tree")
)
_compile = re.compile


class LimitedPattern:
    """Stands for an `re.Pattern`."""

    def __init__(self, original: re.Pattern[Any]) -> None:
        self._original = original
        flags = sum(getattr(regex, name) for name in "AILMSX" if original.flags & getattr(re, name))
        self._compiled = regex.compile(original.pattern, flags)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return re.Pattern  # for `isinstance`

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._call, name) if name in _FLAGS_AT else getattr(self._original, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _limited, (self._original,)

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(self._compiled, method)(
                *args, **kwargs, concurrent=True, timeout=TIMEOUT
            )
        except TimeoutError:
            raise too_slow(f"The pattern {self._original.pattern!r:.100}") from None
        except regex.error as error:  # in a replacement
            raise re.error(str(error)) from None


def limit_regular_expressions() -> None:
    """Replace the functions of `re`, for the rest of this process's life."""
    for name in _FLAGS_AT:
        setattr(re, name, _guarded(name, getattr(re, name)))


@lru_cache(maxsize=512)
def _limited(pattern: re.Pattern[Any]) -> Any:
    return LimitedPattern(pattern)


def _guarded(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    at = _FLAGS_AT[name]

    @wraps(original)
    def guarded(pattern: Any, *args: Any, **kwargs: Any) -> Any:
        if type(pattern) is not LimitedPattern:
            if not _may_have_users_pattern(sys._getframe(1)):
                return original(pattern, *args, **kwargs)
            flags = args[at] if len(args) > at else kwargs.get("flags", 0)
            pattern = _limited(_compile(pattern, flags))
        kwargs.pop("flags", None)
        return pattern if name == "compile" else getattr(pattern, name)(*args[:at], **kwargs)

    return guarded


def _may_have_users_pattern(caller: FrameType) -> bool:
    if threading.current_thread() is threading.main_thread():
        return False
    names = caller.f_globals
    if "__opts__" in names or "__salt__" in names or "__spec__" not in names:
        return True  # a user's module, or a template in Python
    is_constant = caller.f_code.co_name == "<module>"
    return not is_constant and names["__name__"].startswith(_TAKE_USERS_PATTERNS)

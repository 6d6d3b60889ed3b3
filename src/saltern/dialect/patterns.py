"""Users' regular expressions and globs, with a time limit on each match.

The main thread uses `re` under a CpuLimit. Other threads get no signals, so they use the `regex`
package, which has a timeout and lets the main thread run meanwhile. It is not used throughout
because it takes 10 ms to import, and compiling with it has no limit.
"""

import re
import threading
from collections.abc import Iterable
from fnmatch import translate
from functools import cached_property, lru_cache
from typing import Any

from saltern.dialect.cpu_limit import STEP_SECONDS, CpuLimit, too_slow


class Pattern:
    """Raises `re.error` if `text` is malformed. Any method may raise TimeLimitError."""

    def __init__(self, text: str, flags: int = 0, is_glob: bool = False) -> None:
        self._subject, self._flags = f"The pattern '{text:.100}'", flags
        try:
            if _is_main_thread():
                with CpuLimit(self._subject):
                    self._compiled = _compile(text, flags, is_glob)
            else:
                self._compiled = _compile(text, flags, is_glob)
        except (OverflowError, RecursionError) as error:
            raise re.error(str(error), text) from None

    def match(self, text: str) -> bool:
        return self._test("match", text)

    def fullmatch(self, text: str) -> bool:
        return self._test("fullmatch", text)

    def search(self, text: str) -> bool:
        return self._test("search", text)

    def match_any(self, texts: Iterable[str]) -> bool:
        """Under a CpuLimit, this is several times quicker than a call for each text."""
        is_limited = CpuLimit.running and _is_main_thread()
        return any(map(self._compiled.match if is_limited else self.match, texts))

    def _test(self, method: str, text: str) -> bool:
        if not _is_main_thread():
            try:
                found = getattr(self._for_threads, method)(text, timeout=4 * STEP_SECONDS)
            except TimeoutError:  # it counts every thread's time, hence the longer limit
                raise too_slow(self._subject) from None
            return found is not None
        if CpuLimit.running:
            return getattr(self._compiled, method)(text) is not None
        with CpuLimit(self._subject):
            return getattr(self._compiled, method)(text) is not None

    @cached_property
    def _for_threads(self) -> Any:
        import regex

        return regex.compile(self._compiled.pattern, self._flags)


@lru_cache(maxsize=512)
def cached_pattern(text: str, is_glob: bool = False) -> Pattern:
    """For a pattern from the config that is used again and again."""
    return Pattern(text, is_glob=is_glob)


def id_matches(name: str, pattern: str) -> bool:
    """Salt's match for ids, users and environments: as a glob, or else as a regular expression."""
    if re.fullmatch(r"[\w-]*", pattern):  # the usual line of a long list, and quick to compare
        return name == pattern
    try:
        return cached_pattern(pattern, True).match(name) or cached_pattern(pattern).fullmatch(name)
    except re.error:
        return False


def _compile(text: str, flags: int, is_glob: bool) -> re.Pattern[str]:
    return re.compile(rf"\A{translate(text)}" if is_glob else text, flags)


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident

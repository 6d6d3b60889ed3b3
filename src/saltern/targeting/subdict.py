"""Salt's rule for matching `key:subkey:pattern` against grains or pillar.

Values may hold the delimiter too, so every way to split the text into a key path and a pattern
is tried. Patterns are compiled once, then matched against any number of minions.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from saltern.dialect.arguments import parse_value
from saltern.dialect.keypath import traverse
from saltern.errors import TargetError

Style = Literal["glob", "regex", "exact"]

MAX_PARTS = 32
MAX_WILDCARD_KEYS = 4  # each one multiplies the search by the size of the data

_MISSING = object()


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def compile_query(text: str, delimiter: str, style: Style) -> "Query":
    """Check and compile what a user wrote."""
    if not delimiter or delimiter not in text:
        raise TargetError(f"'{text:.100}' is not of the form key{delimiter}value")
    if max(text.count(delimiter), text.count(":")) >= MAX_PARTS:
        raise TargetError(f"'{text:.100}' has more than {MAX_PARTS} parts")
    if text.split(":")[:-1].count("*") > MAX_WILDCARD_KEYS:
        raise TargetError(f"'{text:.100}' has more than {MAX_WILDCARD_KEYS} keys that are '*'")
    query = Query(text, delimiter, style)
    if all(pattern.fault for _, pattern in query.splits):
        fault = query.splits[-1][1].fault
        raise TargetError(f"'{text:.100}' holds a bad regular expression: {fault}")
    return query


class Query:
    def __init__(self, text: str, delimiter: str, style: Style) -> None:
        self._delimiter = delimiter
        parts = text.split(delimiter)
        # What the first key may be, as `traverse` reads it: "80" also finds the key 80.
        readings = (parts[0], parse_value(parts[0]))
        self._roots = {each for each in readings if isinstance(each, Hashable)}
        self.splits: list[tuple[str, _Pattern]] = []
        for at in range(len(parts) - 1, 0, -1):
            key = delimiter.join(parts[:at])
            rest = text if key == "*" else delimiter.join(parts[at:])
            self.splits.append((key, _Pattern(rest, style)))

    @property
    def only_key(self) -> str | None:
        """The one top-level key that the answer depends on, if there is such a key."""
        key = next(iter(self._roots))
        return key if len(self._roots) == 1 and isinstance(key, str) and key != "*" else None

    def matches(self, data: Mapping[Any, Any]) -> bool:
        if "*" not in self._roots and not any(map(data.__contains__, self._roots)):
            return False  # the usual answer, and the slowest to reach split by split
        for key, pattern in self.splits:
            found = data if key == "*" else traverse(data, key, _MISSING, self._delimiter)
            if found is not _MISSING and pattern.matches(found):
                return True
        return False


class _Pattern:
    """The right-hand side of one split."""

    def __init__(self, text: str, style: Style) -> None:
        self._text, self._style = text, style
        self.fault = ""
        try:
            self._test = _text_test(text, style)
        except re.error as error:
            # Splitting at the colon of `(?:a|b)` spoils this split only.
            self.fault, self._test = str(error), lambda _: False

    def matches(self, found: Any) -> bool:
        if isinstance(found, str):
            return self._test([found.lower()])
        if isinstance(found, Mapping):
            return bool(found) and self._is_in(found)
        if isinstance(found, list | tuple):
            return any(
                (isinstance(member, dict) and self._is_in(member)) or self._fits(member)
                for member in found
            )
        return self._fits(found)

    def _fits(self, value: Any) -> bool:
        return self._test([str(value).lower()])

    def _is_in(self, mapping: Mapping[Any, Any]) -> bool:
        """Whether this names a key of `mapping`, or a path and a value inside it."""
        if not self._text.startswith("*:"):
            return self._is_directly_in(mapping)
        rest = self._after_wildcard
        return rest._is_directly_in(mapping) or any(map(rest._is_below, mapping.values()))

    def _is_directly_in(self, mapping: Mapping[Any, Any]) -> bool:
        if self._text == "*" or self._text in mapping:
            return True
        return self._as_query.matches(mapping) or self._test(_lower_keys(mapping))

    def _is_below(self, value: Any) -> bool:
        if isinstance(value, Mapping):
            return self._is_in(value)
        return any(map(self._fits, value)) if isinstance(value, list) else self._fits(value)

    @cached_property
    def _after_wildcard(self) -> "_Pattern":
        return _Pattern(self._text[2:], self._style)

    @cached_property
    def _as_query(self) -> Query:
        return Query(self._text, ":", self._style)


def _lower_keys(mapping: Mapping[Any, Any]) -> Iterator[str]:
    return map(str.lower, map(str, mapping))  # no Python code runs for each key


def _text_test(pattern: str, style: Style) -> Callable[[Iterable[str]], bool]:
    """A test of whether any of some texts, in lower case, fits."""
    wanted = pattern.lower()
    if style != "regex" and not (style == "glob" and has_wildcard(pattern)):
        return lambda texts: wanted in texts
    from saltern.dialect.patterns import Pattern

    if style == "regex":
        return Pattern(pattern, re.IGNORECASE).match_any
    return Pattern(wanted, is_glob=True).match_any

"""Salt's `include_pat` and `exclude_pat`."""

import re
from fnmatch import fnmatchcase
from typing import Any

from saltern.errors import ArgumentError


def matches_any(path: str, patterns: Any) -> bool:
    """Try one pattern or a list of them. Each is a glob, or after `E@` a regular expression."""
    for pattern in map(str, patterns if isinstance(patterns, list) else filter(None, [patterns])):
        try:
            if re.search(pattern[2:], path) if pattern[:2] == "E@" else fnmatchcase(path, pattern):
                return True
        except re.error as error:
            raise ArgumentError(f"The pattern '{pattern}' is malformed: {error}") from None
    return False

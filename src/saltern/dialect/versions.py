"""Ordering version strings that follow no particular scheme."""

import re


def version_key(text: object) -> tuple[tuple[int, int | str], ...]:
    """A key to sort by: numbers compare as numbers, and rank above words in the same place."""
    parts = re.findall(r"[0-9]+|[A-Za-z]+", str(text))
    return tuple((1, int(part)) if part.isdigit() else (0, part) for part in parts)

"""What the edits have in common: lines, patterns and diffs."""

import re
from typing import Any

from saltern.errors import ArgumentError

HIDDEN = "<show_changes=False>"


class QuotingError(ArgumentError):
    """An error whose detail quotes content, which `show_changes: False` must keep out of sight."""

    def __init__(self, summary: str, detail: str = "") -> None:
        super().__init__(summary + detail)
        self.summary = summary


def split_lines(text: str) -> list[str]:
    """Split after each "\\n". `str.splitlines` would also split at form feeds and the like."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def terminated(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def indentation(line: str) -> str:
    return line.removesuffix(line.lstrip(" \t"))


def compile_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    try:
        return re.compile(pattern, flags)
    except (re.error, ValueError, OverflowError) as error:
        raise QuotingError("Invalid regular expression", f" '{pattern}': {error}") from None


def parse_flags(flags: Any) -> int:
    """Read regex flags given as a number, a name, or a list of names."""
    if isinstance(flags, int):
        return flags
    combined = 0
    for name in flags if isinstance(flags, list | tuple) else [flags]:
        flag = re.RegexFlag.__members__.get(str(name).upper())
        if flag is None:
            raise ArgumentError(f"Invalid re flag given: {name}")
        combined |= flag
    return combined


def diff_lines(old: list[str], new: list[str], joint: str = "") -> str:
    from difflib import unified_diff

    return joint.join(map(readable, unified_diff(old, new)))


def readable(text: str) -> str:
    """Show text that holds bytes which are not UTF-8 as Latin-1."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape").decode("latin-1")
    return text

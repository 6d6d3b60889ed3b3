"""The edit of `file.replace`."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import compile_pattern, parse_flags, terminated
from saltern.registry import ArgumentGroup


class Substitution(ArgumentGroup, frozen=True, kw_only=True):
    count: int = 0
    flags: Any = 8  # MULTILINE
    append_if_not_found: bool = False
    prepend_if_not_found: bool = False
    not_found_content: str | None = None
    backslash_literal: bool = False
    encoding: str | None = None
    bufsize: Any = None  # tunes how Salt reads; it has no bearing on the result

    def regex_flags(self) -> int:
        """Salt matches bytes unless it is told the encoding, so `\\w` then means ASCII."""
        return parse_flags(self.flags) | (0 if self.encoding else re.ASCII)


def names_carriage_return(*texts: str) -> bool:
    """Whether these deal with line endings themselves, and so must see the real ones."""
    return any(mark in text for text in texts for mark in ("\r", "\\r", "\\x0d", "\\x0D", "\\015"))


def substitute(text: str, pattern: str, repl: str, how: Substitution) -> str:
    if how.append_if_not_found and how.prepend_if_not_found:
        raise ArgumentError("Only one of append and prepend_if_not_found is permitted")
    flags = how.regex_flags()
    template = repl.replace("\\", "\\\\") if how.backslash_literal else repl
    try:
        edited, found = compile_pattern(pattern, flags).subn(template, text, how.count)
    except (re.error, IndexError) as error:
        raise ArgumentError(f"Invalid 'repl' for the pattern '{pattern}': {error}") from None
    if found or not (how.append_if_not_found or how.prepend_if_not_found):
        return edited
    addition = repl if how.not_found_content is None else how.not_found_content
    if re.search(rf"^{re.escape(addition or repl)}\r?$", text, flags | re.MULTILINE):
        return text
    return f"{addition}\n{text}" if how.prepend_if_not_found else f"{terminated(text)}{addition}\n"

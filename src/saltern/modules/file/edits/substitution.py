"""The edit of `file.replace`."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import QuotingError, compile_pattern, parse_flags, terminated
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
    regex = compile_pattern(pattern, how.regex_flags())
    template = repl.replace("\\", "\\\\") if how.backslash_literal else repl
    try:
        edited, found = regex.subn(template, text, how.count)
    except (re.error, IndexError) as error:
        raise QuotingError("Invalid 'repl'", f" for the pattern '{pattern}': {error}") from None
    if found or not (how.append_if_not_found or how.prepend_if_not_found):
        return edited

    replacement = _expand(regex, template, groups="")
    from_repl = how.not_found_content in (None, repl)
    addition = replacement if from_repl else how.not_found_content or ""
    wanted = [each for each in (addition, replacement) if each]
    if any(_has_line(text, each, how) for each in wanted or ([] if repl else [""])):
        return text
    if how.prepend_if_not_found:
        edited = f"{addition}\n{text}"
    else:
        edited = f"{terminated(text)}{addition}\n"
    next_run, found = regex.subn(template, edited, how.count)
    uses_groups = from_repl and replacement != _expand(regex, template, groups="x")
    if uses_groups and not (found and next_run == edited):
        raise ArgumentError(
            "The pattern was not found, so the groups that 'repl' refers to have no text. "
            "Give the line to add as 'not_found_content'."
        )
    # Write at once what the next run would make of the new line, if that is its final form.
    return next_run if regex.sub(template, next_run, how.count) == next_run else edited


def _expand(regex: re.Pattern[str], template: str, groups: str) -> str:
    """Resolve a replacement's escapes as if each of the pattern's groups had matched `groups`."""
    names = {number: f"?P<{name}>" for name, number in regex.groupindex.items()}
    captures = "".join(f"(?=({names.get(n + 1, '')}.*))" for n in range(regex.groups))
    return re.sub(f"^{captures}.*", template, groups)


def _has_line(text: str, line: str, how: Substitution) -> bool:
    flags = how.regex_flags() | re.MULTILINE
    return re.search(rf"^{re.escape(line)}\r?$", text, flags) is not None

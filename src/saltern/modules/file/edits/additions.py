"""The edits of `file.append` and `file.prepend`."""

import re
from collections.abc import Iterable

from saltern.modules.file.edits.text import terminated


def missing_lines(text: str, chunks: Iterable[str], ignore_whitespace: bool = True) -> list[str]:
    """The lines of those chunks that the text lacks. A chunk counts only as a whole."""
    return [
        line
        for chunk in chunks
        if not (_holds_words(text, chunk) if ignore_whitespace else chunk in terminated(text))
        for line in chunk.splitlines()
    ]


def _holds_words(text: str, chunk: str) -> bool:
    if chunk.strip() and f"\n{terminated(chunk)}" in f"\n{text}":  # spares compiling a regex
        return True
    words = r"\s*".join(map(re.escape, chunk.split()))
    return re.search(rf"^[^\S\n]*{words}[^\S\n]*$", text, re.MULTILINE) is not None


def append_lines(text: str, lines: list[str]) -> str:
    return terminated(text) + _joined(lines) if lines else text


def prepend_lines(text: str, lines: list[str]) -> str:
    return _joined(lines) + text


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)

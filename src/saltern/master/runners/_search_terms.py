"""Reading a search as people type it: any letter case, phrases in quotes, and globs."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_QUOTES = "\"'\u2018\u2019\u201c\u201d"
_TERM = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}](?!\S)|(\S+)")
_WITHOUT_QUOTES = str.maketrans("", "", _QUOTES)
# Shown to the reader, yet not stored as text.
_ADDED_WORDS = "true false none null exit status ended ran states more failed and"


def terms_of(search: str) -> list[str]:
    return [term for phrase, word in _TERM.findall(search) if (term := _plain(phrase or word))]


def unmatched(terms: list[str], texts: Iterable[str]) -> list[str]:
    """The terms that occur in none of the texts, either as they stand or as globs."""
    for text in map(_plain, texts):
        terms = [term for term in terms if term not in text and not _fits_glob(text, term)]
    return terms


def fragments_of(search: str) -> list[bytes]:
    """The parts of a search that packed data must hold. Numbers and constants are not text."""
    literal = re.sub(r"\[.*\]", " ", search.lower())
    runs = re.findall(r"(?<![\\0-9a-z])[a-z][a-z0-9_-]*|[0-9]{20}", literal)
    return [run.encode() for run in runs if len(run) > 2 and run not in _ADDED_WORDS]


def _fits_glob(text: str, term: str) -> bool:
    return any(sign in term for sign in "*?[") and fnmatchcase(text, f"*{term}*")


def _plain(text: str) -> str:
    """Quotes are dropped on both sides, since a command is shown with other ones than it had."""
    return " ".join(text.lower().translate(_WITHOUT_QUOTES).split())

"""Faults in a state tree, and messages for them that show the line."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from saltern.errors import did_you_mean, excerpt
from saltern.registry.chunk import Chunk
from saltern.secrecy.quoting import quotable

# Suggestions and excerpts each cost a search, so only the first problems get them.
MAX_DETAILED = 50


class Problem(Struct, frozen=True):
    text: str
    sls: str | None = None
    saltenv: str | None = None
    # Words to search for, each at or below the line of the one before: an ID, then a keyword.
    search_words: tuple[str, ...] = ()
    # The (module, target) that was not found. Such a fault may follow from another one.
    missing: tuple[str, str] | None = None
    has_location: bool = False  # `text` names its own file and line


class Origin(Struct, frozen=True):
    """Where an SLS came from."""

    path: str
    included_from: list[str]  # nearest first
    includes: list[str] = []


class Problems(list[Problem]):
    def add(
        self,
        state: Mapping[str, Any],
        state_id: object,
        text: str,
        *words: object,
        missing: tuple[str, str] | None = None,
    ) -> None:
        """Record a fault of a state, given as a body of high data."""
        search_words = tuple(map(str, (state_id, *words)))
        sls, saltenv = state.get("__sls__"), state.get("__env__")
        self.append(Problem(f"State '{state_id}' {text}", sls, saltenv, search_words, missing))

    def add_for(
        self, chunk: Chunk, text: str, *words: object, missing: tuple[str, str] | None = None
    ) -> None:
        """Record a fault of a compiled state."""
        place = {"__sls__": chunk.sls, "__env__": chunk.saltenv}
        self.add(place, chunk.id, text, *words, missing=missing)

    def suggest(self, name: str, known: Iterable[str]) -> str:
        return did_you_mean(name, known) if len(self) < MAX_DETAILED else ""


def describe(
    problem: Problem,
    origin: Origin | None,
    source: str = "",
    rendered: str = "",
    used_secret: bool = False,
) -> str:
    """Describe a problem with its file, line, excerpt and chain of includes, where known.

    A line of the source is preferred. One that a template generated is shown as rendered, unless
    the template used a secret.
    """
    if origin is None:
        return problem.text
    lines = [f"{origin.path}: {problem.text}"]
    if problem.has_location:
        lines = [problem.text]
    elif line := find_line(source, problem.search_words):
        lines = [f"{origin.path}, line {line}: {problem.text}", excerpt(source, line)]
    elif line := find_line(rendered, problem.search_words):
        place = f"{origin.path}, line {line} after rendering"
        shown = quotable(rendered, source) if used_secret else rendered
        lines = [f"{place}: {problem.text}", excerpt(shown, line)]
    chain = "".join(f", included by '{sls}'" for sls in origin.included_from[:20])
    return "\n".join([*lines, f"In SLS '{problem.saltenv}:{problem.sls}'{chain}"])


def find_line(text: str, search_words: tuple[str, ...]) -> int | None:
    """Find the first word as a key, and then the others within that key's block."""
    if not search_words:
        return None
    lines = text.split("\n")
    keys = (number for number, line in enumerate(lines) if _declares(line, search_words[0]))
    start = min(keys, key=lambda number: _indent(lines[number]), default=None)
    if start is None:
        return None
    below = range(start + 1, len(lines))
    depth = _indent(lines[start])
    end = next((number for number in below if _ends_block(lines[number], depth)), len(lines))
    found = start
    for word in search_words[1:]:
        candidates = range(max(found, start + 1), end)
        mentions = [number for number in candidates if word in lines[number]]
        as_key = (number for number in mentions if _declares(lines[number].lstrip(" -"), word))
        found = next(as_key, mentions[0] if mentions else found)
    return found + 1


def _declares(line: str, key: str) -> bool:
    return key in line and line.lstrip().startswith((f"{key}:", f"'{key}':", f'"{key}":'))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _ends_block(line: str, depth: int) -> bool:
    content = line.strip()
    return bool(content) and _indent(line) <= depth and not content.startswith(("#", "{", "-"))

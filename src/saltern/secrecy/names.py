"""Which values are secret because of the key that they stand under."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from saltern.config import Config
from saltern.secrecy import MASK

# `private_key: /etc/ssl/app.key` says where a secret is.
_FOLDERS = ("etc", "home", "opt", "root", "run", "srv", "tmp", "usr", "var")
_LOCATIONS = ("salt://", "sdb://", *(f"/{folder}/" for folder in _FOLDERS))
_LONGEST_KEY = 256
_SHORTEST_SUFFIX = 5  # `dbpassword` is a password, but `bypass` is no pass


class SecretNames:
    """The settings `secret_keys` and `secret_keys_except`."""

    def __init__(self, words: Sequence[str], exceptions: Sequence[str]) -> None:
        stems = [_words(word).strip("_") for word in words]
        self._stems = [stem if len(stem) >= _SHORTEST_SUFFIX else f"_{stem}" for stem in stems]
        self._exceptions = tuple(map(_words, exceptions))
        self._judge_once = lru_cache(maxsize=8192)(self._judge)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and len(key) <= _LONGEST_KEY and self._judge_once(key)

    def values_in(self, data: Any) -> set[str]:
        """Every value, at any depth, that has a secret key somewhere above it."""
        found: set[str] = set()
        for key, item in _entries(data):
            if key in self:
                found.update(secret_values_of(item))
        return found

    def _judge(self, key: str) -> bool:
        words = _words(key)
        if words.endswith(self._exceptions):
            return False
        return any(
            stem in words and (f"{stem}_" in words or f"{stem}s_" in words) for stem in self._stems
        )


def secret_names(config: Config) -> SecretNames:
    return _names(tuple(config.secret_keys), tuple(config.secret_keys_except))


_names = lru_cache(maxsize=8)(SecretNames)


def values_of(data: Any) -> Iterator[str]:
    """The text of each value in `data`. A switch or an empty value is never a secret."""
    for item in (data, *(item for _, item in _entries(data))):
        if (text := text_of(item)) and text != MASK:
            yield text


def secret_values_of(data: Any) -> Iterator[str]:
    """The secrets in `data`, which stands under a secret key."""
    return (text for text in values_of(data) if not _is_location(text))


def text_of(value: Any) -> str:
    """A text, bytes or a number as text; "" for anything else."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return str(value) if is_plain else ""


def _entries(data: Any) -> Iterator[tuple[Any, Any]]:
    """Each key and item at any depth. YAML's aliases can repeat a container, or make a cycle."""
    pending, seen = [data], set[int]()
    while pending:
        container = pending.pop()
        if isinstance(container, dict | list | tuple | set) and id(container) not in seen:
            seen.add(id(container))
            yield from container.items() if isinstance(container, dict) else enumerate(container)
            pending += container.values() if isinstance(container, dict) else container


def _words(key: str) -> str:
    """`dbPassword2` and `DB-PASSWORD` both give `_db_password_`."""
    return f"_{'_'.join(re.findall('[A-Z]?[a-z]+|[A-Z]+(?![a-z])', key)).lower()}_"


def _is_location(text: str) -> bool:
    return text.startswith(_LOCATIONS) and len(text.split()) == 1

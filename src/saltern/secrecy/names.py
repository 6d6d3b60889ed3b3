"""Which values are secret because of the key that they stand under."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from saltern.config import Config
from saltern.secrecy import MASK

# `private_key: /etc/ssl/app.key` says where a secret is.
_FOLDERS = ("etc", "home", "opt", "root", "run", "srv", "tmp", "usr", "var")
_LOCATIONS = ("salt://", "sdb://", *(f"/{folder}/" for folder in _FOLDERS))
# `server_tokens: 'off'` is quoted only so that YAML leaves it as it is.
_SWITCHES = frozenset(["yes", "no", "on", "off", "true", "false"])
_CONTAINERS = (dict, list, tuple, set)
_LONGEST_KEY = 256
_SHORTEST_SUFFIX = 5  # `dbpassword` is a password, but `bypass` is no pass


class SecretNames:
    """The settings `secret_keys` and `secret_keys_except`."""

    def __init__(self, words: Sequence[str], exceptions: Sequence[str]) -> None:
        self._words, self._exceptions = words, exceptions
        self._judge_once = lru_cache(maxsize=8192)(self._judge)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and len(key) <= _LONGEST_KEY and self._judge_once(key)

    def values_in(self, data: Any) -> set[str]:
        """Every value, at any depth, that has a secret key somewhere above it."""
        mappings = [each for each in _containers(data) if isinstance(each, dict)]
        keys = set(filter(self.__contains__, set().union(*mappings)))
        items = [mapping[key] for mapping in mappings if keys for key in keys & mapping.keys()]
        return set(secret_values_of(items))

    @cached_property
    def _endings(self) -> list[str]:
        stems = [_words(word).strip("_") for word in self._words]
        stems = [stem if len(stem) >= _SHORTEST_SUFFIX else f"_{stem}" for stem in stems]
        return [f"{stem}{plural}_" for stem in stems for plural in ("", "s")]

    def _judge(self, key: str) -> bool:
        words = _words(key)
        has_word = any(map(words.__contains__, self._endings))
        return has_word and not words.endswith(self._excepted_endings)

    @cached_property
    def _excepted_endings(self) -> tuple[str, ...]:
        return tuple(map(_words, self._exceptions))


def secret_names(config: Config) -> SecretNames:
    return _names(tuple(config.secret_keys), tuple(config.secret_keys_except))


_names = lru_cache(maxsize=8)(SecretNames)


def values_of(data: Any) -> Iterator[str]:
    """The text of each value in `data`. A switch or an empty value is never a secret."""
    for container in _containers([data]):
        for item in container.values() if isinstance(container, dict) else container:
            if (text := text_of(item)) and text != MASK:
                yield text


def secret_values_of(data: Any) -> Iterator[str]:
    """The secrets in `data`, which stands under a secret key."""
    texts = values_of(data)
    return (text for text in texts if not (_is_location(text) or text.lower() in _SWITCHES))


def text_of(value: Any) -> str:
    """A text, bytes or a number as text; "" for anything else."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return str(value) if is_plain else ""


def _containers(data: Any) -> list[Any]:
    """Each once, though YAML's aliases can repeat a container or make a cycle."""
    found: list[Any] = [[data]]
    seen = set[int]()
    for container in found:
        for item in container.values() if isinstance(container, dict) else container:
            if isinstance(item, _CONTAINERS) and id(item) not in seen:
                seen.add(id(item))
                found.append(item)
    return found[1:]


def _words(key: str) -> str:
    """`dbPassword2` and `DB-PASSWORD` both give `_db_password_`."""
    return f"_{'_'.join(re.findall('[A-Z]?[a-z]+|[A-Z]+(?![a-z])', key)).lower()}_"


def _is_location(text: str) -> bool:
    return text.startswith(_LOCATIONS) and len(text.split()) == 1

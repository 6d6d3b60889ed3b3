"""How the words of a command line become a function's arguments."""

from collections.abc import Collection, Iterable
from typing import Any

from saltern.dialect.scalars import read_plain
from saltern.dialect.shortcuts import is_plain
from saltern.dialect.yaml import load_yaml
from saltern.errors import YamlError


def parse_arguments(
    words: Iterable[Any], no_parse: Collection[str] = ()
) -> tuple[list[Any], dict[str, Any]]:
    """Split words into positional and keyword arguments, each read as Salt reads it.

    The keywords in `no_parse` keep their text. A mapping marked `__kwarg__` holds keywords.
    """
    args = []
    kwargs: dict[str, Any] = {}
    for word in words:
        if isinstance(word, dict) and word.get("__kwarg__") is True:
            kwargs |= {key: value for key, value in word.items() if key != "__kwarg__"}
        elif isinstance(word, str) and (pair := split_keyword(word)):
            key, text = pair
            kwargs[key] = text if key in no_parse else parse_value(text)
        else:
            args.append(parse_value(word))
    return args, kwargs


def split_keyword(word: str) -> tuple[str, str] | None:
    """Split `key=value`. A comparison, or a script of several lines, is not one."""
    key, equals, value = word.partition("=")
    value = value.removesuffix("\n")
    if not equals or not key or value.startswith("=") or "\n" in value:
        return None
    if key[0].isdecimal() or key[0] in ".-":
        return None
    return (key, value) if all(char.isalnum() or char in "_.-" for char in key) else None


def parse_value(word: Any) -> Any:
    """Read a word as YAML, unless that would lose what was typed."""
    if not isinstance(word, str) or _is_literal(word):
        return word
    if word == "None":
        return None
    if is_plain(word):
        return read_plain(word)
    try:
        value = load_yaml(word)
    except YamlError:
        return word
    if "#" in word:  # YAML would drop a comment, which a shell command may need
        return word if value is None or isinstance(value, str) else value
    if isinstance(value, dict | list):
        return value if word[0] == ("{" if isinstance(value, dict) else "[") else word
    return value if value is None or isinstance(value, str | int | float) else word


def _is_literal(word: str) -> bool:
    core = word.strip()
    return (
        core in ("", "---", "...")
        or word in ("|", "!")
        or ("_" in core and not core.strip("0123456789_"))  # a job id, not a number
        or any(char in word for char in "\t\r\n")
    )

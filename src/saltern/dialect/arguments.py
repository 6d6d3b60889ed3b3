"""How the words of a command line become a function's arguments."""

from collections.abc import Iterable
from typing import Any

from saltern.dialect.yaml import load_yaml


def parse_arguments(words: Iterable[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Split words into positional and keyword arguments, each read as Salt reads it."""
    args, kwargs = [], {}
    for word in words:
        key, equals, value = word.partition("=")
        if equals and key.isidentifier():
            kwargs[key] = load_yaml(value)
        else:
            args.append(load_yaml(word))
    return args, kwargs

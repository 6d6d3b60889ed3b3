"""Types for parameters, which are parsed once, when a function's arguments are bound.

A function that is called straight from Python gets no parsing, and takes the parsed form. In
particular a `Mode` is a number there, but octal digits in a `Call`: pass `show_mode(mode)`.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from saltern.dialect.values import as_list, as_names, as_seconds
from saltern.errors import ArgumentError


class Parsed:
    """Marks a type with its parser. A ValueError from that says what was expected."""

    def __init__(self, parse: Callable[[Any], Any]) -> None:
        self.parse = parse


def absolute(name: Any) -> str:
    """Expand `~`, and refuse a path that would depend on the working folder."""
    path = os.path.expanduser(name) if isinstance(name, str) else ""
    if not path.startswith("/"):
        raise ArgumentError(f"Specified file {name} is not an absolute path")
    if "\0" in path:
        raise ArgumentError(f"Specified file {name!r} has a null character in its name")
    return path


def removable(name: Any) -> str:
    """As `absolute`, for a path to remove. With a final slash, a link would mean its target."""
    path = absolute(name).rstrip("/")
    if os.path.basename(path) in ("", ".", ".."):
        raise ArgumentError(f'Refusing to remove "{name}": the path must end in a name')
    return path


def parse_mode(mode: Any) -> int | None:
    """Read a mode as it is written: the digits of `644` are octal, although YAML's are not."""
    if mode is None or mode == "" or mode is False:
        return None
    digits = str(mode).strip("\"'").removeprefix("0o")
    if not digits or digits.strip("01234567") or int(digits, 8) > 0o7777:
        raise ArgumentError(f"Invalid mode {mode!r}: give up to four octal digits, as in '0644'")
    return int(digits, 8)


def show_mode(mode: int) -> str:
    return f"{mode & 0o7777:04o}"


def _texts(value: Any) -> list[str]:
    return [str(item) for item in as_list(value)]


def _account(value: Any) -> str | int | None:
    if value is None or value == "" or value is False:
        return None
    if value == -1:  # as for chown
        return None
    if isinstance(value, str) or (type(value) is int and 0 <= value < 2**32 - 1):
        return value
    raise ValueError("a name or a number")


def _table(value: Any) -> dict[Any, Any]:
    if value and not isinstance(value, dict):
        raise ValueError("a mapping")
    return value or {}


AbsolutePath = Annotated[str, Parsed(absolute)]
RemovablePath = Annotated[str, Parsed(removable)]
Mode = Annotated[int | None, Parsed(parse_mode)]  # 0 is a mode: test it with `is None`
Account = Annotated[str | int | None, Parsed(_account)]  # a user or a group
Duration = Annotated[float, Parsed(as_seconds)]
Table = Annotated[Mapping[Any, Any], Parsed(_table)]

# Each of these takes a list or a single item.
Names = Annotated[Sequence[str], Parsed(as_names)]  # text is split at commas
Texts = Annotated[Sequence[str], Parsed(_texts)]  # text stays whole
Items = Annotated[Sequence[Any], Parsed(as_list)]

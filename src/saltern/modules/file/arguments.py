"""Reading the paths, modes and sizes that the file functions and states are given."""

import os
from typing import Any

from saltern.errors import ArgumentError


def absolute(name: str) -> str:
    """Expand `~`, and refuse a path that would depend on the working folder."""
    path = os.path.expanduser(name)
    if not path.startswith("/"):
        raise ArgumentError(f"Specified file {name} is not an absolute path")
    if "\0" in path:
        raise ArgumentError(f"Specified file {name!r} has a null character in its name")
    return path


def removable(name: str) -> str:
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


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]

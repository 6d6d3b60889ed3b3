"""Reading the package manager's files and settings."""

import os
import re
from collections.abc import Mapping
from typing import Any

from saltern.errors import ArgumentError


def read_config(path: str) -> str:
    """The text of a file; "" if there is none."""
    try:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def files_in(folder: str, *suffixes: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    paths = (os.path.join(folder, name) for name in sorted(names) if name.endswith(suffixes))
    return list(filter(os.path.isfile, paths))


def files_below(folder: str, pattern: str) -> list[str]:
    from pathlib import Path

    return sorted(str(path) for path in Path(folder).rglob(pattern) if not path.is_symlink())


def is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def repository_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.:-]*", name):
        raise ArgumentError(f"{name!r} cannot be the ID of a repository")
    return name


def asks_enabled(settings: Mapping[str, Any]) -> bool | None:
    """What `enabled` or `disabled` says; None if neither is given."""
    enabled, disabled = settings.get("enabled"), settings.get("disabled")
    if enabled is not None and disabled is not None:
        raise ArgumentError("Only one of enabled/disabled is allowed")
    if enabled is not None:
        return is_true(enabled)
    return None if disabled is None else not is_true(disabled)

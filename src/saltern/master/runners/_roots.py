"""What the wheel functions `file_roots.*` and `pillar_roots.*` share."""

import contextlib
import os
from pathlib import Path
from typing import Any

from saltern.config.settings import Roots
from saltern.errors import ArgumentError
from saltern.host.files import make_folders, replace_file
from saltern.host.folders import is_within


def find(roots: Roots, path: str, saltenv: str) -> list[dict[str, str]]:
    return [
        {str(file): "bin" if _text(file) is None else "txt"} for file in _at(roots, path, saltenv)
    ]


def read(roots: Roots, path: str, saltenv: str) -> list[dict[str, str]]:
    texts = {str(file): _text(file) for file in _at(roots, path, saltenv)}
    return [{file: text} for file, text in texts.items() if text is not None]


def list_env(roots: Roots, saltenv: str) -> dict[str, Any]:
    return {root: _listing(root) for root in roots.get(saltenv, ()) if os.path.isdir(root)}


def list_roots(roots: Roots) -> dict[str, Any]:
    return {saltenv: [list_env(roots, saltenv)] for saltenv in roots}


def write(roots: Roots, data: str, path: str, saltenv: str, index: int) -> str:
    if not 0 <= index < len(roots.get(saltenv, ())):
        raise ArgumentError(f"The environment '{saltenv}' has no root with the index {index}")
    root = roots[saltenv][index]
    if os.path.isabs(path) or not is_within(file := os.path.join(root, path), root):
        raise ArgumentError(f"'{path}' is not a relative path inside {root}")
    real = os.path.realpath(file)
    if os.path.isdir(real):
        raise ArgumentError(f"{file} is a folder")
    make_folders(os.path.dirname(real))
    replace_file(real, data.encode())
    return f"Wrote data to file {file}"


def _at(roots: Roots, path: str, saltenv: str) -> list[Path]:
    files = {root: Path(root, path) for root in roots.get(saltenv, ())}
    return [file for root, file in files.items() if is_within(str(file), root) and file.is_file()]


def _text(file: Path) -> str | None:
    with contextlib.suppress(UnicodeDecodeError):
        text = file.read_bytes().decode()
        return None if "\0" in text else text
    return None


def _listing(folder: str) -> dict[str, Any]:
    def described(entry: os.DirEntry[str]) -> Any:
        if not entry.is_dir():
            return "f"
        return {} if entry.is_symlink() else _listing(entry.path)

    return {entry.name: described(entry) for entry in os.scandir(folder)}

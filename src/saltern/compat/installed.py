"""Finding the Salt extensions that are installed beside Saltern.

Every start looks for them, so this reads packages' `entry_points.txt` itself: importing
`importlib.metadata` would take longer than all the rest of a `test.ping`.
"""

import os
import sys
import time
from collections.abc import Iterator
from functools import lru_cache

_GROUP = "[salt.loader]"
_SETTLING_SECONDS = 10

Folders = dict[str, list[str]]  # by kind: "modules", "states" and so on
Stamps = tuple[tuple[str, float], ...]  # each folder of `sys.path`, and when it last changed


def extension_folders() -> Folders:
    """Where the extensions keep their modules. A daemon sees those installed since it started."""
    stamps = tuple(_stamps())
    return _cached_folders(stamps) if _have_settled(stamps) else _locate(_scan.__wrapped__(stamps))


def extension_names() -> list[str]:
    """What their settings begin with: "docker" for saltext.dockermod. It imports no extension."""
    points = _scan.__wrapped__(tuple(_stamps()))
    return [name.rpartition(".")[2].removesuffix("mod") for name, _ in points]


def scan_ahead() -> None:
    """Search now, so that processes forked from this one need not. It imports no extension."""
    if _have_settled(stamps := tuple(_stamps())):
        _scan(stamps)


def _have_settled(stamps: Stamps) -> bool:
    """Soon after a change, an installer may be halfway through a package."""
    return not any(0 <= time.time() - changed < _SETTLING_SECONDS for _, changed in stamps)


def _stamps() -> Iterator[tuple[str, float]]:
    for folder in dict.fromkeys(filter(None, sys.path)):
        try:
            yield folder, os.stat(folder).st_mtime
        except OSError:
            continue


@lru_cache(maxsize=1)
def _cached_folders(stamps: Stamps) -> Folders:
    return _locate(_scan(stamps))


@lru_cache(maxsize=1)
def _scan(stamps: Stamps) -> list[tuple[str, str]]:
    return [point for folder, _ in stamps for point in _entry_points(folder)]


def _locate(points: list[tuple[str, str]]) -> Folders:
    if not points:
        return {}
    from saltern.compat.entry_points import folders_of

    return folders_of(dict.fromkeys(points))


def _entry_points(folder: str) -> Iterator[tuple[str, str]]:
    try:
        packages = [e for e in os.listdir(folder) if e.endswith((".dist-info", ".egg-info"))]
    except OSError:
        return
    for package in sorted(packages):
        path = f"{folder}/{package}/entry_points.txt"
        if os.access(path, os.R_OK):  # few have one, and asking is cheaper than failing
            yield from _declared(path)


def _declared(path: str) -> Iterator[tuple[str, str]]:
    """The name and the target of each entry point in Salt's group."""
    try:
        with open(path, "rb", buffering=0) as file:
            text = file.read().decode(errors="replace")
    except OSError:
        return
    for line in map(str.strip, text.partition(_GROUP)[2].splitlines()):
        if line.startswith("["):
            return
        name, equals, target = line.partition("=")
        if equals and not line.startswith(("#", ";")):
            yield name.strip(), target.partition("[")[0].strip()  # without its extras

"""How to put a part of the network's configuration back, as data that another process can use."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct

from saltern.errors import CommandError, describe_os_error
from saltern.host.files import look_at, remove_path, replace_file
from saltern.host.tools import run_tool

_COMMAND_TIMEOUT = 300


class Command(Struct, frozen=True):
    argv: list[str]
    stdin: bytes = b""
    may_fail: bool = False  # there may be nothing for it to do


class SavedFile(Struct, frozen=True):
    content: bytes
    mode: int
    uid: int
    gid: int


class Undo(Struct, frozen=True, kw_only=True):
    """The fields are in the order of their use. Each stage is done for all before the next."""

    prepare: list[Command] = []
    files: dict[str, SavedFile | None] = {}  # None: there was no such file
    folders: list[str] = []  # whose other files are removed
    load: list[Command] = []
    finish: list[Command] = []


def save_files(paths: Iterable[str]) -> dict[str, SavedFile | None]:
    return {path: _save(path) for path in map(os.path.realpath, paths)}


def files_below(folder: str) -> list[str]:
    return [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]


def carry_out(undos: Sequence[Undo]) -> list[str]:
    """Take back changes, given the oldest first. Go on after an error, and return the errors."""
    errors: list[str] = []
    _run_all((command for undo in reversed(undos) for command in undo.prepare), errors)
    for undo in reversed(undos):  # where two have saved one file, the older content wins
        found = (path for folder in undo.folders for path in files_below(folder))
        added = dict.fromkeys(path for path in found if os.path.realpath(path) not in undo.files)
        for path, saved in (added | undo.files).items():
            with _noting(errors):
                _restore(path, saved)
    _run_all((command for undo in undos for command in undo.load), errors)
    _run_all((command for undo in undos for command in undo.finish), errors)
    return errors


def _save(path: str) -> SavedFile | None:
    if not (status := look_at(path)):
        return None
    with open(path, "rb") as file:
        return SavedFile(file.read(), stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)


def _restore(path: str, saved: SavedFile | None) -> None:
    if saved is None:
        remove_path(path)
    elif saved != _save(path):
        replace_file(path, saved.content, mode=saved.mode, uid=saved.uid, gid=saved.gid)


def _run_all(commands: Iterable[Command], errors: list[str]) -> None:
    for command in commands:
        with _noting([] if command.may_fail else errors):
            run_tool(*command.argv, stdin=command.stdin, timeout=_COMMAND_TIMEOUT, check=True)


@contextmanager
def _noting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        errors.append(str(error))
    except OSError as error:
        errors.append(describe_os_error(error))

"""Filters that look at the host where the template is rendered."""

import codecs
import os
import pwd

from saltern.host import process

_TEXT_CONTROLS = "\n\r\t\b\f\x1b"


def which(exe: str | None = None) -> str | None:
    return process.which(exe) if exe else None


def get_uid(user: str | None = None) -> int | None:
    try:
        return os.geteuid() if user is None else pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


def is_empty(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) == 0


def is_text_file(path: str, blocksize: int = 512) -> bool:
    start = _read_start(path, blocksize)
    return start is not None and not _is_binary(start)


def is_bin_file(path: str) -> bool:
    return _is_binary(_read_start(path, 2048) or b"")


def _read_start(path: str, size: int) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return None


def _is_binary(start: bytes) -> bool:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(start)  # it may end mid-character
    except UnicodeDecodeError:
        return True
    controls = sum(char < " " and char not in _TEXT_CONTROLS for char in text)
    return "\0" in text or controls > 0.3 * len(text)


def list_files(directory: str) -> list[str]:
    found = [directory]
    for parent, folders, files in os.walk(directory):
        found += (os.path.join(parent, name) for name in folders + files)
    return sorted(found)

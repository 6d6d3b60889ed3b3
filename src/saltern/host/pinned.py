"""Acting on exactly what was found at a path.

Whoever owns a folder on the way can swap in a link at any moment. So each function here opens
first, checks what it has opened, and then works through the descriptor.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from saltern.errors import ConflictError
from saltern.host.files import CHUNK_SIZE
from saltern.host.found import Found, describe
from saltern.host.kernel import PATH_ONLY


def open_found(found: Found, flags: int = os.O_RDONLY) -> int:
    fd = os.open(found.path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        _require_same(found, os.fstat(fd))
    except ConflictError:
        os.close(fd)
        raise
    return fd


def read_found(found: Found) -> Iterator[bytes]:
    with open(open_found(found), "rb", buffering=0) as file:
        while chunk := file.read(CHUNK_SIZE):
            yield chunk


def list_found(folder: Found | str) -> list[Found]:
    """A folder's entries, by name. A folder that is given as a path may be a link."""
    if isinstance(folder, str):
        path, fd = folder, os.open(folder, os.O_DIRECTORY)
    else:
        path, fd = folder.path, open_found(folder, os.O_DIRECTORY)
    entries = []
    with _using(fd, path):
        for name in sorted(os.listdir(fd)):
            with suppress(FileNotFoundError):
                entries.append(describe(os.path.join(path, name), os.lstat(name, dir_fd=fd)))
    return entries


def remove_found(found: Found, recursive: bool) -> None:
    parent, name = os.path.split(found.path.rstrip("/"))
    with _using(fd := os.open(parent or ".", PATH_ONLY), found.path):
        _require_same(found, os.lstat(name, dir_fd=fd))
        if found.kind != "folder":
            os.unlink(name, dir_fd=fd)
        elif recursive:
            import shutil

            shutil.rmtree(name, dir_fd=fd)
        else:
            os.rmdir(name, dir_fd=fd)


def _require_same(found: Found, status: os.stat_result) -> None:
    if (status.st_dev, status.st_ino) != found.identity:
        raise ConflictError(f"{found.path} was replaced meanwhile by something else")


@contextmanager
def _using(fd: int, path: str) -> Iterator[None]:
    """Close `fd` afterwards, and have errors name `path`, not a name that is relative to `fd`."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(fd)

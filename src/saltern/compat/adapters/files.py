"""Files and programs: `salt.utils.files`, `atomicfile` and `path`."""

import io
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from saltern.compat.adapters.exceptions import (
    CommandNotFoundError,
    FileLockError,
    SaltInvocationError,
)
from saltern.errors import describe_os_error
from saltern.host import files, process


def fopen(path: Any, mode: str = "r", *args: Any, binary: bool = False, **kwargs: Any) -> IO[Any]:
    """`open`, with UTF-8 whatever the locale, and line ends as they are in the file."""
    if binary and "b" not in mode:
        mode = mode.replace("t", "") + "b"
    if "b" not in mode:
        kwargs = {"encoding": "utf-8", "newline": ""} | kwargs
    return open(path, mode, *args, **kwargs)


@contextmanager
def flopen(path: Any, mode: str = "r", **kwargs: Any) -> Iterator[IO[Any]]:
    import fcntl

    def untruncated(name: str, flags: int) -> int:
        return os.open(name, flags & ~os.O_TRUNC, 0o666)

    with fopen(path, mode, opener=untruncated, **kwargs) as file:
        fcntl.flock(file, fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH)
        if "w" in mode:  # only now, or a reader that holds the lock would see it emptied
            file.truncate()
        yield file


class _Draft:
    """A file in memory that replaces the real one on `close`, unless an exception came first."""

    def __init__(self, path: str, mode: str) -> None:
        self.name = path
        self._buffer: IO[Any] = io.BytesIO() if "b" in mode else io.StringIO(newline="")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer, name)

    def __enter__(self) -> "_Draft":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()

    def close(self) -> None:
        if not self.closed:
            content = self.getvalue()
            data = content.encode() if isinstance(content, str) else content
            files.replace_file(os.path.realpath(self.name), data)
            self._buffer.close()


def atomic_open(filename: str, mode: str = "w") -> _Draft:
    if "w" not in mode:
        raise TypeError(f"atomic_open writes a whole file, so it cannot use the mode '{mode}'")
    return _Draft(filename, mode)


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    import tempfile

    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with suppress(OSError):
        os.remove(tgt)


@contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    previous = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if previous is not None:
            os.umask(previous)


def normalize_mode(mode: Any) -> str | None:
    return None if mode is None else str(mode).strip("\"'").replace("0o", "0").lstrip("0").zfill(4)


def get_hash(path: str, form: str = "sha256", chunk_size: int = 0) -> str:
    return files.file_digest(path, form)


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(process.which, exes)), None)


def check_or_die(command: str) -> None:
    if not process.which(command):
        raise CommandNotFoundError(f"'{command}' is not in the path")


def safe_atomic_write(
    dst: str, data: str | bytes, backup_mode: str = "", cachedir: str = ""
) -> None:
    """Replace a file in one step. A new one is readable by its owner alone."""
    if backup_mode:
        raise SaltInvocationError("Saltern's safe_atomic_write does not support 'backup_mode'")
    content, path = data.encode() if isinstance(data, str) else data, os.path.realpath(dst)
    files.replace_file(path, content, mode=None if os.path.exists(path) else 0o600)


@contextmanager
def wait_lock(
    path: str, lock_fn: str | None = None, timeout: float = 5, sleep: float = 0.1
) -> Iterator[None]:
    """Hold a lock, which is a file that exists for as long as it is held."""
    lock, deadline = lock_fn or f"{path}.w", time.monotonic() + timeout
    while True:
        try:
            os.close(os.open(lock, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            break
        except OSError as error:
            if not isinstance(error, FileExistsError) or time.monotonic() > deadline:
                raise FileLockError(f"Cannot take the lock {describe_os_error(error)}") from None
            time.sleep(sleep)
    try:
        yield
    finally:
        remove(lock)

"""What is sent to hosts: gzipped tar files, made once and named by their digest."""

import contextlib
import fcntl
import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, cast

from msgspec import Struct

if TYPE_CHECKING:
    from tarfile import TarInfo

_LEFT_OUT = ("__pycache__", "tests")
_KEPT_FOR = 30 * 86_400  # seconds since an archive was last used


class Archive(Struct, frozen=True):
    name: str  # of the folder that it becomes on a host
    path: str


def archive_of(cache: str, kind: str, members: Mapping[str, str], whole: bool = False) -> Archive:
    """`members` are files and folders, by their names in the archive.

    Unless `whole`, links are followed, and tests, bytecode and hidden files are left out.
    """
    files = [each for name in sorted(members) for each in _walk(name, members[name], whole)]

    def write(output: IO[bytes]) -> None:
        import tarfile

        with tarfile.open(fileobj=output, mode="w|", dereference=not whole) as tar:
            for name, path, _ in files:
                tar.add(path, name, recursive=False, filter=as_roots)

    return cached(cache, kind, files, write)


def cached(cache: str, kind: str, inputs: object, write: Callable[[IO[bytes]], None]) -> Archive:
    """`write` gives the tar file, and is called only if `inputs` have not been seen before."""
    link = os.path.join(cache, f"inputs-{hashlib.sha256(ascii(inputs).encode()).hexdigest()}")
    if not os.path.exists(link):
        os.makedirs(cache, 0o700, exist_ok=True)
        with open(os.path.join(cache, f"{kind}.lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.path.exists(link):
                _prune(cache)
                os.symlink(_compress(cache, kind, write), link)
    os.utime(link)
    return Archive(os.readlink(link).removesuffix(".tar.gz"), link)


def stamp_of(found: os.stat_result) -> tuple[int, int]:
    return found.st_size, found.st_mtime_ns


def _walk(name: str, path: str, whole: bool) -> Iterator[tuple[str, str, object]]:
    found = os.stat(path, follow_symlinks=not whole)
    if not stat.S_ISDIR(found.st_mode):
        yield name, path, stamp_of(found)
        return
    for child in sorted(os.listdir(path)):
        if whole or not (child in _LEFT_OUT or child.startswith(".")):
            yield from _walk(f"{name}/{child}", f"{path}/{child}", whole)


def as_roots(entry: "TarInfo") -> "TarInfo":
    """Unpacked by root, a file would otherwise belong to whoever has the operator's uid."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    entry.mode, entry.mtime = 0o755 if entry.mode & 0o100 else 0o644, int(entry.mtime)
    return entry


def _compress(cache: str, kind: str, write: Callable[[IO[bytes]], None]) -> str:
    import gzip

    with open(partial := os.path.join(cache, f"{kind}.partial"), "w+b") as file:
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as output:
            write(cast(IO[bytes], output))
        file.seek(0)
        name = f"{kind}-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.tar.gz"
        os.fsync(file.fileno())
    os.replace(partial, os.path.join(cache, name))
    return name


def _prune(cache: str) -> None:
    for entry in os.scandir(cache):
        with contextlib.suppress(FileNotFoundError):
            if entry.name.endswith(".tar.gz") and entry.stat().st_mtime < time.time() - _KEPT_FOR:
                os.unlink(entry.path)
    for entry in os.scandir(cache):
        with contextlib.suppress(FileNotFoundError):
            if entry.is_symlink() and not os.path.exists(entry.path):
                os.unlink(entry.path)

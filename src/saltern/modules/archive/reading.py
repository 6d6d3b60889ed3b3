"""Reading tar and zip archives as one kind of thing: a sequence of members."""

import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Literal

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.accounts import find_gid, find_uid
from saltern.host.files import CHUNK_SIZE

if TYPE_CHECKING:
    from tarfile import TarFile, TarInfo

Kind = Literal["file", "folder", "symlink", "hardlink", "special"]

_TAR_ENDINGS = (".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tlz", ".tzst")
# The compressions that Python cannot read, by their first bytes.
_DECOMPRESSORS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"LZIP": "lzip",
    b"\x89LZO": "lzop",
    b"\x1f\x9d": "gzip",
}
_MAX_LINK_LENGTH = 4096


class Member(Struct, frozen=True):
    name: str  # as the archive spells it, so not to be trusted
    kind: Kind
    mode: int | None = None
    link: str = ""
    mtime: float | None = None
    uid: int | None = None
    gid: int | None = None


class Archive(Struct, frozen=True):
    path: str
    format: str
    shown_as: str
    password: str | None = None
    decompressor: str | None = None  # a command that writes the plain tar to its output

    def members(self) -> list[Member]:
        return [member for member, _ in self.read()]

    def read(self) -> Generator[tuple[Member, Iterator[bytes]], None, None]:
        """Yield each member with its content, which must be read before the next is asked for."""
        with _complaining(self):
            yield from _read_zip(self) if self.format == "zip" else _read_tar(self)


def archive_format(given: str | None, url: str) -> str:
    name = url.partition("?")[0].lower()
    if given:
        if given.lower() not in ("tar", "zip"):
            raise ArgumentError(f"Invalid archive_format '{given}'. Saltern reads tar and zip")
        return given.lower()
    if name.endswith(_TAR_ENDINGS) or os.path.splitext(name)[0].endswith(".tar"):
        return "tar"
    if name.endswith(".zip"):
        return "zip"
    raise ArgumentError(f"Could not guess archive_format from {url}. Set it to tar or zip")


@contextmanager
def _complaining(archive: Archive) -> Iterator[None]:
    """Each decompressor has errors of its own, and zipfile uses RuntimeError for passwords."""
    import lzma
    import tarfile
    import zipfile
    import zlib

    try:
        yield
    except (
        *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
        *(EOFError, OSError, RuntimeError, ValueError),
    ) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        if isinstance(error, RuntimeError) and "password" in reason:
            reason = "the password is wrong" if archive.password else "it needs a 'password'"
        problem = f"Cannot read {archive.shown_as} as a {archive.format} archive: {reason}"
        raise CommandError(problem) from None


def _content(archive: Archive, opener: Callable[[], Any]) -> Iterator[bytes]:
    with _complaining(archive), opener() as file:
        yield from iter(partial(file.read, CHUNK_SIZE), b"")


def _read_zip(archive: Archive) -> Iterator[tuple[Member, Iterator[bytes]]]:
    import zipfile

    password = archive.password.encode() if archive.password else None
    with zipfile.ZipFile(archive.path) as zipped:
        for entry in zipped.infolist():
            unix_mode = entry.external_attr >> 16
            mode = stat.S_IMODE(unix_mode) if unix_mode else None
            if stat.S_ISLNK(unix_mode):
                with zipped.open(entry, pwd=password) as file:
                    target = os.fsdecode(file.read(_MAX_LINK_LENGTH))
                member = Member(entry.filename, "symlink", link=target)
            else:
                is_folder = entry.filename.endswith("/") or stat.S_ISDIR(unix_mode)
                member = Member(entry.filename, "folder" if is_folder else "file", mode)
            yield member, _content(archive, partial(zipped.open, entry, pwd=password))


def _read_tar(archive: Archive) -> Iterator[tuple[Member, Iterator[bytes]]]:
    with _open_tar(archive) as tarred:
        for entry in tarred:
            yield _tar_member(entry), _content(archive, partial(tarred.extractfile, entry))
        # A compressor checks its stream only at the end, past the last member.
        stream: Any = tarred.fileobj
        while stream.read(CHUNK_SIZE):
            pass


def _tar_member(entry: "TarInfo") -> Member:
    kinds: list[tuple[bool, Kind]] = [
        (entry.isdir(), "folder"),
        (entry.issym(), "symlink"),
        (entry.islnk(), "hardlink"),
        (entry.isreg(), "file"),
    ]
    kind: Kind = next((kind for applies, kind in kinds if applies), "special")
    uid, gid = find_uid(entry.uname), find_gid(entry.gname)
    return Member(
        entry.name,
        kind,
        stat.S_IMODE(entry.mode),
        entry.linkname,
        entry.mtime,
        entry.uid if uid is None else uid,
        entry.gid if gid is None else gid,
    )


@contextmanager
def _open_tar(archive: Archive) -> Iterator["TarFile"]:
    import tarfile

    if command := _decompression_command(archive):
        with _output_of(command) as stream, tarfile.open(fileobj=stream, mode="r|") as tarred:
            yield tarred
    else:
        with tarfile.open(archive.path) as tarred:
            yield tarred


def _decompression_command(archive: Archive) -> list[str]:
    import shlex

    if archive.decompressor:
        return [*shlex.split(archive.decompressor), archive.path]
    with open(archive.path, "rb") as file:
        start = file.read(4)
    tool = next((tool for magic, tool in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    return [tool, "-dc", os.path.realpath(archive.path)] if tool else []


@contextmanager
def _output_of(command: list[str]) -> Iterator[IO[bytes] | None]:
    from subprocess import DEVNULL, PIPE, Popen

    with Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL) as process:
        yield process.stdout
    if process.returncode:
        raise ValueError(f"{command[0]} ended with status {process.returncode}")

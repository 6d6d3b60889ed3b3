"""Writing into a file that must keep its inode, so that a crash leaves it whole all the same.

The old and the new bytes are first synced to a recovery record, which is removed when the write is
complete. A record that is found later means that its writer died.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO

import msgspec

from saltern.errors import ConflictError, StoreError
from saltern.host.attributes import Attributes, write_attributes
from saltern.host.files import CHUNK_SIZE, kept_mode, set_access, sync_path
from saltern.host.found import Found, inspect
from saltern.host.pinned import open_found
from saltern.logs import Log
from saltern.ops.encoding import pack

log = Log(__name__)

FORMAT = 1
_SECTOR = 512  # after a power cut, any of these may have reached the disk


class Header(msgspec.Struct, frozen=True):
    """The start of a record. The bytes that the file had from `offset` follow, then the new."""

    format: int
    path: str
    inode: int
    offset: int
    old_size: int
    old_access: dict[str, int]
    new_access: dict[str, int]


class InPlaceWriter:
    """The caller holds the file's lock."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def rewrite(
        self,
        found: Found,
        chunks: Iterable[bytes],
        uid: int | None,
        gid: int | None,
        mode: int | None,
        attributes: Attributes | None = None,
    ) -> None:
        with _open(found, os.O_RDWR) as file:
            access = {
                "uid": found.uid if uid is None else uid,
                "gid": found.gid if gid is None else gid,
                "mode": kept_mode(os.fstat(file.fileno()), uid, gid) if mode is None else mode,
            }
            size = os.fstat(file.fileno()).st_size
            with self._recorded(
                found, 0, size, chain(_start_of(file, size), chunks), access
            ) as new:
                file.seek(0)
                # Neither text may show under the other's access.
                if access != _access_of(found) or attributes is not None:
                    set_access(found.path, uid=os.geteuid(), mode=0o600, identity=found.identity)
                while chunk := new.read(CHUNK_SIZE):
                    _write(file, chunk)
                file.truncate()
                os.fsync(file.fileno())
                if attributes is not None:
                    set_access(
                        found.path, uid=access["uid"], gid=access["gid"], identity=found.identity
                    )
                    access["mode"] = write_attributes(file.fileno(), attributes, access["mode"])
                set_access(found.path, identity=found.identity, **_if_changed(file, access))

    def append(self, found: Found, data: bytes) -> None:
        with (
            _open(found, os.O_WRONLY | os.O_APPEND) as file,
            self._recorded(found, found.size, 0, [data], _access_of(found)),
        ):
            _write(file, data)
            os.fsync(file.fileno())

    def interrupted(self) -> list[tuple[str, str]]:
        """Each record, with the file that it is about. Its writer may still be at work."""
        found = []
        for name in os.listdir(self._folder) if os.path.isdir(self._folder) else ():
            record = os.path.join(self._folder, name)
            if not name.endswith(".new"):
                with suppress(FileNotFoundError), open(record, "rb") as saved:
                    found.append((record, _read_header(saved).path))
        return found

    def record_of(self, found: Found) -> str:
        return os.path.join(self._folder, "{}-{}".format(*found.identity))

    def recover(self, record: str) -> None:
        """Put the old content back if the write was left half done, and drop the record."""
        if not os.path.exists(record):
            return
        with open(record, "rb") as saved:
            header = _read_header(saved)
            found = inspect(header.path)
            if found.kind == "file" and found.identity[1] == header.inode:
                _restore(found, header, saved.read(header.old_size), saved.read())
        os.unlink(record)

    @contextmanager
    def _recorded(
        self,
        found: Found,
        offset: int,
        old_size: int,
        old_and_new: Iterable[bytes],
        access: dict[str, int],
    ) -> Iterator[BinaryIO]:
        """Yield the record, at the start of the new bytes. An error puts the old ones back."""
        os.makedirs(self._folder, 0o700, exist_ok=True)
        record = self.record_of(found)
        header = Header(
            FORMAT, found.path, found.identity[1], offset, old_size, _access_of(found), access
        )
        flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC
        with open(os.open(f"{record}.new", flags, 0o600), "r+b") as saved:
            try:
                start = saved.write(pack(header)) + old_size
                saved.writelines(old_and_new)
                saved.flush()
                os.fsync(saved.fileno())
            except BaseException:
                os.unlink(f"{record}.new")
                raise
            os.rename(f"{record}.new", record)
            sync_path(self._folder)
            saved.seek(start)
            try:
                yield saved
            except BaseException:
                self.recover(record)
                raise
        os.unlink(record)


def _restore(found: Found, header: Header, old: bytes, new: bytes) -> None:
    with _open(found, os.O_RDWR) as file:
        file.seek(header.offset)
        now = file.read()
        if now == new:
            access = header.new_access
        elif now == old:
            access = header.old_access
        elif _is_half_written(now, old, new):
            log.warning("Restoring %s, which an interrupted run left half written", found.path)
            file.seek(header.offset)
            _write(file, old)
            file.truncate()
            os.fsync(file.fileno())
            access = header.old_access
        else:
            log.warning("Leaving %s, which has changed since a write was interrupted", found.path)
            return
        set_access(found.path, identity=found.identity, **_if_changed(file, access))


def _is_half_written(now: bytes, old: bytes, new: bytes) -> bool:
    """Whether it is all made of the two texts. If not, someone has edited the file since."""
    if len(now) > max(len(old), len(new)) or len(now) < min(len(old), len(new)):
        return False
    for start in range(0, len(now), _SECTOR):
        sector = now[start : start + _SECTOR]
        was, meant = old[start : start + len(sector)], new[start : start + len(sector)]
        if sector == meant:
            continue
        written = next((n for n, byte in enumerate(meant) if byte != sector[n]), len(meant))
        if sector[written:] != was[written:].ljust(len(sector) - written, b"\0"):
            return False
    return True


def _open(found: Found, flags: int) -> BinaryIO:
    # Unbuffered, or closing it after a failure would write over what was restored.
    return open(open_found(found, flags), "ab" if flags & os.O_APPEND else "r+b", buffering=0)


def _start_of(file: BinaryIO, size: int) -> Iterator[bytes]:
    """In pieces, since a log may be larger than memory."""
    while size:
        if not (chunk := file.read(min(size, CHUNK_SIZE))):
            raise ConflictError("The file was cut short meanwhile by something else")
        size -= len(chunk)
        yield chunk


def _write(file: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


def _access_of(found: Found) -> dict[str, int]:
    return {"uid": found.uid, "gid": found.gid, "mode": found.mode}


def _if_changed(file: BinaryIO, access: dict[str, int]) -> dict[str, Any]:
    """Someone who may write a file need not be allowed to set the access that it already has."""
    now = os.fstat(file.fileno())
    is_same = access == {"uid": now.st_uid, "gid": now.st_gid, "mode": now.st_mode & 0o7777}
    return {} if is_same else access


def _read_header(saved: BinaryIO) -> Header:
    import msgpack

    unpacker = msgpack.Unpacker(saved, unicode_errors="surrogateescape")
    fields = unpacker.unpack()
    if fields["format"] > FORMAT:
        raise StoreError(f"{saved.name} was written by a newer release of Saltern")
    saved.seek(unpacker.tell())
    return msgspec.convert(fields, Header)

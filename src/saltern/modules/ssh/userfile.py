"""Reading and writing, as root, a file in a place that an ordinary user controls.

The path is walked one name at a time, each folder held open, so nothing can be swapped in behind a
check. A link that a user could have made is followed only into a folder of that same user.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pwd import struct_passwd
from typing import BinaryIO

from saltern.errors import CommandError, ConflictError
from saltern.host.attributes import read_attributes, write_attributes
from saltern.host.found import inspect
from saltern.host.kernel import PATH_ONLY
from saltern.host.process import which
from saltern.host.tools import run_tool
from saltern.ops import WriteFile
from saltern.registry import Context

# It passes through folders that may not be listed.
_FOLDER = PATH_ONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MOST_LINKS = 40


class UserFile:
    """`owner` gets a new file, and new folders inside their home. Without one, all may read it."""

    def __init__(self, path: str, owner: struct_passwd | None) -> None:
        self.path, self._owner = path, owner

    def read(self) -> str:
        """The text; "" if there is no such file."""
        with (
            suppress(FileNotFoundError),
            self._place(create=False) as (folder, name),
            self._open(folder, name) as file,
        ):
            return file.read().decode(errors="surrogateescape") if file else ""
        return ""

    def write(self, ctx: Context, text: str) -> None:
        """Do what `WriteFile` does, which is not used since it follows a user's links to folders.

        The caller holds the file's lock.
        """
        data, real_path = text.encode(errors="surrogateescape"), os.path.realpath(self.path)
        with (
            # One at a time: a new folder gets its owner only while it is still empty.
            ctx.applier.hold_named("folders of ssh keys"),
            self._place(create=True) as (folder, name),
            self._open(folder, name) as old,
            ctx.applier.journal.recording(WriteFile(real_path, ctx.contents.add(data))),
        ):
            if old is None:
                self._replace(folder, name, data, None)
            elif os.fstat(old.fileno()).st_nlink > 1:
                self._require_own_link(folder, old)  # it may have gained a name since it was opened
                self._rewrite(ctx, real_path, data, old)
            else:
                try:
                    self._replace(folder, name, data, old)
                except OSError as error:
                    if error.errno != errno.EBUSY:  # which says that the file is a mount point
                        raise
                    self._rewrite(ctx, real_path, data, old)
        if which("restorecon"):  # under SELinux, sshd reads only what is labelled for it
            run_tool("restorecon", os.path.dirname(self.path), self.path, check=False)

    def _replace(self, folder: int, name: str, data: bytes, old: BinaryIO | None) -> None:
        """Replace the file in one step. An old one passes on its mode, owner and ACL."""
        draft = f".saltern-{os.urandom(8).hex()}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                if old:
                    status, attributes = os.fstat(old.fileno()), read_attributes(old.fileno())
                    os.fchown(descriptor, status.st_uid, status.st_gid)
                    mode = write_attributes(descriptor, attributes, status.st_mode & 0o777)
                    os.fchmod(descriptor, mode)
                else:
                    _grant(descriptor, self._owner, 0o600 if self._owner else 0o644)
                os.fsync(descriptor)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)

    def _rewrite(self, ctx: Context, real_path: str, data: bytes, old: BinaryIO) -> None:
        """Write in place. The writer touches only the inode that `found` names."""
        found, status = inspect(real_path), os.fstat(old.fileno())
        if found.identity != (status.st_dev, status.st_ino):
            raise ConflictError(f"{self.path} was replaced while it was being changed")
        ctx.applier.in_place.rewrite(found, [data], uid=None, gid=None, mode=None)

    @contextmanager
    def _open(self, folder: int, name: str) -> Iterator[BinaryIO | None]:
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        except FileNotFoundError:
            descriptor = None
        if descriptor is None:
            yield None
            return
        with open(descriptor, "rb") as file:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise CommandError(f"{self.path} is not a regular file")
            if status.st_nlink > 1:
                self._require_own_link(folder, file)
            yield file

    def _require_own_link(self, folder: int, file: BinaryIO) -> None:
        if _other_users(os.fstat(folder).st_uid) - {os.fstat(file.fileno()).st_uid}:
            raise CommandError(f"Refusing {self.path}: it is a link to another's file")

    @contextmanager
    def _place(self, create: bool) -> Iterator[tuple[int, str]]:
        """Yield the open folder that holds the file, and the file's name in it."""
        walk = _Walk(self.path, self._owner)
        try:
            name = walk.to_end(create)
            yield walk.folder, name
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.path) from None
        finally:
            os.close(walk.folder)


class _Walk:
    def __init__(self, path: str, owner: struct_passwd | None) -> None:
        self._path, self._owner = path, owner
        self._ahead = _names(path)
        self._link_makers: set[int] = set()  # the users who could have made the links so far
        self._links = 0
        self._home = os.stat(owner.pw_dir) if owner and os.path.isdir(owner.pw_dir) else None
        self._passed_home = False
        self.folder = os.open("/", _FOLDER)

    def to_end(self, create: bool) -> str:
        while self._ahead:
            name = self._ahead.pop(0)
            if self._home and os.path.samestat(self._home, os.fstat(self.folder)):
                self._passed_home = True
            found = _look_at(name, self.folder)
            if found and stat.S_ISLNK(found.st_mode):
                self._follow(name, found)
            elif not self._ahead:
                self._require_link_makers_own_folder()
                return name
            elif create and not found:
                self._make_folder(name)
            else:
                self._enter(name)
        raise CommandError(f"{self._path} is not a regular file")

    def _follow(self, name: str, link: os.stat_result) -> None:
        self._links += 1
        if self._links > _MOST_LINKS:
            raise CommandError(f"{self._path}: Too many levels of symbolic links")
        self._link_makers |= _other_users(link.st_uid, os.fstat(self.folder).st_uid)
        target = os.readlink(name, dir_fd=self.folder)
        self._ahead[:0] = _names(target)
        if target.startswith("/"):
            self._enter("/")

    def _make_folder(self, name: str) -> None:
        self._require_link_makers_own_folder()
        owner = self._owner if self._passed_home else None
        os.mkdir(name, 0o700, dir_fd=self.folder)
        self._enter(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        if not os.listdir(self.folder):  # or it is not the one that was just made
            _grant(self.folder, owner, 0o700 if owner else 0o755)

    def _enter(self, name: str, flags: int = _FOLDER) -> None:
        self.folder, left = os.open(name, flags, dir_fd=self.folder), self.folder
        os.close(left)

    def _require_link_makers_own_folder(self) -> None:
        if self._link_makers - {os.fstat(self.folder).st_uid}:
            raise CommandError(
                f"Refusing {self._path}: a user's symbolic link leads it out of their own folders"
            )


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _other_users(*uids: int) -> set[int]:
    return set(uids) - {0, os.geteuid()}


def _look_at(name: str, folder: int) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None


def _grant(descriptor: int, owner: struct_passwd | None, mode: int) -> None:
    if owner and os.geteuid() == 0:
        os.fchown(descriptor, owner.pw_uid, owner.pw_gid)
    os.fchmod(descriptor, mode)

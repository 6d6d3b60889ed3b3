"""What is at a path, as a value that can be stored and compared later."""

import os
import stat
from typing import Literal

from msgspec import Struct, structs

from saltern.host.files import digest_of, file_digest, look_at

Kind = Literal["missing", "file", "folder", "link", "pipe", "socket", "character", "block"]

FILE_TYPES: dict[Kind, int] = {
    "file": stat.S_IFREG,
    "folder": stat.S_IFDIR,
    "link": stat.S_IFLNK,
    "pipe": stat.S_IFIFO,
    "socket": stat.S_IFSOCK,
    "character": stat.S_IFCHR,
    "block": stat.S_IFBLK,
}
_KINDS = {bits: kind for kind, bits in FILE_TYPES.items()}


class Found(Struct, frozen=True, tag=True, omit_defaults=True):
    """The thing at `path` itself: if that is a link, the link."""

    path: str
    kind: Kind = "missing"
    mode: int = 0
    uid: int = 0
    gid: int = 0
    size: int = 0
    identity: tuple[int, int] = (0, 0)  # its file system and inode
    link_count: int = 0
    atime: float = 0
    mtime: float = 0
    ctime: float = 0
    target: str = ""  # of a link
    device: tuple[int, int] = (0, 0)  # major and minor, of a device
    # What else a plan relies on. Without these, a log that grows is still the same file.
    digest: str = ""
    mtime_matters: bool = False

    @property
    def exists(self) -> bool:
        return self.kind != "missing"

    def holding(self, data: bytes) -> "Found":
        """The same, and with this content."""
        return structs.replace(self, digest=digest_of([data])) if self.kind == "file" else self

    def with_content(self) -> "Found":
        """The same, and with the content that it has now."""
        if self.kind != "file":
            return self
        return structs.replace(self, digest=file_digest(self.path))

    def unmodified(self) -> "Found":
        """The same, and not written to since."""
        return structs.replace(self, mtime_matters=True)

    def still_holds(self, content_matters: bool = True) -> bool:
        now = inspect(self.path)
        if now._essentials() != self._essentials():
            return False
        if not content_matters:
            return True
        if self.mtime_matters and (now.mtime, now.size) != (self.mtime, self.size):
            return False
        return not self.digest or self.digest == file_digest(self.path)

    def _essentials(self) -> tuple[object, ...]:
        return self.kind, self.identity, self.mode, self.uid, self.gid, self.target


def inspect(path: str, follow_symlinks: bool = False) -> Found:
    """With `follow_symlinks`, a link gives what it leads to, under that path."""
    status = look_at(path, follow_symlinks=False)
    if status and follow_symlinks and stat.S_ISLNK(status.st_mode):
        status = look_at(path)  # before `realpath`, which hides a loop of links
        path = os.path.realpath(path)
    return describe(path, status) if status else Found(path)


def describe(path: str, status: os.stat_result) -> Found:
    kind = _KINDS[stat.S_IFMT(status.st_mode)]
    return Found(
        path=path,
        kind=kind,
        mode=stat.S_IMODE(status.st_mode),
        uid=status.st_uid,
        gid=status.st_gid,
        size=status.st_size,
        identity=(status.st_dev, status.st_ino),
        link_count=status.st_nlink,
        atime=status.st_atime,
        mtime=status.st_mtime,
        ctime=status.st_ctime,
        target=os.readlink(path) if kind == "link" else "",
        device=(os.major(status.st_rdev), os.minor(status.st_rdev)),
    )

"""Changing files so that a failure, a full disk or a kill leaves the old one or the new one."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from saltern.host.attributes import Attributes, read_attributes, write_attributes
from saltern.host.kernel import IS_LINUX, PATH_ONLY

CHUNK_SIZE = 256 * 1024

_SET_ID = stat.S_ISUID | stat.S_ISGID


def look_at(path: str, follow_symlinks: bool = True) -> os.stat_result | None:
    """The status of a path, or None if nothing is there."""
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_mount_point(path: str) -> bool:
    """Whether something is mounted on a file, as on /etc/hosts in a container.

    On Linux it may come from the same file system, so only the mount that holds it tells.
    """
    if IS_LINUX:
        with suppress(FileNotFoundError):  # no /proc
            return _mount_id(path) != _mount_id(os.path.dirname(path))
    return os.path.ismount(path)  # each of FreeBSD's nullfs mounts is a device of its own


def _mount_id(path: str) -> list[bytes]:
    fd = os.open(path, PATH_ONLY)
    try:
        with open(f"/proc/self/fdinfo/{fd}", "rb") as facts:
            return [line for line in facts if line.startswith(b"mnt_id")]
    finally:
        os.close(fd)


def read_chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK_SIZE):
            yield chunk


def digest_of(chunks: Iterable[bytes], algorithm: str = "sha256") -> str:
    import hashlib

    digest = hashlib.new(algorithm)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def file_digest(path: str, algorithm: str = "sha256") -> str:
    return digest_of(read_chunks(path), algorithm)


def replace_file(
    path: str,
    data: bytes | Iterable[bytes],
    *,
    mode: int | None = None,
    uid: int | None = None,
    gid: int | None = None,
    attributes: Attributes | None = None,
    check: Callable[[str], None] | None = None,
) -> None:
    """Put `data` at `path` in one step, with the old mode, owner and attributes unless given.

    A symbolic link at `path` is replaced, not followed: resolve it first to write through it.
    `check` gets the path of the finished draft, and raises to keep the old file.
    """
    old = look_at(path, follow_symlinks=False)
    if old and not stat.S_ISREG(old.st_mode):
        old = None
    if old and mode is None:
        mode = kept_mode(old, uid, gid)
    if old and attributes is None:
        attributes = read_attributes(path)
    with _draft_of(path) as draft:
        # With no mode to reach, the umask and the folder's default ACL decide, as for any file.
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(draft, flags, 0o666 if mode is None else 0o600), "wb") as file:
            _set_owner(file.fileno(), uid, gid, old)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            if mode is not None:
                if attributes is not None:
                    mode = write_attributes(file.fileno(), attributes, mode)
                os.fchmod(file.fileno(), mode)
            if old:  # a power cut must not trade it for an empty file
                os.fsync(file.fileno())
        if check:
            check(draft)


def replace_symlink(path: str, target: str, uid: int | None = None, gid: int | None = None) -> None:
    """Make `path` a symbolic link, with no moment at which it is missing."""
    with _draft_of(path) as draft:
        os.symlink(target, draft)
        set_access(draft, uid=uid, gid=gid, follow_symlinks=False)


def replace_hardlink(path: str, target: str) -> None:
    with _draft_of(path) as draft:
        os.link(target, draft, follow_symlinks=False)


@contextmanager
def _draft_of(path: str) -> Iterator[str]:
    """Lend a free name beside `path`, and move what is made there over `path`."""
    draft = os.path.join(os.path.dirname(path), f".saltern-{os.urandom(8).hex()}")
    try:
        yield draft
        _commit(draft, path)
    except OSError as error:
        if error.errno and (error.filename is None or draft in (error.filename, error.filename2)):
            raise OSError(error.errno, error.strerror, path) from None
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _commit(draft: str, path: str) -> None:
    try:
        os.replace(draft, path)
    except OSError as error:
        if error.errno != errno.EBUSY or os.path.islink(draft) or not os.path.isfile(path):
            raise
        _overwrite_mount_point(draft, path)


def _overwrite_mount_point(draft: str, path: str) -> None:
    """A mounted file, such as /etc/hosts in a container, can only be rewritten in place."""
    new = os.stat(draft)
    with open(path, "r+b") as file:
        try:  # run out of space before the first byte changes
            os.posix_fallocate(file.fileno(), 0, new.st_size)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # an empty file, or ZFS
                raise
        set_access(path, mode=stat.S_IMODE(new.st_mode), uid=new.st_uid, gid=new.st_gid)
        file.writelines(read_chunks(draft))
        file.truncate()


def _set_owner(fd: int, uid: int | None, gid: int | None, old: os.stat_result | None) -> None:
    new = os.fstat(fd)
    uid = (old or new).st_uid if uid is None else uid
    gid = (old or new).st_gid if gid is None else gid
    if (uid, gid) != (new.st_uid, new.st_gid):
        os.fchown(fd, uid, gid)


def kept_mode(old: os.stat_result, uid: int | None, gid: int | None) -> int:
    """The mode of a file that gets this owner.

    Set-ID bits stay only if root or this user set them: anyone else could plant a program for a
    recursive change of owner to make root's.
    """
    mode = stat.S_IMODE(old.st_mode)
    same_owner = uid in (None, old.st_uid) and gid in (None, old.st_gid)
    is_trusted = old.st_uid in (0, os.geteuid())
    return mode if same_owner or is_trusted or stat.S_ISDIR(old.st_mode) else mode & ~_SET_ID


def set_access(
    path: str,
    *,
    mode: int | None = None,
    uid: int | None = None,
    gid: int | None = None,
    follow_symlinks: bool = True,
    identity: tuple[int, int] | None = None,
) -> None:
    """Change a path's owner and mode, at no point granting what neither old nor new grants.

    With `identity`, refuse unless the path still leads to that file: whoever owns a folder on the
    way may have swapped in a link since it was looked at.
    """
    fd = os.open(path, PATH_ONLY | (0 if follow_symlinks else os.O_NOFOLLOW))
    try:
        found = os.fstat(fd)
        if identity not in (None, (found.st_dev, found.st_ino)):
            raise OSError(errno.ESTALE, "It was replaced while it was being managed", path)
        owner = (found.st_uid if uid is None else uid, found.st_gid if gid is None else gid)
        changes_hands = owner != (found.st_uid, found.st_gid)
        if stat.S_ISLNK(found.st_mode):
            if changes_hands:
                os.lchown(path, *owner)
            return
        chmod, chown = _access_calls(fd, path)
        if changes_hands:
            mode = kept_mode(found, uid, gid) if mode is None else mode
            chmod(mode & found.st_mode)
            chown(*owner)
        if mode is not None:
            chmod(mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(fd)


def _access_calls(fd: int, path: str) -> tuple[Callable[[int], None], Callable[[int, int], None]]:
    """`chmod` and `chown` for a descriptor from `PATH_ONLY`, which `fchmod` refuses."""
    if not IS_LINUX:
        from saltern.host import freebsd

        return partial(freebsd.change_mode, fd), partial(freebsd.change_owner, fd)
    pinned = f"/proc/self/fd/{fd}" if os.path.isdir("/proc/self/fd") else path
    return partial(os.chmod, pinned), partial(os.chown, pinned)


def sync_path(path: str) -> None:
    """Make a file's bytes, or the names in a folder, survive a power cut."""
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folders(
    path: str, *, mode: int | None = None, uid: int | None = None, gid: int | None = None
) -> list[str]:
    """Create a folder and its missing parents with this access; return the new ones."""
    missing = []
    path = os.path.abspath(path)
    while not os.path.isdir(path):
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        try:
            os.mkdir(folder, 0o777 if mode is None else 0o700)
        except FileExistsError:
            if not os.path.isdir(folder):  # else a parallel state got there first
                raise
        else:
            set_access(folder, mode=mode, uid=uid, gid=gid, follow_symlinks=False)
    return missing[::-1]


def remove_path(path: str) -> bool:
    """Remove whatever is at `path`, never following a link; False if nothing was there."""
    found = look_at(path, follow_symlinks=False)
    if found and stat.S_ISDIR(found.st_mode):
        import shutil

        shutil.rmtree(path)
    elif found:
        os.unlink(path)
    return found is not None

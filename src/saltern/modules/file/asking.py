"""Execution functions that look at paths and change nothing. Templates call these most."""

import os
import stat
from contextlib import suppress
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.accounts import find_gid, find_uid, group_name, user_name
from saltern.host.files import file_digest, look_at
from saltern.registry import Context, execution
from saltern.registry.types import absolute, show_mode

_TYPES = {
    stat.S_IFDIR: "dir",
    stat.S_IFCHR: "char",
    stat.S_IFBLK: "block",
    stat.S_IFLNK: "link",
    stat.S_IFIFO: "pipe",
    stat.S_IFSOCK: "socket",
}
_ACCESS_MODES = {"f": os.F_OK, "r": os.R_OK, "w": os.W_OK, "x": os.X_OK}


@execution("file.file_exists", effect="reads")
def file_exists(ctx: Context, path: str) -> bool:
    """Tell whether a path leads to a regular file.

    Example: salt '*' file.file_exists /etc/motd
    """
    return os.path.isfile(os.path.expanduser(path))


@execution("file.directory_exists", effect="reads")
def directory_exists(ctx: Context, path: str) -> bool:
    """Tell whether a path leads to a folder.

    Example: salt '*' file.directory_exists /srv/app
    """
    return os.path.isdir(os.path.expanduser(path))


@execution("file.path_exists_glob", effect="reads")
def path_exists_glob(ctx: Context, path: str) -> bool:
    """Tell whether any path matches a glob.

    Example: salt '*' file.path_exists_glob '/etc/cron.d/*'
    """
    from glob import iglob

    return any(iglob(os.path.expanduser(path)))


@execution("file.is_link", effect="reads")
def is_link(ctx: Context, path: str, nostat: bool = False) -> bool:
    """Tell whether a path is a symbolic link.

    `nostat` asks the folder above it, so that a mount whose server is gone cannot block the call.

    Example: salt '*' file.is_link /etc/localtime
    """
    if nostat:
        folder, name = os.path.split(os.path.abspath(os.path.expanduser(path)))
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            return any(entry.name == name and entry.is_symlink() for entry in entries)
        return False
    return os.path.islink(os.path.expanduser(path))


@execution("file.is_hardlink", effect="reads")
def is_hardlink(ctx: Context, path: str) -> bool:
    """Tell whether a file has more than one name.

    Example: salt '*' file.is_hardlink /usr/bin/gunzip
    """
    found = look_at(absolute(path), follow_symlinks=False)
    return found is not None and found.st_nlink > 1


@execution("file.readlink", effect="reads")
def readlink(ctx: Context, path: str, canonicalize: bool = False) -> str:
    """Tell what a link points to or, with `canonicalize`, where it leads in the end.

    Example: salt '*' file.readlink /etc/localtime
    """
    path = absolute(os.path.expandvars(path))
    if not os.path.islink(path):
        raise ArgumentError(f"A valid link was not specified: {path}")
    return os.path.realpath(path) if canonicalize else os.readlink(path)


@execution("file.dirname", effect="data")
def dirname(ctx: Context, path: str) -> str:
    """Give a path without its last part.

    Example: salt '*' file.dirname /etc/ssh/sshd_config
    """
    return os.path.dirname(path)


@execution("file.basename", effect="data")
def basename(ctx: Context, path: str) -> str:
    """Give the last part of a path.

    Example: salt '*' file.basename /etc/ssh/sshd_config
    """
    return os.path.basename(path)


@execution("file.normpath", effect="data")
def normpath(ctx: Context, path: str) -> str:
    """Tidy `.`, `..` and doubled slashes out of a path.

    Example: salt '*' file.normpath /etc/ssh/../hosts
    """
    return os.path.normpath(path)


@execution("file.pardir", effect="data")
def pardir(ctx: Context) -> str:
    """Give the name that means the parent folder.

    Example: salt '*' file.pardir
    """
    return os.pardir


@execution("file.join", effect="data")
def join(ctx: Context, first: str, *parts: Any) -> str:
    """Join parts into a path. An absolute part starts it afresh.

    Example: salt '*' file.join /etc ssh sshd_config
    """
    return os.path.join(first, *map(str, parts))


@execution("file.read", effect="reads")
def read(ctx: Context, path: str, binary: bool = False) -> str | bytes:
    """Give a file's content.

    Example: salt '*' file.read /etc/hostname
    """
    try:
        with open(path, "rb") if binary else open(path, encoding="utf-8") as file:
            content: str | bytes = file.read()
    except UnicodeDecodeError:
        raise CommandError(f"{path} is not UTF-8 text. Read it with binary=True") from None
    return content


@execution("file.readdir", effect="reads")
def readdir(ctx: Context, path: str) -> list[str]:
    """List a folder, starting with `.` and `..`.

    Example: salt '*' file.readdir /etc/cron.d
    """
    return [".", "..", *sorted(os.listdir(absolute(path)))]


@execution("file.access", effect="reads")
def access(ctx: Context, path: str, mode: Any) -> bool:
    """Tell whether a path exists (`f`), or can be read (`r`), written (`w`) or run (`x`).

    Example: salt '*' file.access /usr/bin/git x
    """
    for letter, bits in _ACCESS_MODES.items():
        if mode in (letter, bits):
            return os.access(absolute(path), bits)
    raise ArgumentError("Invalid mode specified. Give f, r, w or x")


@execution("file.stats", effect="reads")
def stats(
    ctx: Context, path: str, hash_type: str | None = None, follow_symlinks: bool = True
) -> dict[str, Any]:
    """Give a path's type, owner, mode, size and times, and with `hash_type` its digest.

    Example: salt '*' file.stats /etc/passwd
    """
    path = os.path.expanduser(path)
    found = _status(path, follow_symlinks)
    return {
        "inode": found.st_ino,
        "uid": found.st_uid,
        "gid": found.st_gid,
        "group": group_name(found.st_gid),
        "user": user_name(found.st_uid),
        "atime": found.st_atime,
        "mtime": found.st_mtime,
        "ctime": found.st_ctime,
        "size": found.st_size,
        "mode": show_mode(found.st_mode),
        **({"sum": get_hash(ctx, path, hash_type)} if hash_type else {}),
        "type": _TYPES.get(stat.S_IFMT(found.st_mode), "file"),
        "target": os.path.realpath(path) if follow_symlinks else os.path.abspath(path),
    }


@execution("file.lstat", effect="reads")
def lstat(ctx: Context, path: str) -> dict[str, Any]:
    """Give the raw status of a path, without following a link; {} if nothing is there.

    Example: salt '*' file.lstat /etc/localtime
    """
    found = look_at(absolute(path), follow_symlinks=False)
    fields = ("atime", "ctime", "gid", "mode", "mtime", "nlink", "size", "uid")
    return {f"st_{name}": getattr(found, f"st_{name}") for name in fields} if found else {}


@execution("file.get_user", effect="reads")
def get_user(ctx: Context, path: str, follow_symlinks: bool = True) -> str | int:
    """Name the owner of a path.

    Example: salt '*' file.get_user /etc/passwd
    """
    return user_name(_status(path, follow_symlinks).st_uid)


@execution("file.get_group", effect="reads")
def get_group(ctx: Context, path: str, follow_symlinks: bool = True) -> str | int:
    """Name the group of a path.

    Example: salt '*' file.get_group /etc/shadow
    """
    return group_name(_status(path, follow_symlinks).st_gid)


@execution("file.get_uid", effect="reads")
def get_uid(ctx: Context, path: str, follow_symlinks: bool = True) -> int:
    """Give the number of a path's owner.

    Example: salt '*' file.get_uid /etc/passwd
    """
    return _status(path, follow_symlinks).st_uid


@execution("file.get_gid", effect="reads")
def get_gid(ctx: Context, path: str, follow_symlinks: bool = True) -> int:
    """Give the number of a path's group.

    Example: salt '*' file.get_gid /etc/shadow
    """
    return _status(path, follow_symlinks).st_gid


@execution("file.get_mode", effect="reads")
def get_mode(ctx: Context, path: str, follow_symlinks: bool = True) -> str:
    """Give a path's mode as four octal digits.

    Example: salt '*' file.get_mode /etc/shadow
    """
    return show_mode(_status(path, follow_symlinks).st_mode)


@execution("file.user_to_uid", effect="reads")
def user_to_uid(ctx: Context, user: Any) -> int | str:
    """Give a user's number; "" if there is no such user.

    Example: salt '*' file.user_to_uid root
    """
    return "" if (uid := find_uid(str(user))) is None else uid


@execution("file.group_to_gid", effect="reads")
def group_to_gid(ctx: Context, group: Any) -> int | str:
    """Give a group's number; "" if there is no such group.

    Example: salt '*' file.group_to_gid adm
    """
    return "" if (gid := find_gid(str(group))) is None else gid


@execution("file.uid_to_user", effect="reads")
def uid_to_user(ctx: Context, uid: int) -> str | int:
    """Name the user with this number; the number again if there is none.

    Example: salt '*' file.uid_to_user 0
    """
    return user_name(uid)


@execution("file.gid_to_group", effect="reads")
def gid_to_group(ctx: Context, gid: int) -> str | int:
    """Name the group with this number; the number again if there is none.

    Example: salt '*' file.gid_to_group 0
    """
    return group_name(gid)


@execution("file.get_hash", effect="reads")
def get_hash(ctx: Context, path: str, form: str = "sha256", chunk_size: int = 0) -> str:
    """Give a file's digest in hex.

    Example: salt '*' file.get_hash /etc/passwd md5
    """
    from saltern.modules.file.checksums import known_algorithm

    return file_digest(os.path.expanduser(path), known_algorithm(form))


@execution("file.get_sum", effect="reads")
def get_sum(ctx: Context, path: str, form: str = "sha256") -> str:
    """As `file.get_hash`, but a missing file gives the words "File not found".

    Example: salt '*' file.get_sum /etc/passwd
    """
    return get_hash(ctx, path, form) if file_exists(ctx, path) else "File not found"


@execution("file.check_hash", effect="reads")
def check_hash(ctx: Context, path: str, file_hash: str) -> bool:
    """Tell whether a file has this digest, which may start with its type and `=` or `:`.

    Example: salt '*' file.check_hash /etc/motd md5=d41d8cd98f00b204e9800998ecf8427e
    """
    from saltern.modules.file.checksums import parse_checksum

    return parse_checksum(file_hash).fits(os.path.expanduser(path))


@execution("file.diskusage", effect="reads")
def diskusage(ctx: Context, path: str) -> int:
    """Add up the sizes of a file or of the files below a folder, counting each once.

    Example: salt '*' file.diskusage /var/log
    """
    below = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    paths = [path] if os.path.isfile(path) else below
    files = (os.stat(each) for each in paths if os.path.exists(each))
    return sum({(found.st_dev, found.st_ino): found.st_size for found in files}.values())


def _status(path: str, follow_symlinks: bool) -> os.stat_result:
    path = os.path.expanduser(path)
    if found := look_at(path, follow_symlinks) or look_at(path, follow_symlinks=False):
        return found
    raise CommandError(f"Path not found: {path}")

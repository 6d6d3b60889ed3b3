"""FreeBSD's counterparts of Linux's calls. Each is named for its page in the manual."""

import ctypes
import os
from ctypes import byref, c_size_t

from saltern.host import libc
from saltern.host.process import run, which

# From <sys/extattr.h>, <sys/acl.h> and <fcntl.h>.
_USER_NAMESPACE = 1
_ACL_TYPE_ACCESS, _ACL_TYPE_NFS4 = 2, 4
_AT_EMPTY_PATH = 0x4000


def boot_id() -> str:
    """sysctl(3): `kern.boot_id` is 16 random bytes."""
    value, size = ctypes.create_string_buffer(16), c_size_t(16)
    libc.call("sysctlbyname", b"kern.boot_id", value, byref(size), None, c_size_t(0))
    return value.raw.hex()


def peer_uid(descriptor: int) -> int:
    """getpeereid(3)"""
    uid, gid = ctypes.c_uint32(), ctypes.c_uint32()
    libc.call("getpeereid", descriptor, byref(uid), byref(gid))
    return uid.value


def change_mode(descriptor: int, mode: int) -> None:
    """fchmodat(2), which unlike `fchmod` takes a descriptor that was opened with O_PATH."""
    libc.call("fchmodat", descriptor, b"", mode, _AT_EMPTY_PATH)


def change_owner(descriptor: int, uid: int, gid: int) -> None:
    """fchownat(2)"""
    libc.call("fchownat", descriptor, b"", uid, gid, _AT_EMPTY_PATH)


def user_attributes(file: int | str) -> dict[str, bytes]:
    """extattr(2). In the listing, each name comes after one byte that gives its length."""
    listing, attributes = _read_extattr("list", file), {}
    while listing:
        name, listing = listing[1 : 1 + listing[0]], listing[1 + listing[0] :]
        attributes[os.fsdecode(name)] = _read_extattr("get", file, name)
    return attributes


def set_user_attribute(file: int | str, name: str, value: bytes) -> None:
    _extattr("set", file, os.fsencode(name), value, c_size_t(len(value)))


def has_acl(file: int | str) -> bool:
    """acl_is_trivial_np(3): whether a POSIX or NFSv4 ACL says more than the file's mode."""
    get = libc.LIBC.acl_get_fd_np if isinstance(file, int) else libc.LIBC.acl_get_file
    get.restype = ctypes.c_void_p
    for kind in (_ACL_TYPE_NFS4, _ACL_TYPE_ACCESS):  # a file system has one kind at most
        if acl := ctypes.c_void_p(get(_argument(file), kind)):
            is_trivial = ctypes.c_int()
            libc.LIBC.acl_is_trivial_np(acl, byref(is_trivial))
            libc.LIBC.acl_free(acl)
            return not is_trivial.value
    return False


def is_open_for_appending(path: str) -> bool:
    """fuser(1) prints the path and each process's flags on stderr, with "a" for O_APPEND."""
    fuser = which("fuser")
    return bool(fuser and "a" in run([fuser, path], timeout=10).stderr.partition(f"{path}:")[2])


def _read_extattr(verb: str, file: int | str, *name: bytes) -> bytes:
    size = _extattr(verb, file, *name, None, c_size_t(0))
    data = ctypes.create_string_buffer(size)
    size = _extattr(verb, file, *name, data, c_size_t(size))
    return data.raw[:size]


def _extattr(verb: str, file: int | str, *arguments: object) -> int:
    name = f"extattr_{verb}_{'fd' if isinstance(file, int) else 'file'}"
    return libc.call(name, _argument(file), _USER_NAMESPACE, *arguments)


def _argument(file: int | str) -> int | bytes:
    return file if isinstance(file, int) else os.fsencode(file)

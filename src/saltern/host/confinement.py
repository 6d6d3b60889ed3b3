"""Making the file system read-only for this process and its children, with a mount namespace."""

import ctypes
import os

from saltern.host.kernel import IS_LINUX

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
# A remount must repeat these, since an ordinary user may not clear them.
_KEPT_FLAGS = {b"nosuid": 0x2, b"nodev": 0x4, b"noexec": 0x8}
# Python's own locks live in the first.
_LEFT_WRITABLE = (b"/dev/shm", b"/proc")


def allow_writes_only_in(folder: str) -> bool:
    """Return whether that holds now. Call it before the process has a second thread."""
    if not IS_LINUX:
        return False
    libc = ctypes.CDLL(None)

    def mount(source: bytes | None, target: bytes, flags: int) -> bool:
        return not libc.mount(source, target, None, ctypes.c_ulong(flags), None)

    uid, gid, writable = os.geteuid(), os.getegid(), os.fsencode(os.path.realpath(folder))
    if libc.unshare(_CLONE_NEWNS | (_CLONE_NEWUSER if uid else 0)):
        return False
    if uid and not _keep_ids(uid, gid):
        return False
    # Private first, or the host would see the mounts that follow.
    if not (mount(None, b"/", _RECURSIVE | _PRIVATE) and mount(writable, writable, _BIND)):
        return False
    still_writable = [
        place
        for place, flags in _mounts().items()
        if place not in (writable, *_LEFT_WRITABLE)
        and not mount(None, place, _REMOUNT | _BIND | _READ_ONLY | flags)
        and os.access(place, os.W_OK)
    ]
    return not still_writable


def _keep_ids(uid: int, gid: int) -> bool:
    maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    try:
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    except OSError:
        return False
    return True


def _mounts() -> dict[bytes, int]:
    with open("/proc/self/mountinfo", "rb") as file:
        rows = [line.split()[4:6] for line in file]
    return {
        place.decode("unicode_escape").encode("latin-1"): sum(
            _KEPT_FLAGS.get(option, 0) for option in options.split(b",")
        )
        for place, options in rows
    }

"""Extended attributes: a file's ACL, its SELinux label, and whatever users have added."""

import errno
import os
from collections.abc import Mapping
from contextlib import suppress

from saltern.host.kernel import IS_LINUX

Attributes = Mapping[str, bytes]

_ACL = "system.posix_acl_access"
# These vouch for the old bytes, so new bytes must not inherit them.
_BOUND_TO_CONTENT = ("security.capability", "security.ima", "security.evm")
_FREEBSD_ACL = "freebsd.has_acl"  # only a note that there is one
_NOT_POSSIBLE = (errno.EPERM, errno.EACCES, errno.ENOTSUP)


def read_attributes(path: int | str) -> dict[str, bytes]:
    """Those that a new version of the file, or a copy, should have too."""
    if not IS_LINUX:
        return _read_on_freebsd(path)
    attributes = {}
    with suppress(OSError):
        for name in os.listxattr(path):
            if name not in _BOUND_TO_CONTENT:
                with suppress(OSError):
                    attributes[name] = os.getxattr(path, name)
    return attributes


def read_acl(path: str) -> dict[str, bytes]:
    found = read_attributes(path)
    return {name: found[name] for name in (_ACL, _FREEBSD_ACL) if name in found}


def has_acl_that_cannot_be_copied(path: str) -> bool:
    """FreeBSD's are not: ZFS by default discards an ACL when the new file's mode is set."""
    return not IS_LINUX and _FREEBSD_ACL in _read_on_freebsd(path)


def write_attributes(file: int | str, attributes: Attributes, mode: int) -> int:
    """Give these to a new file that is to have `mode`, and return the mode that is safe for it."""
    if not IS_LINUX:
        return _write_on_freebsd(file, attributes, mode)
    with suppress(OSError):  # one inherited from the folder would grant what the original did not
        os.removexattr(file, _ACL)
    for name, value in attributes.items():
        try:
            os.setxattr(file, name, _acl_for(value, mode) if name == _ACL else value)
        except OSError as error:
            if error.errno not in (*_NOT_POSSIBLE, errno.ENODATA):
                raise
            if name == _ACL:  # the group's bits were the ACL's mask, not the group's rights
                mode &= ~0o070
    return mode


def _read_on_freebsd(path: int | str) -> dict[str, bytes]:
    from saltern.host import freebsd

    attributes = {_FREEBSD_ACL: b""} if freebsd.has_acl(path) else {}
    with suppress(OSError):
        attributes |= {f"user.{name}": data for name, data in freebsd.user_attributes(path).items()}
    return attributes


def _write_on_freebsd(file: int | str, attributes: Attributes, mode: int) -> int:
    from saltern.host import freebsd

    for name, value in attributes.items():
        try:
            if name.startswith("user."):
                freebsd.set_user_attribute(file, name.removeprefix("user."), value)
        except OSError as error:
            if error.errno not in _NOT_POSSIBLE:
                raise
    has_lost_acl = _FREEBSD_ACL in attributes and not freebsd.has_acl(file)
    return mode & ~0o070 if has_lost_acl else mode


def _acl_for(acl: bytes, mode: int) -> bytes:
    """Setting an ACL sets the mode, so the old mode must not come back with it, even briefly."""
    import struct

    owner, mask, others = 0x01, 0x10, 0x20
    rights = {owner: mode >> 6 & 7, mask: mode >> 3 & 7, others: mode & 7}
    entries = struct.iter_unpack("<HHI", acl[4:])
    return acl[:4] + b"".join(
        struct.pack("<HHI", tag, rights.get(tag, old), account) for tag, old, account in entries
    )

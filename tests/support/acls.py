"""POSIX ACLs, without the `acl` package."""

import os
import struct

from saltern.host.kernel import IS_LINUX

ACL = "system.posix_acl_access"
# What `rights_of` gives for a copy of a shared file. On FreeBSD a copy has no ACL.
COPIED_RIGHTS = (0, 4) if IS_LINUX else (0, 0)


def share_with_one_user(path):
    """Let user 4321 read it. The mode then shows 0640, although the group has no access."""
    entries = [(0x01, 6, -1), (0x02, 4, 4321), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    os.setxattr(
        path, ACL, struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *e) for e in entries)
    )


def rights_of(path):
    """The rights of the file's group, and of user 4321."""
    if ACL not in os.listxattr(path):
        return os.stat(path).st_mode >> 3 & 7, 0
    rights = {tag: r for tag, r, _ in struct.iter_unpack("<HHi", os.getxattr(path, ACL)[4:])}
    return rights[0x04] & rights[0x10], rights[0x02] & rights[0x10]

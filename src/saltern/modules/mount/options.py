"""Comparing the options that are asked for with those that the kernel shows."""

import os
import re
from collections.abc import Collection

from saltern.dialect.values import as_names
from saltern.host.accounts import find_gid, find_uid
from saltern.modules.mount.entries import Entry
from saltern.modules.mount.kernel import Mount
from saltern.registry import ArgumentGroup
from saltern.registry.types import Names, Table, Texts

# These speak to mount(8), a helper or the init system, and the kernel does not repeat them.
_UNSHOWN = (
    *("_netdev", "auto", "noauto", "defaults", "nofail", "nobootwait", "comment", "loop", "offset"),
    *("user", "users", "nouser", "owner", "group", "bind", "rbind", "remount", "strictatime"),
    *("shared", "rshared", "private", "rprivate", "slave", "rslave", "unbindable", "runbindable"),
    *("actimeo", "bg", "fg", "intr", "nointr", "soft", "port", "retry", "nofsc", "guest"),
    *("credentials", "cred", "password", "password2", "pass", "secret", "secretfile"),
    *("delay_connect", "direct-io-mode", "reconnect", "nonempty", "transform_symlinks"),
    *("backup-volfile-servers", "IdentityFile", "user_xattr", "acl"),
)
# The kernel shows these only by the absence of their opposites.
_OPPOSITES = {
    "exec": "noexec",
    "suid": "nosuid",
    "dev": "nodev",
    "async": "sync",
    "atime": "noatime",
    "diratime": "nodiratime",
}
_FLAGS = ("ro", "rw", "relatime", "nosymfollow", *_OPPOSITES, *_OPPOSITES.values())
_SYNONYMS = {"tcp": "proto=tcp", "udp": "proto=udp"}
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


class IgnoredDifferences(ArgumentGroup, frozen=True, kw_only=True):
    """What a user says is no reason to mount again."""

    device_name_regex: Texts = ()
    hidden_opts: Names = ()
    extra_mount_invisible_options: Names = ()
    extra_mount_invisible_keys: Names = ()
    extra_mount_ignore_fs_keys: Table = {}
    extra_mount_translate_options: Table = {}

    def covers(self, option: str, fstype: str) -> bool:
        by_type = {"ramfs": ["size"], **self.extra_mount_ignore_fs_keys}
        names = {*_UNSHOWN, *self.hidden_opts, *as_names(by_type.get(fstype))}
        names.update(self.extra_mount_invisible_options, self.extra_mount_invisible_keys)
        return option.lower().startswith("x-") or bool(names & {option, option.partition("=")[0]})


def stale_options(
    wanted: Entry,
    found: Mount,
    former: Collection[str],
    ignored: IgnoredDifferences,
    shows_only_flags: bool = False,
) -> list[str]:
    """The options that call for a remount: wanted and not in force, or in force and given up.

    `former` are those of the fstab entry that is being replaced. FreeBSD `shows_only_flags`.
    """
    synonyms = {**_SYNONYMS, **ignored.extra_mount_translate_options}
    shown = set(map(_canonical, [*found.opts, *found.superopts]))
    if "ro" in shown:  # the mount point and the file system each have a say
        shown.discard("rw")
    if wanted.fstype == "tmpfs":
        shown |= _tmpfs_defaults(shown)

    def is_lacking(option: str) -> bool:
        if option in _OPPOSITES:
            return _OPPOSITES[option] in shown
        if (wanted.is_bind or shows_only_flags) and option not in _FLAGS:
            return False
        option = _canonical(synonyms.get(option, option))
        # NFS 4 shows the minor version that was negotiated.
        return option not in shown and not any(each.startswith(f"{option}.") for each in shown)

    limits = ("ro", *_OPPOSITES.values())
    given_up = [each for each in former if each in limits and each in shown]
    stale = [*filter(is_lacking, wanted.opts), *(set(given_up) - set(wanted.opts))]
    return sorted(option for option in stale if not ignored.covers(option, wanted.fstype))


def _tmpfs_defaults(shown: set[str]) -> set[str]:
    """A tmpfs does not show a value that is its default."""
    keys = {option.partition("=")[0] for option in shown}
    defaults = ("mode=1777", "uid=0", "gid=0", "size=50%")
    return {_canonical(option) for option in defaults if option.partition("=")[0] not in keys}


def _canonical(option: str) -> str:
    key, equals, value = option.partition("=")
    if key == "size" and (size := re.fullmatch(r"(\d+)([kmgt%]?)", value.lower())):
        return f"size={_pages(int(size[1]), size[2])}"
    if key in ("uid", "gid") and equals:
        number = find_uid(value) if key == "uid" else find_gid(value)
        return option if number is None else f"{key}={number}"
    if key.endswith(("mode", "mask")) and value.isdecimal():
        return f"{key}={int(value)}"
    return f"vers={value}" if key == "nfsvers" else option


def _pages(amount: int, unit: str) -> int:
    page = os.sysconf("SC_PAGE_SIZE")
    if unit == "%":
        size = os.sysconf("SC_PHYS_PAGES") * page * amount // 100
    else:
        size = amount * _UNITS[unit]
    return -(-size // page)

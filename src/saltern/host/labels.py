"""SELinux labels for the files that Saltern makes.

The kernel labels a new file after its folder and the name that it is created under, which for
Saltern's files is a temporary one. The policy's rules for paths are not used unless asked for.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from saltern.host.files import look_at

ENFORCE = "/sys/fs/selinux/enforce"
LABEL = "security.selinux"

_UNLABELLED = ("unlabeled_t", "file_t")


def is_enabled() -> bool:
    return os.path.exists(ENFORCE)


def read_label(path: str) -> str:
    """That of a link itself; "" if there is none."""
    if hasattr(os, "getxattr"):
        with suppress(OSError):
            return os.getxattr(path, LABEL, follow_symlinks=False).rstrip(b"\0").decode()
    return ""


@contextmanager
def labelling(paths: Iterable[str]) -> Iterator[None]:
    """Label what the block makes at these paths, and the folders that it makes above them.

    What replaces something of its own kind keeps that label. The rest gets the policy's.
    """
    tops = {_first_missing(path) for path in paths} if is_enabled() else ()
    before = [(path, look_at(path, follow_symlinks=False), read_label(path)) for path in tops]
    yield
    for path, old, label in before:
        new = look_at(path, follow_symlinks=False)
        if new and not (old and os.path.samestat(old, new)):
            is_same_kind = old and stat.S_IFMT(old.st_mode) == stat.S_IFMT(new.st_mode)
            label_tree(path, label if is_same_kind else "")


def label_tree(path: str, label: str = "") -> None:
    """Give a path this label or the policy's, and all below it the policy's."""
    folder, name = os.path.split(path)
    ahead = [(os.path.join(os.path.realpath(folder), name), label)]
    while ahead:
        path, label = ahead.pop()
        with suppress(OSError):  # many file systems have no labels, and a user may not set all
            found = os.lstat(path)
            is_folder = stat.S_ISDIR(found.st_mode)
            if is_folder or found.st_nlink == 1:  # a hard link's label is that of its other names
                _set_label(path, label or _label_for(path, found.st_mode))
            if is_folder:
                ahead += [(os.path.join(path, name), "") for name in os.listdir(path)]


def _set_label(path: str, label: str) -> None:
    if label and label != read_label(path):
        os.setxattr(path, LABEL, label.encode() + b"\0", follow_symlinks=False)


def _label_for(path: str, mode: int) -> str:
    """The policy's, except that a folder which was given a label by hand passes that on."""
    folder = os.path.dirname(path)
    label, inherited = _policy().label_for(path, mode), read_label(folder)
    if label and _type(inherited) not in ("", _type(label), *_UNLABELLED):
        has_own_rule = _type(label) != _type(_policy().label_for(folder, stat.S_IFDIR))
        return label if has_own_rule else inherited
    return label


def _type(label: str) -> str:
    return "".join(label.split(":")[2:3])


def _first_missing(path: str) -> str:
    """The outermost folder above `path` that does not exist, or else `path`."""
    path = os.path.abspath(path)
    while not os.path.lexists(folder := os.path.dirname(path)):
        path = folder
    return path


class _Policy:
    """The rules for paths, through libselinux: running `restorecon` for each file is too slow."""

    def __init__(self) -> None:
        import ctypes

        self._library = ctypes.CDLL("libselinux.so.1")
        self._library.selabel_open.restype = ctypes.c_void_p
        self._library.selinux_file_context_path.restype = ctypes.c_char_p
        self._folder = os.path.dirname(self._library.selinux_file_context_path())
        self._rules, self._version = ctypes.c_void_p(), 0

    def label_for(self, path: str, mode: int) -> str:
        """It is "" where the policy wants no label set, as in /tmp."""
        import ctypes

        # An earlier state may have added a rule.
        if (version := os.stat(self._folder).st_mtime_ns) != self._version:
            if self._rules:
                self._library.selabel_close(self._rules)
            self._rules = ctypes.c_void_p(self._library.selabel_open(0, None, 0))  # 0: for files
            self._version = version
        label = ctypes.c_char_p()
        look_up = self._library.selabel_lookup_raw
        if not self._rules or look_up(self._rules, ctypes.byref(label), os.fsencode(path), mode):
            return ""
        text = (label.value or b"").decode()
        self._library.freecon(label)
        return text


_policy = cache(_Policy)

"""Makes Saltern meet what it would on FreeBSD. Tests and libraries still see Linux.

Linux-only names are missing, /proc and /sys are empty, and libc has FreeBSD's functions, as
stand-ins that follow its manual. This runs Saltern's code for FreeBSD, but not FreeBSD.
"""

import ctypes
import errno
import os
import re
import socket
import sys
from importlib import import_module

LINUX_ONLY = {
    "errno": "ENODATA",
    "fcntl": "F_SETLEASE F_SETSIG F_GETPIPE_SZ F_SETPIPE_SZ F_OFD_SETLK F_OFD_SETLKW F_OFD_GETLK",
    "os": "getxattr listxattr removexattr setxattr O_NOATIME O_TMPFILE pidfd_open splice",
    "resource": "prlimit",
    "select": "epoll",
    "signal": "pidfd_send_signal SIGPWR",
    "socket": "AF_NETLINK AF_PACKET SO_BINDTODEVICE SO_PASSCRED SO_PEERCRED TCP_INFO "
    "TCP_USER_TIMEOUT",
    "_socket": "AF_NETLINK",
    "time": "CLOCK_BOOTTIME",
}
# These parts report on the platform that they find, with a provider for each.
READS_KERNEL_TABLES = ("grains", "modules", "states")

_AT_EMPTY_PATH, _USER_NAMESPACE, _ACL_TYPE_ACCESS = 0x4000, 1, 2


def install(_host):
    for module, names in LINUX_ONLY.items():
        _hide(import_module(module), names.split())
    sys.addaudithook(_hide_kernel_tables)
    import_module("saltern.host.kernel").IS_LINUX = False
    import_module("saltern.host.release")._HAS_PROC = False
    import_module("saltern.host.libc").LIBC = FreeBsdLibc()


def _caller():
    return sys._getframe(2).f_globals.get("__name__", "").split(".")


def _hide(module, names):
    hidden = {name: vars(module).pop(name) for name in names if name in vars(module)}

    def find(name):
        if name not in hidden or _caller()[0] == "saltern":
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return hidden[name]

    module.__getattr__ = find


def _hide_kernel_tables(event, arguments):
    if event in ("open", "os.listdir") and re.match(r"/(proc|sys)\b", str(arguments[0])):
        package, *rest = _caller()
        if package == "saltern" and rest[0] not in READS_KERNEL_TABLES:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", arguments[0])


def _c_function(code):
    def function(*arguments):
        try:
            return code(*arguments) or 0
        except OSError as error:
            ctypes.set_errno(error.errno)
            return -1

    return staticmethod(function)


def _fill(buffer, size, data):
    if buffer is None:
        return len(data)
    buffer.raw = data[: size.value]
    return min(len(data), size.value)


def _by_descriptor(descriptor, path, flags):
    assert (path, flags) == (b"", _AT_EMPTY_PATH)
    return f"/proc/self/fd/{descriptor}"


class FreeBsdLibc:
    @_c_function
    def sysctlbyname(name, value, size, new, new_size):
        assert (name, size._obj.value, new) == (b"kern.boot_id", 16, None)
        with open("/proc/sys/kernel/random/boot_id") as file:
            value.raw = bytes.fromhex(file.read().replace("-", ""))

    @_c_function
    def getpeereid(descriptor, uid, gid):
        with socket.socket(fileno=os.dup(descriptor)) as peer:
            found = memoryview(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        uid._obj.value, gid._obj.value = found.cast("I")[1:]

    @_c_function
    def fchmodat(descriptor, path, mode, flags):
        os.chmod(_by_descriptor(descriptor, path, flags), mode)

    @_c_function
    def fchownat(descriptor, path, uid, gid, flags):
        os.chown(_by_descriptor(descriptor, path, flags), uid, gid)

    @_c_function
    def extattr_list_file(file, namespace, buffer, size):
        assert namespace == _USER_NAMESPACE
        names = [os.fsencode(name[5:]) for name in os.listxattr(file) if name.startswith("user.")]
        return _fill(buffer, size, b"".join(bytes([len(name)]) + name for name in names))

    @_c_function
    def extattr_get_file(file, namespace, name, buffer, size):
        return _fill(buffer, size, os.getxattr(file, b"user." + name))

    @_c_function
    def extattr_set_file(file, namespace, name, value, size):
        os.setxattr(file, b"user." + name, value[: size.value])

    @staticmethod
    def acl_get_file(file, kind):
        """As on UFS. The "pointer" is 1 for a trivial ACL, and 2 for any other."""
        try:
            names = os.listxattr(file)
        except OSError:
            return None
        return 1 + ("system.posix_acl_access" in names) if kind == _ACL_TYPE_ACCESS else None

    @_c_function
    def acl_is_trivial_np(acl, is_trivial):
        is_trivial._obj.value = acl.value == 1

    @_c_function
    def acl_free(acl):
        assert acl.value

    extattr_list_fd, extattr_get_fd = extattr_list_file, extattr_get_file
    extattr_set_fd, acl_get_fd_np = extattr_set_file, acl_get_file

    def __getattr__(self, name):
        if not name.startswith("inotify_"):  # as in FreeBSD 15
            raise AttributeError(name)
        return getattr(ctypes.CDLL(None, use_errno=True), name)

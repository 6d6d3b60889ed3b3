"""Becoming a daemon: one for each role and config, as the right user, in the background."""

import contextlib
import fcntl
import os
import pwd
import resource
import stat
import sys
from collections.abc import Callable, Iterator

from saltern.config import Config
from saltern.errors import ConfigError, SalternError
from saltern.logs import Log

log = Log(__name__)


class AlreadyRunningError(SalternError):
    """Another daemon of this role uses this config."""


def become_configured_user(config: Config, *files: str) -> None:
    """As root, give the config's `user` the daemon's folders and `files`, and switch to it."""
    if not config.user or os.geteuid() != 0:
        return
    try:
        account = pwd.getpwnam(config.user)
    except KeyError:
        raise ConfigError(f"{config.conf_file}: user: '{config.user}' does not exist") from None
    if account.pw_uid == 0:
        return
    for folder, mode in (config.pki_dir, 0o700), (config.cachedir, 0o700), (config.sock_dir, 0o755):
        os.makedirs(folder, mode, exist_ok=True)
    for folder in (config.pki_dir, config.cachedir):
        _chown_tree(folder, account)
    _chown(config.sock_dir, account)
    for path in (path for path in files if "://" not in path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o640))
        _chown(path, account)
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)


def _chown_tree(folder: str, account: pwd.struct_passwd) -> None:
    """For a daemon that ran as root before. The top folder is last: it marks the work as done."""
    folder = os.path.normpath(folder)
    if os.path.realpath(folder) == folder and os.lstat(folder).st_uid != account.pw_uid:
        for _, _, names, parent in os.fwalk(folder, topdown=False):
            for name in (*names, "."):
                _chown(name, account, parent)
    _chown(folder, account)


def _chown(path: str, account: pwd.struct_passwd, parent: int | None = None) -> None:
    """Links are not followed: the user could have made one to gain some other file."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except OSError:  # a link, a socket, or gone
        return
    try:
        found = os.fstat(descriptor)
        if (found.st_uid, found.st_gid) == (account.pw_uid, account.pw_gid):
            return  # a needless change would make a database look like a copy (`store.place`)
        if stat.S_ISDIR(found.st_mode) or (stat.S_ISREG(found.st_mode) and found.st_nlink == 1):
            os.fchown(descriptor, account.pw_uid, account.pw_gid)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def only_instance(role: str, cachedir: str, pidfile: str) -> Iterator[None]:
    """Hold the role's lock. It is `lockf`, which forked children do not inherit."""
    os.makedirs(cachedir, 0o700, exist_ok=True)
    lock = os.open(os.path.join(cachedir, f"{role}.lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        pid = os.read(lock, 32).decode(errors="replace").strip() or "unknown"
        raise AlreadyRunningError(
            f"salt-{role} is already running with this config, as pid {pid}"
        ) from None
    os.ftruncate(lock, os.write(lock, f"{os.getpid()}\n".encode()))
    try:
        os.makedirs(os.path.dirname(pidfile), exist_ok=True)
        with open(pidfile, "w") as file:
            file.write(f"{os.getpid()}\n")
    except OSError as error:
        log.warning("Cannot write the pid file %s: %s", pidfile, error.strerror)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.unlink(pidfile)
        os.close(lock)


def detach() -> Callable[[], None]:
    """Go into the background, and return what to call once the daemon is up.

    The command itself waits until then, so that a failure to start shows in its exit status.
    """
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        started = os.read(reader, 1)
        os._exit(0 if started else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or 1)
    os.close(reader)
    os.setsid()

    def ready() -> None:
        close_standard_streams()
        os.write(writer, b"+")
        os.close(writer)

    return ready


def close_standard_streams() -> None:
    sys.stderr.flush()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    os.close(null)


def raise_file_limit(wanted: int) -> int:
    """Raise the limit on open files as far towards `wanted` as is allowed, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limits in ((wanted, max(wanted, hard)), (min(wanted, hard), hard)):
        if soft < limits[0]:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)
                return limits[0]
    return soft

"""Becoming a daemon: one for each role and config, as the right user, in the background."""

import contextlib
import fcntl
import os
import pwd
import resource
import stat
import sys
from collections.abc import Callable, Iterator

from saltern import logs
from saltern.config import Config
from saltern.daemon.watched_files import essential_files
from saltern.errors import ConfigError, SalternError
from saltern.logs import Log

log = Log(__name__)


class AlreadyRunningError(SalternError):
    """Another daemon of this role uses this config."""


def become_configured_user(config: Config, *files: str) -> None:
    """As root, give the config's `user` the daemon's folders and `files`, and switch to it."""
    if not (account := configured_account(config)):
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
    switch_user(account)


def configured_account(config: Config) -> pwd.struct_passwd | None:
    """The account of the config's `user`, if this process is root's and must switch to it."""
    if not config.user or os.geteuid() != 0:
        return None
    try:
        account = pwd.getpwnam(config.user)
    except KeyError:
        raise ConfigError(f"{config.conf_file}: user: '{config.user}' does not exist") from None
    return account if account.pw_uid else None


def switch_user(account: pwd.struct_passwd) -> None:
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
    """Hold the role's lock. It is `lockf`, which forked children do not inherit.

    The pid file is locked too, in case the cache is removed. Daemons with different caches may
    name the same pid file, so each locks a byte of its own.
    """
    os.makedirs(cachedir, 0o700, exist_ok=True)
    path = os.path.join(cachedir, f"{role}.lock")
    byte = int.from_bytes(os.fsencode(os.path.realpath(path))) % (2**61 - 1)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_locked(role, path, 0o600))
        essential_files.add(path)
        try:
            os.makedirs(os.path.dirname(pidfile), exist_ok=True)
            stack.enter_context(_locked(role, pidfile, 0o666, length=1, start=byte))
        except OSError as error:
            log.warning("Cannot write the pid file %s: %s", pidfile, error.strerror)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                os.unlink(pidfile)


@contextlib.contextmanager
def _locked(role: str, path: str, mode: int, length: int = 0, start: int = 0) -> Iterator[None]:
    """Lock a file, and write this process's id in it."""
    file = os.open(path, os.O_CREAT | os.O_RDWR, mode)
    try:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
        except (BlockingIOError, PermissionError):
            pid = os.read(file, 32).decode(errors="replace").strip() or "unknown"
            raise AlreadyRunningError(
                f"salt-{role} is already running with this config, as pid {pid}"
            ) from None
        os.ftruncate(file, os.write(file, f"{os.getpid()}\n".encode()))
        yield
    finally:
        os.close(file)


def detach() -> Callable[[], None]:
    """Go into the background, and return what to call once the daemon is up.

    The command itself waits until then, so that a failure to start shows in its exit status.
    """
    logs.flush()
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        started = os.read(reader, 1)
        os._exit(0 if started else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or 1)
    os.close(reader)
    os.setsid()

    def ready() -> None:
        logs.flush()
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

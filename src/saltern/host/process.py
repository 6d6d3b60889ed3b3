"""Running programs on this host.

A command stays in its job's process group, so that killing the job kills it. One with a timeout
needs a group of its own; `_own_group` ties that group's life to the job's.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from saltern.errors import CommandError, describe_os_error
from saltern.host.readings import read_once
from saltern.logs import Log

if TYPE_CHECKING:
    from pwd import struct_passwd
    from subprocess import Popen

log = Log(__name__)

_SYSTEM_PATH = ("/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin")
_LINGER = 1.0  # seconds to wait, after a command has ended, for output from its children
_LOGIN_TIMEOUT = 10
_SIGKILL = 9


class Finished(Struct, frozen=True):
    pid: int
    retcode: int  # negative if a signal ended it
    stdout: str
    stderr: str
    timed_out: bool = False


class Launch(Struct, frozen=True):
    """Where, and as whom, a program starts."""

    cwd: str | None = None
    env: Mapping[str, str] | None = None  # added to the inherited environment
    clean_env: bool = False  # inherit nothing
    prepend_path: str | None = None
    runas: str | None = None
    group: str | None = None
    umask: int | None = None
    login_shell: str = "/bin/sh"  # reads the profile of `runas`


def which(name: str) -> str | None:
    """Find a program on PATH or in the system's usual folders, which a daemon's PATH may lack."""
    folders = [""] if "/" in name else [*filter(None, os.get_exec_path()), *_SYSTEM_PATH]
    candidates = (os.path.join(folder, name) for folder in folders)
    return next((c for c in candidates if os.path.isfile(c) and os.access(c, os.X_OK)), None)


def run(
    argv: Sequence[str],
    *,
    stdin: str | bytes | None = None,
    timeout: float | None = None,
    check: bool = False,
    merge_stderr: bool = False,
    encoding: str = "utf-8",
    errors: str = "replace",
    **launch: Any,
) -> Finished:
    """Run a program to its end. Further keywords are the fields of `Launch`.

    Raises CommandError if it cannot start or, with `check`, if it fails or times out.
    """
    from subprocess import DEVNULL, PIPE, STDOUT

    feed = stdin.encode("utf-8", "surrogateescape") if isinstance(stdin, str) else stdin
    settings = _popen_settings(Launch(**launch))
    with ExitStack() as stack:
        group = stack.enter_context(_own_group()) if timeout else None
        child = _spawn(
            argv,
            stdin=PIPE if feed else DEVNULL,
            stdout=PIPE,
            stderr=STDOUT if merge_stderr else PIPE,
            process_group=group,
            **settings,
        )
        stack.enter_context(child)
        pipes = _Pipes(child, feed or b"")
        try:
            timed_out = not pipes.serve(timeout)
        finally:
            if child.poll() is None:
                _kill_tree(child.pid, group)
        out, err = (data.decode(encoding, errors) for data in pipes.collect())
    finished = Finished(child.pid, child.returncode, out, err, timed_out)
    if check and timed_out:
        raise CommandError(f"{argv[0]} timed out after {timeout:g} seconds")
    if check and finished.retcode:
        words = err.strip() or out.strip() or "it printed nothing"
        raise CommandError(f"{argv[0]} failed with status {finished.retcode}: {words}")
    return finished


def start(argv: Sequence[str], *, stdin: int | None = None, **launch: Any) -> int:
    """Start a program, discarding its output, and return its pid. `stdin` is a descriptor."""
    import warnings
    from subprocess import DEVNULL

    settings = _popen_settings(Launch(**launch))
    source = DEVNULL if stdin is None else stdin
    # `subprocess` reaps an abandoned child later, but warns of it.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        return _spawn(argv, stdin=source, stdout=DEVNULL, stderr=DEVNULL, **settings).pid


def _spawn(argv: Sequence[str], **settings: Any) -> "Popen[bytes]":
    from subprocess import Popen

    if not argv:
        raise CommandError("The command is empty")
    try:
        return Popen(argv, bufsize=0, **settings)
    except OSError as error:
        reason = error.strerror if error.filename == argv[0] else describe_os_error(error)
        raise CommandError(f"Unable to run command '{argv[0]}': {reason}") from None
    except ValueError as error:  # a NUL byte, or "=" in a variable's name
        raise CommandError(f"Unable to run command '{argv[0]}': {error}") from None


def _popen_settings(launch: Launch) -> dict[str, Any]:
    settings: dict[str, Any] = {"cwd": launch.cwd}
    env = {} if launch.clean_env else dict(os.environ)
    env.pop("NOTIFY_SOCKET", None)  # or systemd takes the command's word for the daemon's
    account = find_account(launch.runas) if launch.runas else None
    if account or launch.group:
        settings |= _credentials(account, launch.group)
    if account:
        shell = launch.login_shell
        env |= read_once(("login", account, shell), lambda: _login_environment(account, shell))
    env |= launch.env or {}
    if launch.prepend_path:
        env["PATH"] = f"{launch.prepend_path}:{env.get('PATH', os.defpath)}"
    if launch.umask is not None:
        settings["umask"] = launch.umask
    return settings | {"env": env}


def find_account(user: str) -> "struct_passwd":
    import pwd

    try:
        return pwd.getpwnam(user)
    except (KeyError, ValueError):
        raise CommandError(f"User '{user}' is not available") from None


def _credentials(account: "struct_passwd | None", group: str | None) -> dict[str, Any]:
    import grp

    uid, gid = (account.pw_uid, account.pw_gid) if account else (os.geteuid(), os.getegid())
    if group:
        try:
            gid = grp.getgrnam(group).gr_gid
        except (KeyError, ValueError):
            raise CommandError(f"Group '{group}' is not available") from None
    if os.geteuid() != 0:
        if uid != os.geteuid() or (group and gid != os.getegid()):
            raise CommandError("Only root can run a command as another user or group")
        return {}
    groups = os.getgrouplist(account.pw_name, account.pw_gid) if account else None
    return {"user": uid, "group": gid, "extra_groups": groups}


def _login_environment(account: "struct_passwd", shell: str) -> dict[str, str]:
    """What the user has after logging in: tools like rbenv and nvm live on the profile's PATH."""
    name = account.pw_name
    identity = {"HOME": account.pw_dir, "USER": name, "LOGNAME": name}
    su = which("su") if os.geteuid() == 0 else None
    if not su:
        return identity
    mark = os.urandom(8).hex()  # a profile may print anything
    script = f"printf {mark}; /usr/bin/env -0; printf {mark}"
    argv = [su, "-s", shell, "-c", script, "-", name]
    login = run(argv, cwd="/", timeout=_LOGIN_TIMEOUT, errors="surrogateescape")
    if login.stdout.count(mark) != 2:
        log.warning("Cannot read the login environment of %s: %s", name, login.stderr.strip())
        return identity
    pairs = (entry.partition("=") for entry in login.stdout.split(mark)[1].split("\0"))
    return {key: value for key, _, value in pairs if key} | identity


class _Pipes:
    """Feeds a child and gathers its output, without waiting on what it leaves running."""

    def __init__(self, child: "Popen[bytes]", feed: bytes) -> None:
        import select

        self._child, self._feed = child, memoryview(feed)
        self._poller = select.poll()
        self._outputs = (bytearray(), bytearray())
        streams = zip((child.stdout, child.stderr), self._outputs, strict=True)
        self._open = {stream.fileno(): output for stream, output in streams if stream}
        for descriptor in self._open:
            self._poller.register(descriptor, select.POLLIN)
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
            self._poller.register(child.stdin, select.POLLOUT)

    def serve(self, timeout: float | None) -> bool:
        """Return True once the child has ended, or False when the time is up."""
        from subprocess import TimeoutExpired

        deadline = time.monotonic() + (timeout or float("inf"))
        while (self._open or self._feed) and self._child.poll() is None:
            if time.monotonic() >= deadline:
                return False
            self._transfer()
        try:
            self._child.wait(deadline - time.monotonic() if timeout else None)
        except TimeoutExpired:
            return False
        return True

    def collect(self) -> tuple[bytearray, bytearray]:
        deadline = time.monotonic() + _LINGER
        while self._open and time.monotonic() < deadline:
            self._transfer()
        # Without a reader, a daemon that the command started would die of its next line.
        for descriptor in self._open:
            start([which("cat") or "cat"], stdin=descriptor, cwd="/")
        return self._outputs

    def _transfer(self) -> None:
        for descriptor, _ in self._poller.poll(50):
            if descriptor not in self._open:
                self._write(descriptor)
            elif data := os.read(descriptor, 1 << 16):
                self._open[descriptor] += data
            else:
                self._poller.unregister(descriptor)
                del self._open[descriptor]

    def _write(self, descriptor: int) -> None:
        try:
            self._feed = self._feed[os.write(descriptor, self._feed) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._feed = self._feed[:0]
        if not self._feed and self._child.stdin:
            self._poller.unregister(descriptor)
            self._child.stdin.close()


@contextmanager
def _own_group() -> Iterator[int]:
    """Yield a new process group, whose leader kills it unless this block ends normally."""
    from subprocess import DEVNULL, PIPE

    script = "trap '' HUP INT TERM; read -r _ || kill -9 0"
    leader = _spawn(
        ["/bin/sh", "-c", script], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0
    )
    with leader:
        yield leader.pid
        leader.communicate(b"\n")


def _kill_tree(pid: int, group: int | None) -> None:
    """The group holds the command's orphans; its family, those that began a session."""
    import psutil

    family = []
    with suppress(psutil.Error):
        command = psutil.Process(pid)
        family = [command, *command.children(recursive=True)]
    if group:
        os.killpg(group, _SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()

"""A process that has imported what workers need, and forks them.

It splits off before the daemon has a thread, a ZeroMQ context or a database connection, none of
which survive a fork.
"""

import contextlib
import errno
import gc
import os
import signal
import socket
import time
from collections.abc import Callable, Sequence
from functools import partial

from saltern import logs
from saltern.daemon.lifecycle import close_standard_streams
from saltern.errors import CommandError
from saltern.logs import Log, Throttled

log = Log(__name__)

# A worker gets its socket to the daemon, and any further descriptors that were passed.
Worker = Callable[[socket.socket, Sequence[int]], None]

_DAEMON_SIGNALS = (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class ForkServer:
    """With `ends_workers`, workers are killed when the daemon ends, however it does."""

    def __init__(
        self, warm_up: Callable[[], Worker], quiet: bool = False, ends_workers: bool = False
    ) -> None:
        self._ends_workers = ends_workers
        logs.flush()  # so that no thread is writing
        self.control, theirs = socket.socketpair()
        gc.freeze()  # the collector would write to every page that the two processes share
        self._pid = os.fork()
        if self._pid == 0:
            self.control.close()
            _then_exit(lambda: _serve(theirs, warm_up, quiet, ends_workers))
        theirs.close()

    def spawn(self, *descriptors: int) -> socket.socket:
        """Start a worker in a session of its own. The socket closes when it dies."""
        try:
            ours, theirs = socket.socketpair()
            with theirs, contextlib.ExitStack() as on_failure:
                on_failure.callback(ours.close)
                passed = [theirs.fileno(), *descriptors]
                socket.send_fds(self.control, [b"+"], passed, socket.MSG_DONTWAIT)
                on_failure.pop_all()
        except OSError as error:
            raise CommandError(f"Cannot start a worker process: {error.strerror}") from None
        return ours

    def close(self) -> None:
        self.control.close()
        deadline = time.monotonic() + (1 if self._ends_workers else 0)
        while time.monotonic() < deadline:
            if not _is_running_child(self._pid):
                return
            time.sleep(0.005)
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


def _serve(
    control: socket.socket, warm_up: Callable[[], Worker], quiet: bool, ends_workers: bool
) -> None:
    os.setsid()
    os.chdir("/")
    if quiet:
        close_standard_streams()
    # It ends with the daemon, when `control` closes, and the kernel reaps its children.
    for number in _DAEMON_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    worker = warm_up()
    gc.freeze()
    throttled_log, workers = Throttled(log), list[int]()
    while (request := socket.recv_fds(control, 1, 4))[0]:
        _, descriptors, flags, _ = request
        try:
            pid = _fork(worker, control, descriptors, flags)
        except OSError as error:
            throttled_log.error(error.errno, "Cannot fork a worker: %s", error.strerror)
            logs.flush()  # before the next request takes the descriptor that the log needs
            continue
        if ends_workers:
            workers = [*filter(_is_running_child, workers), pid]
    for pid in filter(_is_running_child, workers):
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def _fork(worker: Worker, control: socket.socket, descriptors: list[int], flags: int) -> int:
    try:
        if flags & socket.MSG_CTRUNC:  # the kernel had no room for the descriptors
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        if (pid := os.fork()) == 0:
            control.close()
            _then_exit(partial(_work, worker, descriptors))
        return pid
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _is_running_child(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False


def _work(worker: Worker, descriptors: list[int]) -> None:
    os.setsid()
    for number in _DAEMON_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    worker(socket.socket(fileno=descriptors[0]), descriptors[1:])


def _then_exit(work: Callable[[], None]) -> None:
    """Run a forked child to its end: it must never return into its parent's stack."""
    status = 1
    try:
        work()
        status = 0
    except BaseException:
        log.exception("A worker process failed")
    finally:
        logs.flush()
        os._exit(status)

"""Collecting grains in a process of their own, so that one which hangs or crashes is named."""

import _thread
import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import NoReturn

from saltern import logs
from saltern.client.channel import Channel
from saltern.errors import LinkError, describe_os_error
from saltern.host.kernel import resident_bytes
from saltern.minion.collected import Collected, too_slow

MAX_MEMORY = 2**30  # bytes that collecting may add to a process
_CHECK_INTERVAL = 0.2

Collect = Callable[[Callable[[str], object]], Collected]  # it names each step as that begins


def collect_in_child(collect: Collect, limit: float) -> Collected:
    try:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                if (pid := os.fork()) == 0:
                    ours.close()
                    _run_child(collect, theirs)
            return _follow_child(pid, Channel(ours, "process that collects grains"), limit)
    except OSError as error:
        return Collected(fault=f"Cannot start collecting them: {describe_os_error(error)}")


def _run_child(collect: Collect, connection: socket.socket) -> NoReturn:
    def end_with_parent() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
        os.killpg(0, signal.SIGKILL)

    try:
        os.setsid()  # so that the commands which a grain runs can be killed with it
        _thread.start_new_thread(end_with_parent, ())
        parent = Channel(connection, "job")
        try:
            collected = collect(parent.write)
            logs.flush()  # what the grains logged; the parent ends this process once it has them
            parent.write(collected)
        except Exception as error:  # noqa: BLE001 - `os._exit` would otherwise hide it
            parent.write(Collected(fault=f"{type(error).__name__}: {error}"))
        os._exit(0)
    finally:
        os._exit(1)


def _follow_child(pid: int, child: Channel, limit: float) -> Collected:
    step, deadline = "The core grains", time.monotonic() + limit
    most = resident_bytes(os.getpid()) + MAX_MEMORY
    while True:
        try:
            message: Collected | str = child.read(Collected | str, _CHECK_INTERVAL)
        except TimeoutError:
            if time.monotonic() > deadline:
                return _kill(pid, too_slow(step, limit))
            if resident_bytes(pid) > most:
                return _kill(pid, f"{step} took more than {MAX_MEMORY >> 20} MiB of memory")
            continue
        except LinkError:
            return Collected(fault=f"{step} crashed ({_reap(pid)})")
        if isinstance(message, Collected):
            _reap(pid)
            return message
        step, deadline = message, time.monotonic() + limit


def _kill(pid: int, fault: str) -> Collected:
    """It is not waited for, as it may be stuck in the kernel."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    return Collected(fault=fault)


def _reap(pid: int) -> str:
    try:
        os.kill(pid, signal.SIGKILL)  # in case it has only closed its connection
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except (ChildProcessError, ProcessLookupError):  # this program ignores SIGCHLD
        return "cause unknown"
    return f"signal {-status}" if status < 0 else f"exit status {status}"

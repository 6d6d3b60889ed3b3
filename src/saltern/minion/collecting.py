"""Collecting grains in a process of their own, so that one which hangs or crashes is named."""

import _thread
import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import NoReturn

from msgspec import Struct

from saltern import logs
from saltern.client.channel import Channel
from saltern.compat import UserCode
from saltern.config import MinionConfig
from saltern.errors import LinkError, SalternError, describe_os_error
from saltern.grains import Grains, collect_grains
from saltern.grains.core import core_grains
from saltern.grains.last import read_last_grains
from saltern.grains.trace import Trace
from saltern.host.kernel import resident_bytes
from saltern.messages.codec import pack, unpack
from saltern.registry import Context

MAX_MEMORY = 2**30  # bytes that collecting may add to a process
_CHECK_INTERVAL = 0.2
_CORE_TIMEOUT = 3.0  # for a second attempt, which must not delay the link for long

Collect = Callable[[Trace], Grains]


class Collected(Struct):
    grains: bytes = b""  # packed; with a fault, as many as there are
    fault: str = ""  # why they are incomplete
    givers: list[str] = []
    failures: dict[str, str] = {}  # users' code that raised an error, and so gave nothing

    @property
    def warnings(self) -> list[str]:
        return [f"The grains of {name} are missing: {why}" for name, why in self.failures.items()]


def collect_host_grains(
    ctx: Context, config: MinionConfig, limit: float, isolate: bool
) -> Collected:
    """`limit` is for each step. Users' grains are always isolated."""
    code = UserCode(ctx)

    def collect(trace: Trace) -> Grains:
        return collect_grains(config, lambda core: code.grains(core, trace), begin=trace.begin)

    if isolate or code.sources("grains"):
        collected = _collect_in_child(config, collect, limit)
    else:
        collected = collect_here(config, collect)
    # A function that has never given this host a grain takes none away by failing.
    givers = read_last_grains(config).givers if collected.failures else []
    for name, cause in collected.failures.items():
        if any(name in (giver, giver.partition(".")[0]) for giver in givers):
            collected.fault = collected.fault or f"The custom grain {name} failed: {cause}"
    return collected


def collect_core_grains(config: MinionConfig) -> bytes:
    """Enough to choose a package manager, for a host that has never had complete grains."""
    limit = min(config.grains_timeout, _CORE_TIMEOUT)
    collected = _collect_in_child(config, lambda trace: core_grains(config, trace.begin), limit)
    return collected.grains or pack({"id": config.id})


def collect_here(
    config: MinionConfig, collect: Collect, begin: Callable[[str], object] = lambda _: None
) -> Collected:
    trace = Trace(begin)
    try:
        grains = collect(trace)
    except SalternError as error:
        return Collected(fault=str(error))
    except OSError as error:
        return Collected(fault=describe_os_error(error))
    except RecursionError:
        return Collected(fault="A grain contains itself, or is nested too deeply")
    packed = pack(grains)
    if fault := _why_unusable(grains, packed, trace, config.is_masterless):
        return Collected(fault=fault)
    return Collected(packed, "", trace.givers, trace.failures)


def too_slow(step: str, limit: float) -> str:
    return f"{step} did not finish within grains_timeout, {limit:g} s"


def _why_unusable(grains: Grains, packed: bytes, trace: Trace, is_masterless: bool) -> str:
    def named(key: object) -> str:
        origin = f", from {trace.origins[key]}," if key in trace.origins else ""
        return f"The grain {key!r:.100}{origin}"

    if not is_masterless:
        from saltern.messages.link import MAX_GRAINS_BYTES

        if len(packed) > MAX_GRAINS_BYTES:
            size, key = max(((len(pack(grains[key])), key) for key in grains), key=lambda e: e[0])
            return f"{named(key)} takes {size} bytes; all together may take {MAX_GRAINS_BYTES}"
    if not _is_readable(packed):
        key = next((key for key in grains if not _is_readable(pack({key: grains[key]}))), "")
        return f"{named(key)} holds something that cannot be sent"
    return ""


def _is_readable(packed: bytes) -> bool:
    try:
        unpack(packed)
    except LinkError:
        return False
    return True


def _collect_in_child(config: MinionConfig, collect: Collect, limit: float) -> Collected:
    try:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                if (pid := os.fork()) == 0:
                    ours.close()
                    _run_child(config, collect, theirs)
            return _follow_child(pid, Channel(ours, "process that collects grains"), limit)
    except OSError as error:
        return Collected(fault=f"Cannot start collecting them: {describe_os_error(error)}")


def _run_child(config: MinionConfig, collect: Collect, connection: socket.socket) -> NoReturn:
    def end_with_parent() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
        os.killpg(0, signal.SIGKILL)

    try:
        os.setsid()  # so that the commands which a grain runs can be killed with it
        _thread.start_new_thread(end_with_parent, ())
        parent = Channel(connection, "job")
        try:
            collected = collect_here(config, collect, parent.write)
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

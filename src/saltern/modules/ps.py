"""Processes and the resources that they use, on any system that psutil knows."""

import os
import re
import signal as signals
import time
from contextlib import suppress
from typing import Any

import psutil

from saltern.errors import ArgumentError, CommandError
from saltern.registry import Context, execution
from saltern.registry.types import Names


@execution("ps.pgrep", effect="reads")
def pgrep(
    ctx: Context,
    pattern: str,
    user: str | None = None,
    full: bool = False,
    pattern_is_regex: bool = False,
) -> list[int] | None:
    """List the pids whose name, or with `full` command line, holds `pattern`; None if none do.

    Example: salt '*' ps.pgrep nginx user=www-data
    """
    wanted = compile_pattern(pattern if pattern_is_regex else re.escape(pattern))
    return [process.pid for process in _matching(wanted, user, full)] or None


@execution("ps.pkill", effect="writes")
def pkill(
    ctx: Context, pattern: str, user: str | None = None, signal: Any = 15, full: bool = False
) -> dict[str, list[int]] | None:
    """Signal the processes that `ps.pgrep` finds. `signal` is a number or a name.

    Example: salt '*' ps.pkill nginx signal=HUP
    """
    if not pattern.strip():
        raise ArgumentError("ps.pkill: an empty pattern would match every process")
    number = _signal_number(signal)
    killed, refused = [], []
    for process in _matching(re.compile(re.escape(pattern)), user, full):
        try:
            process.send_signal(number)
            killed.append(process.pid)
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            refused.append(process.pid)
    if refused:
        raise CommandError(f"Not permitted to signal {refused}; signalled {killed}")
    return {"killed": killed} if killed else None


@execution("ps.kill_pid", effect="writes")
def kill_pid(ctx: Context, pid: int, signal: Any = 15) -> bool:
    """Signal one process; False if there is none with this pid.

    Example: salt web01 ps.kill_pid 4242 signal=9
    """
    number = _signal_number(signal)
    try:
        _process(pid).send_signal(number)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        raise CommandError(f"Not permitted to signal process {pid}") from None
    return True


@execution("ps.get_pid_list", effect="reads")
def get_pid_list(ctx: Context) -> list[int]:
    """List every pid.

    Example: salt '*' ps.get_pid_list
    """
    return psutil.pids()


@execution("ps.proc_info", effect="reads")
def proc_info(ctx: Context, pid: int, attrs: Names | None = None) -> dict[str, Any]:
    """Describe a process. `attrs` lists the attributes of psutil's Process to give; default, all.

    Example: salt web01 ps.proc_info 1 attrs='[name, cmdline]'
    """
    try:
        found = _process(pid).as_dict(None if attrs is None else list(attrs))
    except psutil.Error as error:
        raise CommandError(str(error)) from None
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"ps.proc_info: {error}") from None
    return {name: _plain(value) for name, value in found.items()}


@execution("ps.status", effect="reads")
def status(ctx: Context, status: str) -> list[dict[str, Any]]:
    """List the processes that are running, sleeping, stopped, zombie and so on.

    Example: salt '*' ps.status zombie
    """
    found = psutil.process_iter(["name", "status"])
    return [{"pid": p.pid, "name": p.info["name"]} for p in found if p.info["status"] == status]


@execution("ps.top", effect="reads")
def top(ctx: Context, num_processes: int = 5, interval: float = 3) -> list[dict[str, Any]]:
    """Describe the processes that use the most processor time over `interval` seconds.

    Example: salt '*' ps.top 10 interval=1
    """
    before = _processor_seconds()
    time.sleep(max(interval, 0))
    used = {process: now - before.get(process, 0) for process, now in _processor_seconds().items()}
    busiest: list[dict[str, Any]] = []
    for process in sorted(used, key=lambda process: -used[process]):
        if len(busiest) >= num_processes:
            break
        with suppress(psutil.Error):
            busiest.append(_summary(process))
    return busiest


@execution("ps.psaux", effect="reads")
def psaux(ctx: Context, name: str) -> list[Any]:
    """Give the pattern, the lines of `ps aux` that match it, and their count.

    Example: salt '*' ps.psaux 'www-data.+nginx'
    """
    pattern, own = compile_pattern(name), [str(os.getpid())]
    lines = [x for x in _lines_of("ps", "auxww") if pattern.search(x) and x.split()[1:2] != own]
    return [name, lines, f"{len(lines)} occurrence(s)."]


@execution("ps.lsof", effect="reads")
def lsof(ctx: Context, name: str) -> list[str]:
    """Give a program's name, and what `lsof` says that it has open.

    Example: salt '*' ps.lsof nginx
    """
    from saltern.host.process import run

    return [name, run(["lsof", f"-c{name}"]).stdout.rstrip()]


@execution("ps.netstat", effect="reads")
def netstat(ctx: Context, name: str) -> list[Any]:
    """Give a program's name, and the lines of `netstat` that mention it.

    Example: salt '*' ps.netstat nginx
    """
    return [name, [line for line in _lines_of("netstat", "-nap") if name in line]]


@execution("ps.ss", effect="reads")
def ss(ctx: Context, name: str) -> list[Any]:
    """Give a program's name, and the lines of `ss` that mention it.

    Example: salt '*' ps.ss nginx
    """
    return [name, [line for line in _lines_of("ss", "-neap") if name in line]]


@execution("ps.cpu_percent", effect="reads")
def cpu_percent(ctx: Context, interval: float = 0.1, per_cpu: bool = False) -> float | list[float]:
    """Measure how busy the processors are over `interval` seconds.

    Example: salt '*' ps.cpu_percent per_cpu=True
    """
    interval = max(interval, 0)
    return psutil.cpu_percent(interval, True) if per_cpu else psutil.cpu_percent(interval)


@execution("ps.cpu_times", effect="reads")
def cpu_times(ctx: Context, per_cpu: bool = False) -> Any:
    """Give the seconds that the processors have spent in each mode.

    Example: salt '*' ps.cpu_times
    """
    if per_cpu:
        return [times._asdict() for times in psutil.cpu_times(True)]
    return psutil.cpu_times()._asdict()


@execution("ps.num_cpus", effect="reads")
def num_cpus(ctx: Context) -> int | None:
    """Count the processors.

    Example: salt '*' ps.num_cpus
    """
    return psutil.cpu_count()


@execution("ps.virtual_memory", effect="reads")
def virtual_memory(ctx: Context) -> dict[str, Any]:
    """Give the use of memory, in bytes.

    Example: salt '*' ps.virtual_memory
    """
    return psutil.virtual_memory()._asdict()


@execution("ps.swap_memory", effect="reads")
def swap_memory(ctx: Context) -> dict[str, Any]:
    """Give the use of swap, in bytes.

    Example: salt '*' ps.swap_memory
    """
    return psutil.swap_memory()._asdict()


@execution("ps.total_physical_memory", effect="reads")
def total_physical_memory(ctx: Context) -> int:
    """Give the size of memory, in bytes.

    Example: salt '*' ps.total_physical_memory
    """
    return psutil.virtual_memory().total


@execution("ps.disk_partitions", effect="reads")
def disk_partitions(ctx: Context, all: bool = False) -> list[dict[str, Any]]:
    """List the mounted devices; with `all`, virtual file systems too.

    Example: salt '*' ps.disk_partitions
    """
    return [partition._asdict() for partition in psutil.disk_partitions(all)]


@execution("ps.disk_usage", effect="reads")
def disk_usage(ctx: Context, path: str) -> dict[str, Any]:
    """Give the use of the file system that holds `path`, in bytes.

    Example: salt '*' ps.disk_usage /var
    """
    return psutil.disk_usage(path)._asdict()


@execution("ps.disk_partition_usage", effect="reads")
def disk_partition_usage(ctx: Context, all: bool = False) -> list[dict[str, Any]]:
    """Do as `ps.disk_partitions`, and add each one's use.

    Example: salt '*' ps.disk_partition_usage
    """
    partitions = disk_partitions(ctx, all)
    for partition in partitions:
        with suppress(OSError):
            partition |= disk_usage(ctx, partition["mountpoint"])
    return partitions


@execution("ps.disk_io_counters", effect="reads")
def disk_io_counters(ctx: Context, device: str | None = None) -> dict[str, Any] | bool:
    """Give the counters of all disks together, or of one; False if there is no such disk.

    Example: salt '*' ps.disk_io_counters sda
    """
    found = psutil.disk_io_counters(True).get(device) if device else psutil.disk_io_counters()
    return found._asdict() if found else False


@execution("ps.network_io_counters", effect="reads")
def network_io_counters(ctx: Context, interface: str | None = None) -> dict[str, Any] | bool:
    """Give the counters of all interfaces together, or of one; False if there is no such one.

    Example: salt '*' ps.network_io_counters eth0
    """
    found = psutil.net_io_counters(True).get(interface) if interface else psutil.net_io_counters()
    return found._asdict() if found else False


@execution("ps.boot_time", effect="reads")
def boot_time(ctx: Context, time_format: str | None = None) -> int | str:
    """Tell when the host booted: in seconds since 1970, or in a strftime format.

    Example: salt '*' ps.boot_time '%Y-%m-%d'
    """
    booted = int(psutil.boot_time())
    return time.strftime(time_format, time.localtime(booted)) if time_format else booted


@execution("ps.get_users", effect="reads")
def get_users(ctx: Context) -> list[dict[str, Any]]:
    """List the login sessions.

    Example: salt '*' ps.get_users
    """
    return [session._asdict() for session in psutil.users()]


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ArgumentError(f"'{pattern}' is not a regular expression: {error}") from None


def _matching(pattern: re.Pattern[str], user: str | None, full: bool) -> list[psutil.Process]:
    """Never this process: the command line of `salt-call` holds the pattern."""
    return [
        process
        for process in psutil.process_iter(["name", "cmdline", "username"], ad_value="")
        if process.pid != os.getpid()
        and user in (None, process.info["username"])
        and pattern.search(" ".join(process.info["cmdline"]) if full else process.info["name"])
    ]


def _process(pid: int) -> psutil.Process:
    if pid <= 0:  # to the kernel, these mean whole groups of processes
        raise ArgumentError(f"{pid} is not the id of a process")
    return psutil.Process(pid)


def _signal_number(signal: Any) -> int:
    text = str(signal).upper().removeprefix("SIG")
    if text.isdecimal() and int(text) < signals.NSIG:
        return int(text)
    if f"SIG{text}" in signals.Signals.__members__:
        return signals.Signals[f"SIG{text}"]
    raise ArgumentError(f"'{signal}' is not a signal")


def _processor_seconds() -> dict[psutil.Process, float]:
    found = psutil.process_iter(["cpu_times"])
    return {each: sum(times[:2]) for each in found if (times := each.info["cpu_times"])}


def _summary(process: psutil.Process) -> dict[str, Any]:
    return {
        "cmd": process.cmdline() or process.name(),
        "user": process.username(),
        "status": process.status(),
        "pid": process.pid,
        "create_time": process.create_time(),
        "cpu": process.cpu_times()._asdict(),
        "mem": process.memory_info()._asdict(),
    }


def _plain(value: Any) -> Any:
    """psutil's named tuples and enumerations, as data that can be sent."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return getattr(value, "value", value)


def _lines_of(program: str, options: str) -> list[str]:
    from saltern.host.process import run

    return run([program, options], check=True).stdout.splitlines()

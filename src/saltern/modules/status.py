"""How this host is doing. Where Salt reports a table of Linux's /proc, so does this."""

import os
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import CommandError
from saltern.registry import Context, execution

_CPU_TIMES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
_DISK_COLUMNS = (
    *("major", "minor", "device", "reads_issued", "reads_merged", "sectors_read"),
    *("ms_spent_reading", "writes_completed", "writes_merged", "sectors_written"),
    *("ms_spent_writing", "io_in_progress", "ms_spent_in_io", "weighted_ms_spent_in_io"),
)
_NET_COLUMNS = (
    *("rx_bytes", "rx_packets", "rx_errs", "rx_drop", "rx_fifo", "rx_frame", "rx_compressed"),
    *("rx_multicast", "tx_bytes", "tx_packets", "tx_errs", "tx_drop", "tx_fifo", "tx_colls"),
    *("tx_carrier", "tx_compressed"),
)
_PORTABLE_NET_COLUMNS = {
    "rx_bytes": "bytes_recv",
    "rx_packets": "packets_recv",
    "rx_errs": "errin",
    "rx_drop": "dropin",
    "tx_bytes": "bytes_sent",
    "tx_packets": "packets_sent",
    "tx_errs": "errout",
    "tx_drop": "dropout",
}


@execution("status.time", effect="reads")
def time_(ctx: Context, format: str = "%A, %d. %B %Y %I:%M%p") -> str:
    """Give the local time, in a strftime format.

    Example: salt '*' status.time '%s'
    """
    from datetime import datetime

    return datetime.now().astimezone().strftime(format)


@execution("status.uptime", effect="reads")
def uptime(ctx: Context) -> dict[str, Any]:
    """Tell how long the host has been up, since when (in UTC), and how many are logged in.

    Example: salt '*' status.uptime
    """
    import psutil

    booted = int(psutil.boot_time())
    seconds = int(time.time()) - booted
    return {
        "seconds": seconds,
        "since_iso": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(booted)),
        "since_t": booted,
        "days": seconds // 86400,
        "time": f"{seconds % 86400 // 3600}:{seconds % 3600 // 60}",
        "users": len(psutil.users()),
    }


@execution("status.loadavg", effect="reads")
def loadavg(ctx: Context) -> dict[str, float]:
    """Give the load over the last 1, 5 and 15 minutes.

    Example: salt '*' status.loadavg
    """
    return dict(zip(("1-min", "5-min", "15-min"), os.getloadavg(), strict=True))


@execution("status.nproc", effect="reads")
def nproc(ctx: Context) -> int:
    """Count the processors.

    Example: salt '*' status.nproc
    """
    return os.cpu_count() or 0


@execution("status.version", effect="reads")
def version(ctx: Context) -> str:
    """Give the kernel's description of itself.

    Example: salt '*' status.version
    """
    return "\n".join(_kernel_table("version")) or os.uname().version


@execution("status.cpuinfo", effect="reads")
def cpuinfo(ctx: Context) -> dict[str, Any]:
    """Describe the last processor.

    Example: salt '*' status.cpuinfo
    """
    pairs = (line.partition(":") for line in _kernel_table("cpuinfo") if line)
    found: dict[str, Any] = {key.strip(): value.strip() for key, _, value in pairs}
    if "flags" in found:
        found["flags"] = found["flags"].split()
    return found or {"hw.model": ctx.grains.get("cpu_model", ""), "hw.ncpu": str(nproc(ctx))}


@execution("status.cpustats", effect="reads")
def cpustats(ctx: Context) -> dict[str, Any]:
    """Give the processors' counters since boot. Times are in clock ticks.

    Example: salt '*' status.cpustats
    """
    found: dict[str, Any] = {}
    for name, *words in map(str.split, _kernel_table("stat")):
        numbers = [int(word) for word in words]
        if name == "cpu":
            found[name] = dict(zip(_CPU_TIMES, numbers, strict=False))
        elif name in ("intr", "softirq"):
            found[name] = {
                "total": numbers[0],
                "irqs" if name == "intr" else "softirqs": numbers[1:],
            }
        else:
            found[name] = numbers[0]
    if found:
        return found
    import psutil

    ticks = os.sysconf("SC_CLK_TCK")
    times = {name: round(value * ticks) for name, value in psutil.cpu_times()._asdict().items()}
    return {"cpu": times, "ctxt": psutil.cpu_stats().ctx_switches, "btime": int(psutil.boot_time())}


@execution("status.meminfo", effect="reads")
def meminfo(ctx: Context) -> dict[str, dict[str, str]]:
    """Give the memory counters, each as a value and a unit.

    Example: salt '*' status.meminfo
    """
    rows = [line.split() for line in _kernel_table("meminfo")]
    if not rows:
        import psutil

        memory, swap = psutil.virtual_memory(), psutil.swap_memory()
        sizes = {"MemTotal": memory.total, "MemFree": memory.free, "MemAvailable": memory.available}
        sizes |= {"SwapTotal": swap.total, "SwapFree": swap.free}
        rows = [[name, str(size // 1024), "kB"] for name, size in sizes.items()]
    return {
        name.rstrip(":"): dict(zip(("value", "unit"), rest, strict=False)) for name, *rest in rows
    }


@execution("status.vmstats", effect="reads")
def vmstats(ctx: Context) -> dict[str, int]:
    """Give Linux's counters of virtual memory; elsewhere, nothing.

    Example: salt '*' status.vmstats
    """
    return {name: int(value) for name, value in map(str.split, _kernel_table("vmstat"))}


@execution("status.diskstats", effect="reads")
def diskstats(ctx: Context) -> dict[str, dict[str, Any]]:
    """Give each block device's counters.

    Example: salt '*' status.diskstats
    """
    if rows := [line.split() for line in _kernel_table("diskstats")]:
        return {row[2]: dict(zip(_DISK_COLUMNS, map(_number, row), strict=False)) for row in rows}
    import psutil

    return {
        device: {
            "device": device,
            "reads_issued": counters.read_count,
            "sectors_read": counters.read_bytes // 512,
            "writes_completed": counters.write_count,
            "sectors_written": counters.write_bytes // 512,
        }
        for device, counters in psutil.disk_io_counters(perdisk=True).items()
    }


@execution("status.diskusage", effect="reads")
def diskusage(ctx: Context, *args: Any) -> dict[str, dict[str, int]]:
    """Give the available and total bytes of paths, or of file system types (globs); default, all.

    Example: salt '*' status.diskusage / 'ext?'
    """
    import psutil

    wanted = [str(each) for each in args] or ["*"]
    types = [each for each in wanted if not each.startswith("/")]
    sizes = {each: os.statvfs(each) for each in wanted if each.startswith("/")}
    for mount in psutil.disk_partitions(all=True):
        if any(fnmatchcase(mount.fstype, pattern) for pattern in types):
            with suppress(OSError):  # another user's FUSE mount, or one that has just gone
                sizes[mount.mountpoint] = os.statvfs(mount.mountpoint)
    return {
        path: {"available": size.f_bavail * size.f_frsize, "total": size.f_blocks * size.f_frsize}
        for path, size in sizes.items()
    }


@execution("status.netdev", effect="reads")
def netdev(ctx: Context) -> dict[str, dict[str, Any]]:
    """Give each network interface's counters.

    Example: salt '*' status.netdev
    """
    if lines := _kernel_table("net/dev")[2:]:
        rows = {line.rpartition(":")[0].strip(): line.rpartition(":")[2].split() for line in lines}
        return {
            name: {"iface": name, **dict(zip(_NET_COLUMNS, map(int, row), strict=False))}
            for name, row in rows.items()
        }
    import psutil

    return {
        name: {"iface": name} | {k: getattr(counters, v) for k, v in _PORTABLE_NET_COLUMNS.items()}
        for name, counters in psutil.net_io_counters(pernic=True).items()
    }


@execution("status.netstats", effect="reads")
def netstats(ctx: Context) -> dict[str, dict[str, int]]:
    """Give Linux's extended counters for each protocol; elsewhere, nothing.

    Example: salt '*' status.netstats
    """
    rows = [line.split() for line in _kernel_table("net/netstat")]
    return {
        names[0].rstrip(":"): dict(zip(names[1:], map(int, values[1:]), strict=False))
        for names, values in zip(rows[::2], rows[1::2], strict=False)
    }


@execution("status.procs", effect="reads")
def procs(ctx: Context) -> dict[str, dict[str, str]]:
    """Give the user and command line of each process, by pid.

    Example: salt '*' status.procs
    """
    import psutil

    return {
        str(process.pid): {
            "user": process.info["username"] or "",
            "cmd": " ".join(process.info["cmdline"] or ()) or f"[{process.info['name']}]",
        }
        for process in psutil.process_iter(["username", "cmdline", "name"])
    }


@execution("status.pid", effect="reads")
def pid(ctx: Context, sig: str) -> str:
    """Give the pids, one a line, whose user and command line match a regular expression.

    Example: salt '*' status.pid 'nginx: worker'
    """
    from saltern.modules.ps import compile_pattern

    pattern, own = compile_pattern(sig), str(os.getpid())
    lines = {key: f"{each['user']} {each['cmd']}" for key, each in procs(ctx).items() if key != own}
    return "\n".join(key for key, line in lines.items() if pattern.search(line))


@execution("status.w", effect="reads")
def w(ctx: Context) -> list[dict[str, str]]:
    """List who is logged in, and what they are doing.

    Example: salt '*' status.w
    """
    from saltern.host.process import run

    if os.uname().sysname == "Linux":
        options, columns = "-fh", ["user", "tty", "login", "idle", "jcpu", "pcpu", "what"]
    else:
        options, columns = "-h", ["user", "tty", "from", "login", "idle", "what"]
    lines = run(["w", options], check=True).stdout.splitlines()
    return [dict(zip(columns, line.split(None, len(columns) - 1), strict=False)) for line in lines]


@execution("status.all_status", effect="reads")
def all_status(ctx: Context) -> dict[str, Any]:
    """Give most of the other status reports at once.

    Example: salt '*' status.all_status
    """
    reports: dict[str, Any] = {}
    for name in (
        *("cpuinfo", "cpustats", "diskstats", "diskusage", "loadavg", "meminfo"),
        *("netdev", "netstats", "uptime", "vmstats", "w"),
    ):
        try:
            reports[name] = ctx.call(f"status.{name}")
        except CommandError as error:  # small images have no `w`
            reports[name] = str(error)
    return reports


@execution("status.custom", effect="reads")
def custom(ctx: Context) -> dict[str, Any]:
    """Give the figures that settings such as `status.loadavg.custom: [1-min]` choose.

    Example: salt '*' status.custom
    """
    chosen: dict[str, Any] = {}
    for setting, keys in ctx.call("config.dot_vals", "status").items():
        function, _, last = setting.rpartition(".")
        if last == "custom" and function not in ("status", "status.custom"):
            report = ctx.read_only.call(function)
            chosen |= {key: report.get(key, "UNKNOWN") for key in as_list(keys)}
    return chosen


def _kernel_table(name: str) -> list[str]:
    """The lines of a file in Linux's /proc; none on a system that lacks it."""
    try:
        with open(f"/proc/{name}", encoding="utf-8", errors="replace") as file:
            return file.read().splitlines()
    except FileNotFoundError:
        return []


def _number(word: str) -> int | str:
    return int(word) if word.isdecimal() else word

"""ps, status and disk, checked against /proc, the standard library and the system's tools."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
import uuid
from collections import namedtuple
from pathlib import Path

import psutil
import pytest
from support.stand_ins import put_on_path
from support.throwaway import require_tools

from saltern.host.process import which

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="compares with Linux's /proc")


def proc_rows(name):
    return [line.replace(":", " ").split() for line in Path("/proc", name).read_text().splitlines()]


def proc_number(name, label, column=1):
    return next(int(row[column]) for row in proc_rows(name) if row[0] == label)


def mounts():
    return {row[1]: row[2] for row in map(str.split, Path("/proc/mounts").read_text().splitlines())}


def user_seconds():
    return proc_number("stat", "cpu") / os.sysconf("SC_CLK_TCK")


def octets_received():
    names, values = (row for row in proc_rows("net/netstat") if row[0] == "IpExt")
    return int(values[names.index("InOctets")])


@pytest.mark.parametrize(
    ("function", "args", "pick", "read"),
    [
        ("ps.cpu_times", [], lambda it: it["user"], user_seconds),
        (
            "ps.network_io_counters",
            ["lo"],
            lambda it: it["bytes_recv"],
            lambda: proc_number("net/dev", "lo"),
        ),
        ("status.vmstats", [], lambda it: it["pgfault"], lambda: proc_number("vmstat", "pgfault")),
        ("status.netstats", [], lambda it: it["IpExt"]["InOctets"], octets_received),
        ("status.time", ["%s"], int, lambda: int(time.time())),
    ],
)
def test_a_counter_lies_between_two_readings(site, function, args, pick, read):
    before = read()
    assert before <= pick(site.call(function, *args)) <= read()


def test_sizes_and_counts(site):
    processors = sum(row[0].startswith("cpu") for row in proc_rows("stat")) - 1
    assert site.call("ps.num_cpus") == site.call("status.nproc") == processors
    assert len(site.call("ps.cpu_times", per_cpu=True)) == processors
    assert site.call("ps.virtual_memory")["total"] == proc_number("meminfo", "MemTotal") * 1024
    assert site.call("ps.swap_memory")["total"] == proc_number("meminfo", "SwapTotal") * 1024
    assert site.call("ps.network_io_counters", "nic9") is False


def test_boot_time(site):
    booted = proc_number("stat", "btime")
    assert site.call("ps.boot_time") == pytest.approx(booted, abs=1)  # the kernel rounds it anew
    assert site.call("ps.boot_time", "%Y-%m") == time.strftime("%Y-%m", time.localtime(booted))


def test_load(site, monkeypatch):
    monkeypatch.setattr(os, "getloadavg", lambda: (0.5, 1.5, 2.5))
    assert site.call("status.loadavg") == {"1-min": 0.5, "5-min": 1.5, "15-min": 2.5}


@pytest.fixture
def sample_proc(site, monkeypatch):
    """Have psutil read the folder `proc` of the site."""
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(site.root / "proc"))


@pytest.mark.parametrize(("per_cpu", "want"), [(False, 25), (True, [50, 0])])
def test_processor_use_over_an_interval(site, sample_proc, monkeypatch, per_cpu, want):
    def write_ticks(**busy_and_idle):
        rows = (f"{n} {busy} 0 0 {idle} 0 0 0 0 0 0\n" for n, (busy, idle) in busy_and_idle.items())
        site.write("proc/stat", "".join(rows))

    write_ticks(cpu=(0, 0), cpu0=(0, 0), cpu1=(0, 0))
    monkeypatch.setattr(
        time, "sleep", lambda _: write_ticks(cpu=(50, 150), cpu0=(50, 50), cpu1=(0, 100))
    )
    assert site.call("ps.cpu_percent", 1, per_cpu) == want


def test_disk_counters(site, sample_proc):
    site.write("proc/diskstats", "8 0 sda 11 0 4 0 7 0 2 0 0 0 0\n")
    found = site.call("ps.disk_io_counters", "sda")
    assert (found["read_count"], found["read_bytes"], found["write_bytes"]) == (11, 2048, 1024)
    assert site.call("ps.disk_io_counters", "sdb") is False


def test_file_systems(site):
    total = shutil.disk_usage("/").total
    partitions = site.call("ps.disk_partitions", all=True)
    assert {each["mountpoint"]: each["fstype"] for each in partitions}["/"] == mounts()["/"]
    assert site.call("ps.disk_usage", "/")["total"] == total
    usage = site.call("ps.disk_partition_usage", all=True)
    assert {each["mountpoint"]: each.get("total") for each in usage}["/"] == total
    assert site.call("disk.get_fstype_from_path", "/") == mounts()["/"]
    assert site.call("disk.get_fstype_from_path", "/proc/self/status") == "proc"


@pytest.mark.system
def test_identifying_a_disk_image(site, monkeypatch):
    require_tools("mkswap", "blkid")
    monkeypatch.setenv("BLKID_FILE", str(site.work / "blkid.cache"))
    image, blank = (str(site.write(f"work/{name}", bytes(2**20))) for name in ("image", "blank"))
    tags = {"LABEL": 'my "swap"', "UUID": str(uuid.uuid4()), "TYPE": "swap"}
    subprocess.run([which("mkswap"), "-L", tags["LABEL"], "-U", tags["UUID"], image], check=True)
    assert site.call("disk.blkid", image) == {image: tags}
    assert site.call("disk.blkid", blank) == {}
    assert (site.call("disk.fstype", image), site.call("disk.fstype", blank)) == ("swap", "")


@pytest.fixture
def child(site):
    """A shell with a name of its own, which has answered once and now waits for input."""
    program = site.work / f"sh{uuid.uuid4().hex[:6]}"
    program.symlink_to(shutil.which("sh"))
    argv = [str(program), "-c", "echo; read line"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.name = program.name
        yield process


def test_process_lists(site, child):
    assert {os.getpid(), child.pid} <= set(site.call("ps.get_pid_list"))
    described = {"user": pwd.getpwuid(os.getuid()).pw_name, "cmd": " ".join(child.args)}
    assert site.call("status.procs")[str(child.pid)] == described
    want = {"name": child.name, "ppid": os.getpid()}
    assert site.call("ps.proc_info", child.pid, "name, ppid") == want


def test_processes_by_status(site, child):
    entry = {"pid": child.pid, "name": child.name}
    assert entry not in site.call("ps.status", "zombie")
    assert site.call("ps.kill_pid", child.pid) is True
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert entry in site.call("ps.status", "zombie")


@pytest.mark.system
def test_ps_and_lsof_find_a_program(site, child):
    require_tools("ps", "lsof")
    name, lines, count = site.call("ps.psaux", child.name)
    assert (name, count) == (child.name, "1 occurrence(s).")
    assert lines[0].split()[1] == str(child.pid)
    name, table = site.call("ps.lsof", child.name)
    assert {line.split()[1] for line in table.splitlines()} == {"PID", str(child.pid)}


@pytest.mark.system
@pytest.mark.parametrize("tool", ["netstat", "ss"])
def test_socket_tools_find_a_listener(site, tool):
    require_tools(tool)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]} "
        name, lines = site.call(f"ps.{tool}", address)
    assert name == address
    assert sum("LISTEN" in line and str(os.getpid()) in line for line in lines) == 1


def test_login_sessions(site, monkeypatch):
    session = {"name": "ann", "terminal": "pts/0", "host": "192.0.2.1", "started": 1.0, "pid": 7}
    monkeypatch.setattr(psutil, "users", lambda: [namedtuple("Session", session)(**session)])
    assert site.call("ps.get_users") == [session]
    put_on_path(site, monkeypatch, "w", "echo 'ann  pts/0  09:14  3.00s  0.10s  0.02s vi a b'")
    times = {"login": "09:14", "idle": "3.00s", "jcpu": "0.10s", "pcpu": "0.02s"}
    assert site.call("status.w") == [{"user": "ann", "tty": "pts/0", **times, "what": "vi a b"}]

"""status, disk, ps and system."""

import os
import subprocess
import sys
import uuid

import msgspec
import pytest

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import which
from saltern.modules import status

REPORTS = ("cpuinfo", "cpustats", "meminfo", "diskstats", "netdev", "version")


@pytest.mark.parametrize("has_proc", [True, False])
def test_status_with_and_without_proc(site, monkeypatch, has_proc):
    if not has_proc:
        monkeypatch.setattr(status, "_kernel_table", lambda name: [])
    found = {name: site.call(f"status.{name}") for name in REPORTS}
    total = site.call("ps.total_physical_memory") // 1024
    assert found["meminfo"]["MemTotal"] == {"value": str(total), "unit": "kB"}
    assert found["cpustats"]["btime"] == site.call("status.uptime")["since_t"]
    assert all(
        each["rx_bytes"] >= 0 and each["iface"] == name for name, each in found["netdev"].items()
    )
    assert found["cpuinfo"]


def test_reports_can_be_sent(site):
    reports = [
        site.call("status.all_status"),
        site.call("ps.proc_info", os.getpid()),
        site.call("ps.top", 2, 0),
    ]
    every, own, top = msgspec.msgpack.decode(msgspec.msgpack.encode(reports))
    assert (len(every), own["ppid"], len(top)) == (11, os.getppid(), 2)


def test_disk_usage_agrees_with_df(site):
    device, size, *_ = (
        subprocess.check_output(["df", "-Pk", "/"], text=True).splitlines()[1].split()
    )
    found = site.call("disk.usage")["/"]
    assert (found["filesystem"], found["1K-blocks"]) == (device, size)
    assert site.call("disk.percent", "/").endswith("%")
    assert site.call("status.diskusage", "/")["/"]["total"] == int(size) * 1024
    assert site.call("disk.inodeusage")["/"].keys() == {
        "inodes",
        "used",
        "free",
        "use",
        "filesystem",
    }


def test_finding_and_signalling_a_process(site):
    mark = uuid.uuid4().hex
    argv = [sys.executable, "-c", "print(flush=True); input()", mark]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert site.call("ps.pgrep", mark, full=True) == [child.pid]
        assert site.call("ps.pgrep", mark) is None
        assert site.call("status.pid", mark) == str(child.pid)
        with pytest.raises(ArgumentError, match="not a signal"):
            site.call("ps.kill_pid", child.pid, "nope")
        assert site.call("ps.pkill", mark, full=True, signal="KILL") == {"killed": [child.pid]}
        assert child.wait() == -9


@pytest.fixture
def calls(site, monkeypatch):
    """Put stand-ins before the real programs, and give what they were asked."""
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    log = site.write("calls", "")
    for name in ("shutdown", "poweroff", "halt", "init", "date", "hwclock"):
        script = f'#!/bin/sh\necho {name} "$@" >>{log}\n[ {name} != halt ] || ! echo inhibited'
        (program := site.write(f"bin/{name}", script)).chmod(0o755)
        assert which(name) == str(program)
    return lambda: log.read_text().splitlines()


def test_power(site, calls):
    site.call("system.reboot")
    site.call("system.reboot", 5)
    site.call("system.poweroff")
    with pytest.raises(CommandError, match="inhibited"):
        site.call("system.halt")
    with pytest.raises(ArgumentError):
        site.call("system.shutdown", "-c")
    assert calls() == ["shutdown -r now", "shutdown -r +5", "poweroff", "halt"]


def test_the_clock(site, calls):
    assert site.call("system.set_system_date_time", 2030, 5, 12, 11, 37, 53, "-0530") is True
    with pytest.raises(ArgumentError):
        site.call("system.set_system_date", "2030-02-30")
    assert calls() == ["date -u 051217072030.53", "hwclock --test --systohc", "hwclock --systohc"]

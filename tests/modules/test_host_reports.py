"""status, disk and ps."""

import os
import subprocess
import sys
import uuid

import msgspec
import pytest

from saltern.errors import ArgumentError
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

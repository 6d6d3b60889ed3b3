import os
from pathlib import Path

import pytest
from support.throwaway import throwaway

pytestmark = pytest.mark.system


def test_nothing_outlives_a_root_or_reaches_the_host(tmp_path):
    (tmp_path / "kept").write_text("host")
    with throwaway(share=[tmp_path]) as root:
        assert root.read(tmp_path / "kept") == "host"
        root.write(tmp_path / "kept", "inside")
        root.write("/written-inside", "inside")
        assert root.run(["test", "-w", "/proc/sys/kernel/panic"], check=False).returncode
        assert root.run(["ls", "/sys/class/net"]).stdout.split().count("eth0") == 0
        assert root.run(["find", "/dev", "-type", "b"]).stdout == ""
        sleeper = root.start(["sleep", "infinity"])
    sleeper.wait(timeout=30)
    assert (tmp_path / "kept").read_text() == "host"
    assert not os.path.exists("/written-inside")


@pytest.fixture(scope="module", params=["idle", "systemd"])
def root(request):
    with throwaway(systemd=request.param == "systemd") as made:
        yield made


def test_it_shares_no_namespace_with_the_host(root):
    spaces = ["user", "mnt", "pid", "net", "uts", "ipc", "cgroup"]
    for process in ("self", "1"):
        inside = root.run(["readlink", *(f"/proc/{process}/ns/{name}" for name in spaces)])
        assert len(links := set(inside.stdout.split())) == len(spaces)
        assert not links & {os.readlink(f"/proc/self/ns/{name}") for name in spaces}


def test_its_mounts_stay_inside(root):
    root.run(["mount", "--mkdir", "-t", "tmpfs", "made-inside", "/mnt/inside"])
    assert "made-inside" not in Path("/proc/self/mountinfo").read_text()
    assert "master:" not in root.read("/proc/self/mountinfo")  # and none comes in from the host


def test_it_has_no_cgroup_with_a_controller(root):
    mounts = root.run(["findmnt", "-rno", "FSTYPE,OPTIONS"]).stdout.splitlines()
    assert [line for line in mounts if line.startswith("cgroup") and "name=" not in line] == []


def test_the_kernels_settings_are_read_only(root):
    places = ["/proc/sys", "/sys/kernel", "/sys/module", "/sys/class"]
    assert root.run(["find", *places, "-maxdepth", "2", "-type", "f", "-writable"]).stdout == ""

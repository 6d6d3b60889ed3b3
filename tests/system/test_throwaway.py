import os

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

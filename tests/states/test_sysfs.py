import pytest
from support.converging import converge, refusal

from saltern.errors import ArgumentError, CommandError
from saltern.modules import sysfs


@pytest.fixture(autouse=True)
def _scratch_sysfs(site, monkeypatch):
    monkeypatch.setattr(sysfs, "_ROOT", str(site.work))
    for name, value in {"scheduler": "[none] bfq", "depth": 64, "io/poll": "N"}.items():
        site.write(f"work/devices/disk/{name}", f"{value}\n")
    site.write("work/devices/disk/mask", "0010\n").chmod(0o444)
    (site.work / "sda").symlink_to("devices/disk")


def test_the_state(site):
    for name, value in {"scheduler": "none", "depth": "64", "io/poll": False}.items():
        result = site.state("sysfs.present", f"sda/{name}", value=value)
        assert (result["result"], result["changes"]) == (True, {})
    done = converge(site, "sysfs.present", "sda/scheduler", value="bfq")
    assert done["changes"] == {"sda/scheduler": "bfq"}
    assert "doesn't exist" in refusal(site, "sysfs.present", "sda/nope", value=1)
    assert "not a SysFS attribute" in refusal(site, "sysfs.present", "sda", value=1)


def test_the_functions(site):
    assert site.call("sysfs.target", "sda", full=False) == "disk"
    assert site.call("sysfs.interfaces", "sda")["r"] == ["mask"]
    assert site.call("sysfs.write", "sda/depth", 8) is True
    assert site.call("sysfs.attr", "sda/depth") == 8
    everything = {"depth": 8, "io": {"poll": "N"}, "mask": "0010", "scheduler": "[none] bfq"}
    assert site.call("sysfs.read", "sda") == everything
    assert site.call("sysfs.read", ["depth", "nope"], root="sda") == {"depth": 8}
    with pytest.raises(CommandError, match="No such file"):
        site.call("sysfs.write", "sda/nope", 1)
    with pytest.raises(ArgumentError, match="is not under"):
        site.call("sysfs.write", "../conf/minion", 1)

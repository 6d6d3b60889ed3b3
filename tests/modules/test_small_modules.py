"""data, temp, netaddress, rsync, and the parts of at and keyboard that need no root."""

from pathlib import Path

import pytest
from support.converging import converge
from support.stand_ins import stand_in  # noqa: F401 - a fixture

from saltern.errors import ArgumentError, CommandError
from saltern.modules.at import parse_entry


def test_data(site):
    assert site.call("data.load") == {}
    assert site.call("data.update", "a", [1]) is True
    assert site.call("data.cas", "a", 3, 2) is False
    assert site.call("data.cas", "a", 2, [1]) is True
    assert site.call("data.items") == {"a": 2}
    assert site.call("data.dump", {"b": 1, "c": None}) is True
    assert (site.call("data.keys"), site.call("data.values")) == (["b", "c"], [1, None])
    assert site.call("data.get", ["a", "b"]) == [1]
    assert site.call("data.get", "a", 0) == 0
    assert site.call("data.pop", "b") == 1
    assert site.call("data.has_key", "b") is False
    Path(site.context().config.cachedir, "datastore").write_bytes(b"\x81")
    with pytest.raises(CommandError, match="is damaged"):
        site.call("data.update", "a", 1)
    assert site.call("data.clear") is True
    assert site.call("data.load") == {}


def test_temp(site):
    folder = site.call("temp.dir", prefix="build-", parent=str(site.work))
    assert [str(each) for each in site.work.glob("build-*")] == [folder]
    assert Path(site.call("temp.file", parent=folder)).stat().st_mode == 0o100600


def test_netaddress(site):
    assert site.call("netaddress.list_cidr_ips", "192.0.2.1/31") == ["192.0.2.0", "192.0.2.1"]
    assert site.call("netaddress.list_cidr_ips_ipv6", "192.0.2.1") == ["::ffff:192.0.2.1"]
    assert site.call("netaddress.cidr_netmask", "192.0.2.0/20") == "255.255.240.0"
    assert site.call("netaddress.cidr_broadcast", "192.0.2.0/28") == "192.0.2.15"
    with pytest.raises(ArgumentError, match="too many"):
        site.call("netaddress.list_cidr_ips", "2001:db8::/64")


@pytest.mark.system
def test_rsync(site):
    for name in ("states/www/a", "states/www/b.tmp", "states/one", "work/old"):
        site.write(name, name)
    done = site.call("rsync.rsync", "salt://www", str(site.work), delete=True, exclude="*.tmp")
    assert done["retcode"] == 0
    site.call("rsync.rsync", "salt://one", str(site.work))
    assert sorted(each.name for each in site.work.iterdir()) == ["a", "one"]
    assert site.call("rsync.config", str(site.work / "a")) == "states/www/a"
    assert site.call("rsync.version").startswith("3.")


def test_freebsds_queue_is_read():
    entry = parse_entry("Fri Jan  2 03:05:00 UTC 2037\tada             c\t7")
    assert list(entry.values()) == [7, "2037-01-02", "03:05:00", "c", "ada"]


def test_the_layout_under_x(site, stand_in):  # noqa: F811
    file = site.write("layout", "us")
    stand_in("setxkbmap", f'[ $1 = -query ] && echo "layout:  $(cat {file})" || echo $1 > {file}')
    assert converge(site, "keyboard.xorg", "de")["changes"] == {"layout": "de"}
    assert site.call("keyboard.set_x", "fr") == "fr"
    assert site.call("keyboard.get_x") == "fr"

import pytest
from support.stand_ins import put_on_path

from saltern.errors import ArgumentError
from saltern.modules import bridge


@pytest.fixture(autouse=True)
def _one_bridge(site, monkeypatch):
    monkeypatch.setattr(bridge, "INTERFACES", site.work)
    site.write("work/br0/bridge/bridge_id", "8000.525400000001\n")
    site.write("work/br0/bridge/stp_state", "0\n")
    site.write("work/br0/brif/eth1", "")
    site.write("work/eth1/mtu", "1500\n")
    put_on_path(site, monkeypatch, "ip", 'printf %s "$*"')


def test_reading(site):
    br0 = {"id": "8000.525400000001", "stp": "no", "interfaces": ["eth1"]}
    assert site.call("bridge.show") == {"br0": br0}
    assert site.call("bridge.show", "eth1") is None
    assert site.call("bridge.list") == ["br0"]
    assert site.call("bridge.interfaces", "br0") == ["eth1"]
    assert site.call("bridge.find_interfaces", "eth0", "eth1") == {"eth1": "br0"}


def test_changing(site):
    assert site.call("bridge.add", "br1") == "link add name br1 type bridge"
    assert site.call("bridge.addif", "br0", "eth2") == "link set dev eth2 master br0"
    assert site.call("bridge.delif", "br0", "eth1") == "link set dev eth1 nomaster"
    assert site.call("bridge.stp", "br0", "enable") == "link set dev br0 type bridge stp_state 1"
    assert site.call("bridge.delete", "br0") == "link delete dev br0"


@pytest.mark.parametrize(
    "call", [("delete", "eth1"), ("addif", "br1", "eth1"), ("delif", "br1", "eth1"), ("add", "-a")]
)
def test_only_the_named_bridge_is_touched(site, call):
    with pytest.raises(ArgumentError):
        site.call(f"bridge.{call[0]}", *call[1:])

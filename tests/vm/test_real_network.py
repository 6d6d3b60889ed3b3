"""Interfaces, and the revert of changes that cut the link, in a real kernel.

The master is in a network namespace behind eth1, which is wired to eth0.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from support.converging import converge
from support.fleet import Fleet, poll

pytestmark = pytest.mark.vm

MASTER, OWN = "192.0.2.1", {"ipaddr": "192.0.2.2", "prefix": 24}
SERVICES = {"nm_ip": "NetworkManager", "netplan_ip": "systemd-networkd"}


def sh(script):
    return subprocess.run(["sh", "-ec", script], check=True, stdout=-1, text=True).stdout


@pytest.fixture(scope="module")
def master():
    sh("ip netns add far; ip link set eth1 netns far; ip -n far link set eth1 up")
    sh(f"ip -n far address add {MASTER}/24 dev eth1; ip -n far link set lo up")
    try:
        with Fleet(Path(sys.executable).parent) as fleet:
            made = fleet.master(config={"interface": MASTER}, start=False)
            made.argv[:0] = ["nsenter", "--net=/run/netns/far"]
            made.start()
            assert poll(lambda: f":{made.ret_port}" in sh("ss -N far -ltn"), 300, interval=2)
            yield made
    finally:
        sh("ip -n far link set eth1 netns 1; ip netns delete far")


@pytest.fixture
def minion(site, master, monkeypatch):
    """The site as a daemon's job: it has its own states, and a master to lose."""
    sh("ip address flush dev eth0; ip address add 192.0.2.2/24 dev eth0; ip link set eth0 up")
    site.configure(master=MASTER, master_port=master.ret_port, network_revert_timeout=10)
    make_context = site.context

    def context():
        ctx = make_context()
        ctx.node.has_link = True
        return ctx

    monkeypatch.setattr(site, "context", context)
    yield site
    sh("nft flush ruleset; ipset destroy; ip address flush dev eth0; ip link set eth0 down")


def assert_reverted(results):
    for result in results:
        assert result["result"] is False, result
        assert result["comment"].endswith("and were reverted. The master answers again."), result


def test_firewalls_are_reverted_together(minion):
    sh("ipset create old hash:ip; ipset add old 10.0.0.1; iptables -A INPUT -s 10.0.0.2 -j DROP")
    sh("nft 'add table inet lab; add chain inet lab out { type filter hook output priority 0; }'")
    show = "ipset save; iptables -S; nft list table inet lab"
    before = sh(show)
    results = minion.apply(f"""
        log: {{iptables.append: [chain: INPUT, jump: LOG]}}
        banned: {{ipset.set_present: [set_type: "hash:ip"]}}
        old: ipset.flush
        ban: {{ipset.present: [set_name: banned, entry: {MASTER}]}}
        drop: {{iptables.append: [chain: INPUT, match-set: banned src, jump: DROP]}}
        close: {{nftables.set_policy: [table: lab, family: inet, chain: out, policy: drop]}}
        new: {{nftables.table_present: [save: @WORK@/saved]}}
    """)
    assert_reverted(results.values())
    assert sh(show) == before
    assert "new" not in sh("nft list tables")
    assert not (minion.work / "saved").exists()

    results = minion.apply(f"""
        close: {{iptables.set_policy: [chain: INPUT, policy: DROP]}}
        allow: {{iptables.append: [chain: INPUT, source: {MASTER}, jump: ACCEPT]}}
    """)
    assert all(each["result"] and each["changes"] for each in results.values()), results


@pytest.mark.parametrize("provider", ["debian_ip", "nm_ip", "netplan_ip"])
def test_interfaces(minion, provider, request):
    interfaces = Path("/etc/network/interfaces")
    request.addfinalizer(partial(interfaces.write_text, interfaces.read_text()))
    files = "/etc/netplan/90-salt* /etc/NetworkManager/system-connections/* /etc/network/*/route-*"
    request.addfinalizer(lambda: sh(f"ifdown -a; rm -f {files}; ip link delete eth0.7 || true"))
    if service := SERVICES.get(provider):
        sh(f"systemctl start {service}")
        request.addfinalizer(lambda: sh(f"systemctl stop '{service}*'"))
    minion.configure(providers={"ip": provider})
    good = OWN | {"ipaddrs": ["192.0.2.3/24"], "mtu": 1400}
    assert converge(minion, "network.managed", "eth0", **good)["changes"]["interface"]
    routes = [{"ipaddr": "10.9.0.0", "netmask": "255.255.0.0", "gateway": MASTER, "metric": 5}]
    minion.configure(network_revert_timeout=0)
    assert converge(minion, "network.routes", "eth0", routes=routes)["changes"]
    vlan = {"type": "vlan", "ipaddr": "10.7.0.1/24"}
    assert converge(minion, "network.managed", "eth0.7", **vlan)["changes"]
    assert poll(lambda: "10.7.0.1/24" in sh("ip address show"), 30)
    assert converge(minion, "network.managed", "eth0.7", enabled=False, **vlan)["changes"]

    minion.configure(network_revert_timeout=10)
    stored = minion.call("ip.get_interface", "eth0")
    wrong = {"ipaddr": "198.51.100.2/24", "ipaddrs": ["192.0.2.9/32"]}
    assert_reverted([minion.state("network.managed", "eth0", **wrong)])
    assert minion.call("ip.get_interface", "eth0") == stored
    now = sh("ip address show dev eth0; ip route show dev eth0")
    assert all(each in now for each in ("192.0.2.2/24", "192.0.2.3/24", "mtu 1400", "10.9.0.0/16"))
    assert "198.51.100.2" not in now


def test_a_bridge_that_takes_the_uplink_is_reverted(minion):
    assert minion.call("bridge.add", "br0") == minion.call("bridge.stp", "br0", "enable") == ""
    assert "were reverted. The master answers" in minion.run("bridge.addif", "br0", "eth0").value
    found = minion.call("bridge.show", "br0")
    assert (found["stp"], found["interfaces"]) == ("yes", [])
    assert minion.call("bridge.delete", "br0") == ""

"""Each provider's files, below a scratch /etc, with stand-ins for what would reach the kernel."""

import pytest
import yaml
from support.converging import converge, refusal
from support.stand_ins import put_on_path

from saltern.errors import ArgumentError, CommandError
from saltern.host import undo
from saltern.modules.ip import interface, live, provider
from saltern.modules.ip.ifupdown import Ifupdown

STATIC = {"ipaddr": "192.0.2.5", "netmask": "255.255.255.0", "gateway": "192.0.2.1"}
FULL = STATIC | {"ipaddrs": ["192.0.2.6/24"], "dns": ["192.0.2.53"], "ipv6addr": "2001:db8::5/64"}
ROUTES = [
    {"name": "office", "ipaddr": "10.2.0.0", "netmask": "255.255.0.0", "gateway": "192.0.2.1"},
    {"ipaddr": "2001:db8:1::/48", "metric": 5},
]
BOND = {"type": "bond", "mode": 1, "slaves": "eth2 eth3", "proto": "dhcp"}
PROVIDERS = ["debian_ip", "rh_ip", "nm_ip", "netplan_ip"]
# One flag stands for the state of every link.
PROGRAM = """
case "$*" in *show*up) exec cat {work}/up;; *show*) exit;; esac
echo "${{0##*/}} $*" >> {work}/calls
case "${{0##*/}} $*" in
ifdown*|*" down") : > {work}/up;;
ifup*|*" up"|*" up "*) echo '2: eth1: <UP>' > {work}/up;;
esac
"""


@pytest.fixture
def etc(site, monkeypatch):
    monkeypatch.setattr(interface, "ETC", str(site.work / "etc"))
    for name in ("ip", "ifup", "ifdown", "nmcli", "netplan", "service", "hostname"):
        put_on_path(site, monkeypatch, name, PROGRAM.format(work=site.work))
    site.write("work/up", "")
    (site.work / "etc").mkdir()
    return site.work / "etc"


def calls(site):
    made = (site.work / "calls").read_text().splitlines()
    site.write("work/calls", "")
    return made


@pytest.mark.parametrize("name", PROVIDERS)
def test_an_interface_and_its_routes_leave_each_other_alone(site, etc, name):
    site.configure(providers={"ip": name})
    assert converge(site, "network.managed", "eth1", **FULL)["changes"] == {
        "interface": "Added network interface.",
        "status": "Interface eth1 is up",
    }
    assert converge(site, "network.routes", "eth1", routes=ROUTES)["changes"]
    changes = converge(site, "network.managed", "eth1", **FULL, mtu=1400)["changes"]
    assert "1400" in changes["interface"]
    assert changes["status"] == "Interface eth1 restart to validate"
    assert "10.2.0.0/16" in "".join(site.call("ip.get_routes", "eth1"))
    assert converge(site, "network.routes", "eth1", routes=[])["changes"]
    assert site.call("ip.get_routes", "eth1") == []
    assert converge(site, "network.managed", "eth1", enabled=False)["changes"]["status"]
    assert site.call("ip.is_up", "eth1") is False
    for other, settings in [
        ("bond0", BOND),
        ("eth4", {"type": "slave", "master": "bond0"}),
        ("bond0.7", {"type": "vlan"}),
        ("br0", {"type": "bridge", "ports": "eth5", "stp": "on", "delay": 2}),
    ]:
        assert converge(site, "network.managed", other, noifupdown=True, **settings)["changes"]


def test_ifupdown_edits_a_stanza_where_it_stands(site, etc):
    site.configure(providers={"ip": "debian_ip"})
    main = site.write("work/etc/network/interfaces", "auto lo eth1\nsource interfaces.d/*")
    old = (
        b"# uplink\r\niface eth1 inet dhcp\r\n  up true \\\r\n  auto x\r\n\r\niface eth10 inet dhcp"
    )
    included = site.write("work/etc/network/interfaces.d/cards", old)
    site.call("ip.up", "eth1")
    calls(site)
    converge(site, "network.managed", "eth1", **FULL, up_cmds=["true"], tso=False)
    assert main.read_text() == "auto lo\nsource interfaces.d/*\n"
    assert included.read_text().splitlines() == [
        *("# uplink", "auto eth1", "iface eth1 inet static", "    address 192.0.2.5"),
        *("    netmask 255.255.255.0", "    gateway 192.0.2.1", "    dns-nameservers 192.0.2.53"),
        *("    up true", "    offload-tso off", "iface eth1 inet static"),
        *("    address 192.0.2.6/24", "iface eth1 inet6 static", "    address 2001:db8::5"),
        *("    netmask 64", "", "iface eth10 inet dhcp"),
    ]
    assert calls(site) == ["ifdown --force eth1", "ifdown eth1", "ifup eth1"]
    assert site.call("ip.get_interface", "eth10") == ["iface eth10 inet dhcp"]
    assert site.call("ip.down", "eth1") == ""
    assert site.call("ip.up", "eth1", "slave") is None


AS_PEOPLE_WRITE_THEM = {
    "debian_ip": (
        "network/interfaces",
        "allow-hotplug eth1\niface eth1 inet static\n\tgateway  192.0.2.1\n\taddress 192.0.2.5/24",
    ),
    "rh_ip": (
        "sysconfig/network-scripts/ifcfg-eth1",
        "# uplink\nBOOTPROTO=static\nDEVICE=eth1\nNAME='System eth1'\nUUID=5fb06bd0-0bb0\n"
        "DEFROUTE=yes\nIPADDR0=192.0.2.5\nPREFIX0=24\nGATEWAY=192.0.2.1\n",
    ),
    "nm_ip": (
        "NetworkManager/system-connections/eth1.nmconnection",
        "[connection]\nid=uplink\nuuid=5fb06bd0-0bb0\ntype=ethernet\ninterface-name=eth1\n[proxy]\n"
        "[ipv4]\naddress1=192.0.2.5/24,192.0.2.1\nmethod=manual\n[ipv6]\nmethod=ignore\n",
    ),
    "netplan_ip": (
        "netplan/50-cloud-init.yaml",
        "network: {ethernets: {eth1: {addresses: [192.0.2.5/24], gateway4: 192.0.2.1}}}",
    ),
}


@pytest.mark.parametrize("name", PROVIDERS)
def test_equal_settings_in_another_spelling_restart_nothing(site, etc, name):
    site.configure(providers={"ip": name})
    path, text = AS_PEOPLE_WRITE_THEM[name]
    site.write(f"work/etc/{path}", text)
    site.write("work/up", "2: eth1: <UP>")
    site.write("work/calls", "")
    assert site.call("ip.needs_restart", "eth1", **STATIC | {"netmask": "255.255.0.0"}) is True
    assert site.call("ip.needs_restart", "eth1", **STATIC | {"gateway": "192.0.2.2"}) is True
    assert list(converge(site, "network.managed", "eth1", **STATIC)["changes"]) == ["interface"]
    assert calls(site) == []
    converge(site, "network.routes", "eth1", routes=ROUTES[:1])
    assert calls(site)
    assert site.state("network.routes", "eth1", routes=[ROUTES[0] | {"name": "lab"}])["result"]
    assert calls(site) == []


def test_a_further_member_changes_a_bond_under_network_manager(site, etc):
    site.configure(providers={"ip": "nm_ip"})
    site.state("network.managed", "bond0", **BOND)
    changes = converge(site, "network.managed", "bond0", **BOND | {"slaves": "eth2 eth3 eth4"})
    assert "+# member eth4" in changes["changes"]["interface"]
    assert changes["changes"]["status"] == "Interface bond0 restart to validate"


def test_ifcfg_files(site, etc):
    site.configure(providers={"ip": "rh_ip"})
    site.write("work/etc/sysconfig/network-scripts/network-functions", "")
    site.write("work/etc/sysconfig/network-scripts/ifcfg-eth1", "HWADDR=52:54:00:00:00:01\n")
    assert site.call("ip.build_interface", "eth1", "eth", True, **STATIC, nickname="$(a)") == [
        *('DEVICE="eth1"', r'NAME="\$(a)"', 'HWADDR="52:54:00:00:00:01"', 'USERCTL="no"'),
        *('TYPE="Ethernet"', 'BOOTPROTO="none"', 'ONBOOT="yes"', 'IPADDR="192.0.2.5"'),
        *('NETMASK="255.255.255.0"', 'GATEWAY="192.0.2.1"', 'NM_CONTROLLED="no"'),
    ]
    assert site.call("ip.build_routes", "eth1", ROUTES) == [
        *("# office", "10.2.0.0/16 via 192.0.2.1 dev eth1", "2001:db8:1::/48 dev eth1 metric 5")
    ]
    bond = site.call("ip.preview", "build_interface", "bond0", "bond", True, mode="802.3ad")
    assert 'BONDING_OPTS="mode=802.3ad miimon=100"' in bond
    assert site.call("ip.get_interface", "bond0") == []


def test_a_vlan_that_uses_its_bonds_settings_does_not_take_its_members(site, etc):
    site.configure(providers={"ip": "nm_ip"})
    results = site.apply("""
        bond0:
          network.managed: [type: bond, mode: 802.3ad, slaves: eth2, hashing-algorithm: layer2]
        bond0.2:
          network.managed: [type: vlan, ipaddr: 10.1.0.2/24, use: [network: bond0]]
    """)
    assert [result["result"] for result in results.values()] == [True, True]
    assert "xmit_hash_policy=layer2" in site.call("ip.get_interface", "bond0")
    assert "master=bond0" in site.call("ip.get_interface", "eth2")


def test_netplan_defines_what_an_interface_names(site, etc):
    site.configure(providers={"ip": "netplan_ip"})
    site.state("network.managed", "uplink", **BOND)
    site.state("network.managed", "uplink.7", type="vlan")
    bond, vlan = (etc / f"netplan/90-salt-{name}.yaml" for name in ("uplink", "uplink.7"))
    assert yaml.safe_load(bond.read_text())["network"]["ethernets"] == {"eth2": {}, "eth3": {}}
    assert yaml.safe_load(vlan.read_text())["network"] == {
        "version": 2,
        "vlans": {"uplink.7": {"dhcp4": False, "id": 7, "link": "uplink"}},
        "bonds": {"uplink": {}},
    }
    assert bond.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ipaddr": "192.0.2.5"}, "needs a 'netmask'"),
        ({"ipaddr": "192.0.2.500/24"}, "not an IPv4 address"),
        ({"proto": "static"}, "needs 'ipaddr'"),
        ({"gatway": "192.0.2.1"}, "gatway"),
        ({"up_cmds": "true\niface lo"}, "Unsupported char"),
        ({"type": "bond"}, "needs a 'mode'"),
        ({"type": "pppoe"}, "'type' must be"),
    ],
)
def test_bad_settings_stop_nothing(site, etc, settings, cause):
    site.configure(providers={"ip": "debian_ip"})
    assert cause in refusal(site, "network.managed", "eth1", **settings)
    assert not (site.work / "calls").exists()
    assert not list(etc.iterdir())


def test_a_name_cannot_leave_its_folder(site, etc):
    site.configure(providers={"ip": "rh_ip"})
    with pytest.raises(ArgumentError, match="not a valid name"):
        site.call("ip.build_interface", "../x", "eth", True)


def test_global_settings_keep_other_lines(site, etc):
    site.configure(providers={"ip": "rh_ip"}, grains={"os_family": "RedHat"})
    file = site.write("work/etc/sysconfig/network", "# by hand\nNETWORKING=no\nVLAN=yes")
    settings = {"enabled": True, "hostname": "web.example.test", "apply_hostname": True}
    assert converge(site, "network.system", "s", require_reboot=True, **settings)["changes"]
    assert file.read_text() == "# by hand\nNETWORKING=yes\nVLAN=yes\nHOSTNAME=web.example.test\n"
    assert calls(site)[-1] == "hostname web.example.test"
    assert site.call("ip.get_network_settings")[-1] == "hostname web.example.test"
    assert site.call("ip.build_network_settings", search=["a", "b"])[-1] == "search a b"
    assert site.call("ip.apply_network_settings") is True
    assert calls(site) == ["nmcli connection reload"]


def test_the_provider_is_the_one_whose_files_are_there(site, etc, monkeypatch):
    def chosen():
        return type(provider.provider(site.context())).__name__

    assert chosen() == "NetworkManager"
    for path, name in [
        ("network/interfaces", "Ifupdown"),
        ("sysconfig/network-scripts/ifcfg-lo", "Ifcfg"),
        ("netplan/50-cloud.yaml", "Netplan"),
    ]:
        site.write(f"work/etc/{path}", "")
        assert chosen() == name
    monkeypatch.setattr(provider, "which", lambda _: None)
    with pytest.raises(CommandError, match="Looked for netplan, nmcli, and ifup"):
        chosen()


def test_a_users_ip_module_is_asked(site, etc):
    module = """
        def get_interface(iface):
            return []
        def build_interface(iface, iface_type, enabled, **settings):
            return ["own"] if settings["test"] else 1 / 0
    """
    site.write("states/_modules/ip.py", module)
    site.call("saltutil.sync_modules")
    result = site.state("network.managed", "eth1", test=True, noifupdown=True, anything=1)
    assert (result["result"], result["comment"]) == (None, "Interface eth1 is set to be added.")


def test_undoing_stops_an_interface_before_its_files_are_restored(site, etc):
    site.configure(providers={"ip": "debian_ip"})
    file = site.write("work/etc/network/interfaces", "iface eth1 inet dhcp\n")
    site.call("ip.up", "eth1")
    saved = live.undo_for(Ifupdown(), "eth1")
    site.state("network.managed", "eth1", **STATIC)
    site.state("network.routes", "eth1", routes=ROUTES)
    calls(site)
    assert undo.carry_out([saved]) == []
    assert undo.files_below(str(etc)) == [str(file)]
    assert file.read_text() == "iface eth1 inet dhcp\n"
    assert calls(site)[:2] == ["ifdown --force eth1", "ifup eth1"]

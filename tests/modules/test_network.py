import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.stand_ins import put_on_path
from support.throwaway import require_tools

from saltern.errors import ArgumentError, CommandError
from saltern.grains.sysroot import Sysroot
from saltern.modules.network.probes import parse_hop, ping_command
from saltern.modules.network.tables import parse_neighbours, portable_sockets

LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


def test_interfaces_and_addresses(site):
    assert site.call("network.interface_ip", LOOPBACK) == "127.0.0.1"
    assert site.call("network.interface", LOOPBACK)[0]["netmask"] == "255.0.0.0"
    assert "127.0.0.1" in site.call("network.ip_addrs", "l?*", include_loopback=True)
    assert "127.0.0.1" not in site.call("network.ip_addrs")
    assert site.call("network.ip_addrs", LOOPBACK, True, type="public") == []
    assert site.call("network.in_subnet", "127.0.0.0/8") is False
    networks = site.call("network.ip_networks", LOOPBACK, True, verbose=True)
    assert networks["127.0.0.0/8"]["prefixlen"] == 8


def test_bad_input(site):
    with pytest.raises(CommandError, match=f"no interface 'nic9'.*{LOOPBACK}"):
        site.call("network.hw_addr", "nic9")
    with pytest.raises(ArgumentError, match="not a network"):
        site.call("network.calc_net", "10.0.0.1", "255.0.255.0")
    with pytest.raises(ArgumentError, match="family"):
        site.call("network.routes", "ipx")


def test_a_connection_shows_among_the_sockets(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert site.call("network.connect", "127.0.0.1", port)["result"] is True
        with socket.create_connection(("127.0.0.1", port)):
            assert port in [c["remote_port"] for c in site.call("network.active_tcp").values()]
        for sockets in (site.call("network.netstat"), portable_sockets()):
            listening = {s["local-address"]: s for s in sockets if s.get("state") == "LISTEN"}
            assert listening[f"127.0.0.1:{port}"]["program"].startswith(str(os.getpid()))


def test_a_port_that_does_not_listen_is_a_failed_job(site):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        returned = site.run("network.connect", *bound.getsockname())
    assert (returned.retcode, returned.value["result"]) == (1, False)


def test_connect_over_udp(site):
    with socket.socket(type=socket.SOCK_DGRAM) as server, ThreadPoolExecutor() as pool:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        pool.submit(lambda: server.sendto(*server.recvfrom(10)))
        assert site.call("network.connect", *server.getsockname(), proto="udp")["result"] is True


def test_ping_command():
    assert ping_command("::1", 2, "Linux") == ["ping", "-W", "2", "-c", "4", "::1"]
    assert ping_command("::1", 2, "FreeBSD")[1:3] == ["-W", "2000"]
    for host in ("-f", "a b", "a;b", ""):
        with pytest.raises(ArgumentError, match="not a host name"):
            ping_command(host, False, "Linux")


@pytest.mark.parametrize(
    "table",
    [
        "IP address HW type Flags HW address Mask Device\n"
        "192.0.2.1 0x1 0x2 02:00:00:00:00:01 * eth0\n192.0.2.7 0x1 0x0 00:00:00:00:00:00 * eth0",
        "? (192.0.2.1) at 02:00:00:00:00:01 on em0 [ethernet]\n"
        "? (192.0.2.7) at (incomplete) on em0",
    ],
)
def test_neighbours(table):
    assert parse_neighbours(table) == {"02:00:00:00:00:01": "192.0.2.1"}


def inet(address, netmask, label):
    return {"address": address, "netmask": netmask, "broadcast": None, "label": label}


INTERFACES = {
    "lo": {
        "inet": [inet("127.0.0.1", "255.0.0.0", "lo")],
        "inet6": [{"address": "::1", "prefixlen": "128"}],
    },
    "eth0": {
        "hwaddr": "02:00:00:00:00:01",
        "inet": [inet("192.0.2.7", "255.255.255.0", "eth0")],
        "inet6": [
            {"address": "fe80::7", "prefixlen": "64"},
            {"address": "2001:db8::7", "prefixlen": "64"},
        ],
    },
    "eth1": {"inet": [inet("10.1.2.3", "255.255.0.0", "eth1")]},
}


@pytest.fixture
def sample_interfaces(monkeypatch):
    monkeypatch.setattr("saltern.modules.network.addresses.read_interfaces", lambda: INTERFACES)


@pytest.mark.parametrize(
    ("function", "args", "want"),
    [
        ("hw_addr", ["eth0"], "02:00:00:00:00:01"),
        ("ip_addrs", ["eth0, eth1"], ["10.1.2.3", "192.0.2.7"]),
        ("ip_addrs", [["eth1", "lo"]], ["10.1.2.3"]),
        ("ip_addrs6", [], ["2001:db8::7", "fe80::7"]),
        ("ip_addrs6", ["lo", True], ["::1"]),
        ("ip_addrs6", [None, False, "2000::/3"], ["2001:db8::7"]),
        ("subnets", [], ["10.1.0.0/16", "192.0.2.0/24"]),
        ("subnets", ["eth1"], ["10.1.0.0/16"]),
        ("subnets6", [], ["2001:db8::/64", "fe80::/64"]),
        ("ip_networks6", ["eth*"], ["2001:db8::/64", "fe80::/64"]),
        ("ip_networks6", ["lo", True], ["::1/128"]),
        ("ifacestartswith", ["192.0"], ["eth0"]),
        ("ifacestartswith", [10.1], ["eth1"]),
        ("in_subnet", ["10.0.0.0/8"], True),
    ],
)
def test_addresses_of_a_sample_host(site, sample_interfaces, function, args, want):
    assert site.call(f"network.{function}", *args) == want


def test_the_real_interfaces(site):
    found = site.call("network.interfaces")
    assert found.keys() == {name for _, name in socket.if_nameindex()}
    assert found[LOOPBACK]["inet"][0] == inet("127.0.0.1", "255.0.0.0", LOOPBACK)


def test_names_come_from_the_resolver(site, sample_interfaces, monkeypatch):
    def by_name(name, *options):
        return [(0, 0, 0, f"{name.decode()}.example.test", ("192.0.2.7", 0))]

    def by_address(address):
        if address != "192.0.2.7":
            raise socket.herror
        return "www", ["www.example.test"], [address]

    monkeypatch.setattr("_socket.getaddrinfo", by_name)
    monkeypatch.setattr("_socket.gethostbyaddr", by_address)
    assert site.call("network.get_hostname") == socket.gethostname()
    assert site.call("network.get_fqdn") == f"{socket.gethostname()}.example.test"
    assert site.call("network.fqdns") == {"fqdns": ["www.example.test"]}


def test_the_kernels_tables(site, monkeypatch):
    monkeypatch.setattr("saltern.modules.network.tables.Sysroot", lambda: Sysroot(str(site.root)))
    site.write(
        "proc/net/arp", "IP HW Flags HW Mask Device\n192.0.2.1 0x1 0x2 02:00:00:00:00:01 * a"
    )
    gateway = f"{int.from_bytes(socket.inet_aton('192.0.2.1'), sys.byteorder):08X}"
    site.write(
        "proc/net/route",
        f"""\
        Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT
        eth0 00000000 {gateway} 0003 0 0 0 00000000 0 0 0
        eth0 {gateway} 00000000 0005 0 0 0 FFFFFFFF 0 0 0
        """,
    )
    default = {"addr_family": "inet", "destination": "0.0.0.0", "gateway": "192.0.2.1"}
    default |= {"netmask": "0.0.0.0", "flags": "UG", "interface": "eth0"}
    assert site.call("network.arp") == {"02:00:00:00:00:01": "192.0.2.1"}
    assert [route["flags"] for route in site.call("network.routes")] == ["UG", "UH"]
    assert site.call("network.default_route") == [default]
    assert site.call("network.default_route", "inet6") == []


@pytest.mark.system
def test_the_route_to_loopback(site):
    require_tools("ip")
    want = {"destination": "127.0.0.1", "gateway": None, "interface": "lo", "source": "127.0.0.1"}
    assert site.call("network.get_route", "127.0.0.1") == want


def test_ipv6_neighbours(site, monkeypatch):
    table = "fe80::1 dev eth0 lladdr 02:00:00:00:00:01 router STALE\nfe80::2 dev eth0 FAILED"
    put_on_path(site, monkeypatch, "ip", f'[ "$*" = "-6 neigh show" ] && echo "{table}"')
    assert site.call("network.ip_neighs6") == {"02:00:00:00:00:01": "fe80::1"}


@pytest.mark.parametrize("status", [0, 1])
def test_ping_reports_the_output_and_status(site, monkeypatch, status):
    put_on_path(site, monkeypatch, "ping", f'echo "$@"; exit {status}')
    returned = site.run("network.ping", "127.0.0.1", timeout=False)
    assert (returned.value, returned.retcode) == ("-c 4 127.0.0.1", status)
    assert site.call("network.ping", "127.0.0.1", "2", return_boolean=True) is (status == 0)


@pytest.mark.system
def test_traceroute(site):
    (hop,) = site.call("network.traceroute", "127.0.0.1")
    assert (hop["count"], hop["ip"], hop["ms1"] >= 0) == (1, "127.0.0.1", True)
    assert parse_hop("2", "* * *") == {"count": 2, "hostname": "*"}
    assert parse_hop("3", "* gw (192.0.2.1)  0.5 ms *")["hostname"] == "gw"


def test_wake_on_lan(site):
    with socket.socket(type=socket.SOCK_DGRAM) as sleeper:
        sleeper.bind(("127.0.0.1", 0))
        assert site.call("network.wol", "00-00-5E-00-53-01", *sleeper.getsockname()) is True
        assert sleeper.recv(200) == b"\xff" * 6 + b"\0\0\x5e\0\x53\1" * 16
        with pytest.raises(ArgumentError, match="MAC address"):
            site.call("network.wol", "web01", *sleeper.getsockname())

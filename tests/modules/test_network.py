import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from saltern.errors import ArgumentError, CommandError
from saltern.modules.network.probes import ping_command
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

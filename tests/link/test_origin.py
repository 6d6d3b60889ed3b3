"""IPv6 masters, and the address that a node links from."""

import asyncio
import socket

import psutil
import pytest

from saltern.config import load_master
from saltern.errors import LinkError
from saltern.host.tcp import bound_socket
from saltern.link.address import peer_ip
from saltern.link.door import knock
from saltern.link.origin import Origin, Route
from saltern.messages.door import Knock


def has_ipv6():
    return any(each.address == "::1" for all_ in psutil.net_if_addrs().values() for each in all_)


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="this host has no ::1")


@pytest.fixture
def dual_name(monkeypatch):
    """A name with an AAAA and an A record."""
    real = socket.getaddrinfo

    def resolve(host, *rest):
        return (
            real("::1", *rest) + real("127.0.0.1", *rest) if host == "dual" else real(host, *rest)
        )

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return "dual"


def route_to(host, origin, listener):
    async def connect(port):
        _, writer, route = await origin.connect(host, port, 60)
        writer.close()
        return route

    with bound_socket(listener, 0) as server:
        server.listen()
        return asyncio.run(connect(server.getsockname()[1]))


@needs_ipv6
@pytest.mark.parametrize(
    ("origin", "listener", "expected"),
    [
        (Origin(), "::1", Route("::1")),
        (Origin(), "127.0.0.1", Route("127.0.0.1")),
        (Origin(prefers_ipv6=False), "::1", Route("::1")),
        (Origin(address="127.0.0.9"), "127.0.0.1", Route("127.0.0.1", "127.0.0.9")),
        (Origin(address="127.0.0.9", interface="lo"), "::1", Route("::1", "::1")),
    ],
)
def test_each_address_of_a_name_is_tried(dual_name, origin, listener, expected):
    assert route_to(dual_name, origin, listener) == expected


@pytest.mark.parametrize(("prefers_ipv6", "first"), [(True, "::1"), (False, "127.0.0.1")])
def test_the_ipv6_setting_says_which_is_first(dual_name, prefers_ipv6, first):
    assert asyncio.run(Origin(prefers_ipv6)._routes(dual_name))[0] == Route(first)


@pytest.mark.parametrize(
    ("origin", "problem"),
    [
        (Origin(address="eth0"), "source_address eth0 is not an IP address"),
        (Origin(address="::1"), "source_address ::1 has no address of the same kind as 127.0.0.1"),
        (Origin(address="192.0.2.1"), "Cannot assign requested address, with source_address 192"),
        (Origin(interface="nic9"), "source_interface_name nic9 is not an interface of this host"),
    ],
)
def test_an_unusable_source_is_named(origin, problem):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(LinkError, match=problem):
        asyncio.run(knock(*server.getsockname(), Knock("web1", bytes(40), 1), origin))


@pytest.mark.parametrize(
    ("text", "interface"),
    [("ipv6: true", "::"), ("interface: '[::1]'", "::1"), ("ipv6: false", "0.0.0.0")],
)
def test_a_masters_interface(tmp_path, text, interface):
    (tmp_path / "master").write_text(text)
    assert load_master(str(tmp_path)).interface == interface


def local_addresses(minion):
    connections = psutil.Process(minion.process.pid).net_connections("tcp")
    return {each.laddr.ip for each in connections if each.status == "ESTABLISHED"}


def test_a_minion_links_from_its_source_address(fleet):
    master = fleet.master()
    minion = fleet.minion("web1", master, {"source_address": "127.0.0.9"})
    master.wait_for(["web1"])
    assert local_addresses(minion) == {"127.0.0.9"}


@needs_ipv6
def test_a_minion_links_over_ipv6(fleet):
    master = fleet.master(config={"interface": "::1"}, start=False).start()
    settings = {"master": f"[::1]:{master.ret_port}", "source_interface_name": "lo"}
    minion = fleet.minion("web1", master, settings)
    master.wait_for(["web1"])
    assert local_addresses(minion) == {"::1"}


@needs_ipv6
def test_a_listener_on_ipv6_takes_ipv4_and_sees_its_plain_address():
    with bound_socket("::ffff:127.0.0.1", 0) as server:
        server.listen()
        with socket.create_connection(("127.0.0.1", server.getsockname()[1])):
            connection, peer = server.accept()
            connection.close()
    assert peer_ip(peer[0]) == "127.0.0.1"

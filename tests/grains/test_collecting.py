"""This host's grains, and the layers above them."""

import os
import socket
import struct
import subprocess
import sys
import threading

import pytest

import saltern
from saltern.errors import ConfigError
from saltern.grains.bsd import bsd_grains
from saltern.grains.core import core_grains
from saltern.grains.interfaces import (
    addresses,
    decode_interfaces,
    portable_interfaces,
    read_interfaces,
)
from saltern.grains.last import LastGrains, save_last_grains
from saltern.grains.names import name_grains, reverse_names
from saltern.grains.network import gateway_grains, parse_resolv_conf
from saltern.grains.routes import parse_netstat, parse_proc
from saltern.grains.static import read_static
from saltern.grains.sysroot import Sysroot
from saltern.messages.codec import pack


def test_core_grains(site):
    site.configure(id="box")
    grains = site.context().grains
    assert grains["server_id"] == 143652014  # Salt's, for this id
    assert grains["saltversioninfo"] == list(saltern.SALT_VERSION)
    assert grains["salternversion"] == saltern.__version__
    assert (grains["pid"], grains["nodename"]) == (os.getpid(), socket.gethostname())
    assert "127.0.0.1" in grains["ipv4"]
    assert (grains["fqdns"], grains["package"]) == ([], "pip")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need their tools")
def test_collecting_imports_nothing_heavy(site):
    script = (
        "import sys; from saltern.config import Config; before = set(sys.modules);"
        "from saltern.grains import collect_grains; collect_grains(Config(conf_file=sys.argv[1]));"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, site.work / "minion"], text=True
    )
    assert "saltern.grains.linux" in loaded
    assert not {"subprocess", "psutil", "distro", "socket", "hashlib"} & set(loaded.split())


def test_posix_alone_gives_memory_and_processors(site):
    portable, grains = bsd_grains(Sysroot(), os.uname()), site.context().grains
    assert portable["num_cpus"] >= 1
    assert portable["mem_total"] >= grains["mem_total"] > 0


def test_each_layer_overrides_the_one_before(site):
    site.write("states/_grains/own.py", "def own():\n  return dict(os=1, a=1, b=1, c=1)")
    site.write("conf/grains", "b: 2\nc: 2")
    site.configure(grains={"c": 3})
    site.call("saltutil.sync_grains", refresh=False)
    assert [site.context().grains[key] for key in ("os", "a", "b", "c")] == [1, 1, 2, 3]


def test_deep_merge_and_blacklist(site):
    site.write("conf/grains", "rack: {row: 1}")
    site.configure(grains={"rack": {"unit": 2}}, grains_deep_merge=True, grains_blacklist=["cpu_*"])
    grains = site.context().grains
    assert grains["rack"] == {"row": 1, "unit": 2}
    assert "cpu_flags" not in grains


def test_static_grains_survive_a_round_trip(site):
    config, grains = site.context().config, {"roles": ["wéb"], "zip": "01234", "on": "yes"}
    site.call("grains.setvals", grains)
    assert read_static(config) == grains


@pytest.mark.parametrize("text", ["a: [", "- a list"])
def test_a_broken_grains_file_is_an_error(site, text):
    site.write("conf/grains", text)
    with pytest.raises(ConfigError, match="conf/grains"):
        read_static(site.context().config)


def test_a_dead_resolver_is_left_behind():
    release = threading.Event()
    try:
        grains = name_grains("web.lan", lambda name: release.wait() and ("late", []), patience=0.01)
    finally:
        release.set()
    assert (grains["fqdn"], grains["domain"], grains["fqdn_ip4"]) == ("web.lan", "lan", [])


@pytest.mark.parametrize(
    ("error", "is_renamed", "keeps"),
    [
        (socket.EAI_AGAIN, False, True),
        (socket.EAI_AGAIN, True, False),
        (socket.EAI_NONAME, False, False),
    ],
)
def test_an_outage_of_dns_keeps_the_last_name(site, monkeypatch, error, is_renamed, keeps):
    def fail(*_):
        raise socket.gaierror(error, "")

    config, hostname = site.context().config, os.uname().nodename
    last = {"localhost": "old" if is_renamed else hostname, "fqdn": "web.example.test"}
    save_last_grains(config, LastGrains(config.id, pack(last | {"fqdn_ip4": ["192.0.2.1"]})))
    monkeypatch.setattr("_socket.getaddrinfo", fail)
    grains = core_grains(config, lambda step: None)
    wanted = ("web.example.test", ["192.0.2.1"]) if keeps else (hostname, [])
    assert (grains["fqdn"], grains["fqdn_ip4"]) == wanted


def test_names_from_the_resolver():
    grains = name_grains("web", lambda name: ("web.example.test", ["2001:db8::1", "192.0.2.1"]))
    assert (grains["host"], grains["domain"]) == ("web", "example.test")
    assert (grains["fqdn_ip4"], grains["fqdn_ip6"]) == (["192.0.2.1"], ["2001:db8::1"])
    assert reverse_names([]) == []
    assert reverse_names(["127.0.0.1"]) == [socket.getfqdn("127.0.0.1")]


@pytest.mark.parametrize("family", ["inet", "inet6"])
def test_the_kernel_and_psutil_agree(family):
    assert addresses(read_interfaces(), family) == addresses(portable_interfaces(), family)


def test_secondary_addresses_and_parents():
    def attribute(kind, value):
        return struct.pack("HH", 4 + len(value), kind) + value + b"\0" * (-len(value) % 4)

    links = [
        struct.pack("4xiI4x", 2, 0) + attribute(3, b"eth0\0"),
        struct.pack("4xiI4x", 3, 1) + attribute(3, b"vlan7\0") + attribute(5, struct.pack("I", 2)),
    ]
    address = struct.pack("BBBBI", socket.AF_INET, 23, 1, 0, 3)
    address += attribute(2, bytes([192, 0, 2, 9])) + attribute(3, b"vlan7:1\0")
    entry = {"address": "192.0.2.9", "netmask": "255.255.254.0", "broadcast": None}
    assert decode_interfaces(links, [address])["vlan7"] == {
        "up": True,
        "parent": "eth0",
        "secondary": [{"type": "inet", **entry, "label": "vlan7:1"}],
    }


def test_gateways():
    def digits(address):
        return f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}"

    half = f"tun0 00000000 {digits('10.8.0.1')} 0003 0 0 0 {digits('128.0.0.0')} 0 0 0"
    default = f"eth0 00000000 {digits('192.0.2.1')} 0003 0 0 0 00000000 0 0 0"
    rejecting = f"{0:032} 00 {0:032} 00 {0:032} ffffffff 1 0 00200200 lo"
    routes = parse_proc(f"header\n{half}\n{default}", rejecting)
    assert gateway_grains(routes) == {"ip_gw": True, "ip4_gw": "192.0.2.1", "ip6_gw": False}


def test_gateways_of_freebsd():
    table = (
        "Routing tables\n\nInternet:\nDestination Gateway Flags Netif Expire\n"
        "default 192.0.2.1 UGS em0\n\nInternet6:\ndefault link#3 US tun0\n"
    )
    want = {"ip_gw": True, "ip4_gw": "192.0.2.1", "ip6_gw": True}
    assert gateway_grains(parse_netstat(table)) == want


def test_resolv_conf():
    dns = parse_resolv_conf(
        "# nameserver 1.1.1.1\nnameserver 192.0.2.53 ; first\nnameserver bogus\n"
        "nameserver fe80::1%eth0\nsearch old\nsearch a.test b.test\noptions edns0 ndots:2\ndomain"
    )
    assert dns["nameservers"] == ["192.0.2.53", "fe80::1%eth0"]
    assert (dns["search"], dns["options"]) == (["a.test", "b.test"], ["edns0", "ndots:2"])

import socket
import socketserver
import struct
import threading

import pytest
from support.throwaway import require_tools

from saltern.errors import ArgumentError


def name(text):
    return b"".join(bytes([len(label)]) + label.encode() for label in text.split(".")) + b"\0"


def texts(*pieces):
    return b"".join(bytes([len(piece)]) + piece.encode() for piece in pieces)


ZONE = {
    (name("a.test"), 1): [socket.inet_aton("192.0.2.1")],
    (name("a.test"), 28): [socket.inet_pton(socket.AF_INET6, "2001:db8::1")],
    (name("a.test"), 2): [name("a.test")],
    (name("a.test"), 15): [b"\0\x0a" + name("a.test")],
    (name("a.test"), 16): [
        texts("other"),
        texts("v=spf1 ip4:192.0.", "2.0/24 include:b.test -all"),
    ],
    (name("www.test"), 5): [name("a.test")],
    (name("b.test"), 16): [texts("v=spf1 ip6:2001:db8::/32 redirect=a.test")],
    (name("1.2.0.192.in-addr.arpa"), 12): [name("a.test")],
}


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        end = query.index(b"\0", 12) + 1
        (kind,) = struct.unpack_from("!H", query, end)
        found = ZONE.get((query[12:end], kind), [])
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(found), 0, 0)
        records = (struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(data)) + data for data in found)
        channel.sendto(header + query[12 : end + 4] + b"".join(records), self.client_address)


@pytest.fixture
def ask(site, monkeypatch):
    require_tools("dig")
    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site.write(".digrc", f"-p {server.server_address[1]}\n")
        monkeypatch.setenv("HOME", str(site.root))
        yield lambda *args, **kwargs: site.call(*args, nameserver="127.0.0.1", **kwargs)
        server.shutdown()


@pytest.mark.system
def test_records(ask):
    assert ask("dig.A", "a.test") == ask("dnsutil.NS", "a.test") == ["192.0.2.1"]
    assert ask("dnsutil.A", "a.test") == ["192.0.2.1"]
    assert ask("dig.AAAA", "a.test") == ask("dnsutil.AAAA", "a.test") == ["2001:db8::1"]
    assert (ask("dig.CNAME", "www.test"), ask("dig.CNAME", "a.test")) == ("a.test.", "")
    assert ask("dig.NS", "a.test", resolve=False) == ["a.test."]
    assert ask("dig.TXT", "b.test") == ['"v=spf1 ip6:2001:db8::/32 redirect=a.test"']
    assert ask("dig.MX", "a.test") == [["10", "a.test."]]
    assert ask("dig.MX", "a.test", resolve=True) == [["10", "192.0.2.1"]]
    assert ask("dig.PTR", "192.0.2.1") == ["a.test."]
    assert ask("dig.SPF", "a.test") == ["192.0.2.0/24", "2001:db8::/32"]
    assert ask("dig.TXT", "missing.test") == []
    for word in ("-v", "+short", "a b"):
        with pytest.raises(ArgumentError):
            ask("dig.A", word)


def test_without_dig_the_system_resolves_addresses(site, monkeypatch):
    monkeypatch.setattr("saltern.modules.dnsutil.which", lambda name: None)
    assert site.call("dnsutil.A", "127.0.0.1") == ["127.0.0.1"]  # a literal needs no server


@pytest.mark.parametrize(
    ("text", "want"), [("192.0.2.1", True), ("2001:db8::/32", True), ("192.0.2.256", False)]
)
def test_check_ip(site, text, want):
    assert site.call("dnsutil.check_ip", text) is want


def test_hosts_and_serials(site):
    text = "192.0.2.1 a b # c\n  # d\n192.0.2.1 e"
    assert site.call("dnsutil.parse_hosts", hosts=text) == {"192.0.2.1": ["a", "b", "e"]}
    assert [site.call("dig.check_ip", a) for a in ("::1/64", "192.0.2.1/33", 5)] == [
        True,
        False,
        False,
    ]
    first = site.call("dnsutil.serial", "z", update=True)
    assert site.call("dnsutil.serial", "z") == first
    assert site.call("dnsutil.serial", "z", update=True) > first

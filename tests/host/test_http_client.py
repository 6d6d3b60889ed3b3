import gzip
import logging
import socket
import ssl
import threading
from base64 import b64encode
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from socketserver import StreamRequestHandler, TCPServer
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from saltern.config import Config
from saltern.errors import ArgumentError
from saltern.host.http_client import Request, TransferError, send

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def moved(status, place):
    return f"HTTP/1.1 {status} Moved\r\nLocation: {place}\r\n\r\n".encode()


def basic(login):
    return "Basic " + b64encode(login.encode()).decode()


class Web(BaseHTTPRequestHandler):
    """Notes each request, and answers with the bytes that the test gave for its path."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        is_tls = isinstance(self.connection, ssl.SSLSocket)
        self.server.seen.append(
            SimpleNamespace(
                method=self.command,
                path=self.path,
                headers=self.headers,
                body=body,
                has_cert=is_tls and bool(self.connection.getpeercert()),
            )
        )
        self.wfile.write(self.server.pages.get(self.path, OK))

    do_POST = do_PUT = do_HEAD = do_CONNECT = do_GET


class Ftp(StreamRequestHandler):
    """Each page is the announced size, the bytes, and the reply that ends the transfer."""

    def handle(self):
        self.reply("220 Ready")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            high, low = divmod(listener.getsockname()[1], 256)
            replies = {"USER": "331 More", "PASV": f"227 (127,0,0,1,{high},{low})"}
            for line in self.rfile:
                verb, _, argument = line.decode().strip().partition(" ")
                self.server.seen.append((verb, argument))
                if verb == "RETR":
                    self.transfer(listener, self.server.pages.get(argument))
                else:
                    self.reply(replies.get(verb, "200 Done"))

    def transfer(self, listener, page):
        if not page:
            return self.reply("550 No such file")
        size, content, ending = page
        self.reply(f"150 Sending ({size} bytes)")
        with listener.accept()[0] as data:
            data.sendall(content)
        return self.reply(ending)

    def reply(self, text):
        self.wfile.write(f"{text}\r\n".encode())


@pytest.fixture
def serve(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def start(scheme="http", tls=None):
        kind, handler = (TCPServer, Ftp) if scheme == "ftp" else (HTTPServer, Web)
        server = stack.enter_context(kind(("127.0.0.1", 0), handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.pages, server.seen, server.port = {}, [], server.server_address[1]
        server.url = f"{scheme}://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def pem(tmp_path):
    """A key and its self-signed certificate for 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, encoding = x509.Name.from_rfc4514_string("CN=test"), serialization.Encoding.PEM
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    form, bare = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path = tmp_path / "tls.pem"
    path.write_bytes(key.private_bytes(encoding, form, bare) + certificate.public_bytes(encoding))
    return str(path)


@pytest.fixture
def serve_tls(serve, pem):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    tls.load_cert_chain(pem)
    tls.verify_mode = ssl.CERT_OPTIONAL
    return lambda: serve("https", tls)


def fetch(url, config=None, **options):
    with send(Request(url, **options), config or Config()) as response:
        return b"".join(response.chunks)


@pytest.mark.parametrize(
    ("status", "method", "becomes"),
    [
        (301, "POST", "GET"),
        (302, "POST", "GET"),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
        (303, "HEAD", "HEAD"),
        (307, "POST", "POST"),
        (308, "PUT", "PUT"),
    ],
)
def test_what_a_redirect_keeps(serve, status, method, becomes):
    first, second = serve(), serve()
    first.pages["/"] = moved(status, second.url)
    fetch(first.url, method=method, body=b"{}", headers={"content-type": "text/x"})
    (seen,) = second.seen
    content = (b"", None) if becomes == "GET" else (b"{}", "text/x")
    assert (seen.method, seen.body, seen.headers["Content-Type"]) == (becomes, *content)


def test_credentials_stay_with_their_server(serve_tls, serve, pem):
    own, other, plain = serve_tls(), serve_tls(), serve()
    own.pages = {"/a": moved(307, "b"), "/b": moved(302, f"{other.url}/c")}
    other.pages["/c"] = moved(308, plain.url)
    url = own.url.replace("//", "//bob:p%40ss@") + "/a"
    headers = {"Token": "t", "If-None-Match": "1"}
    assert fetch(url, headers=headers, ca_bundle=pem, cert=[pem]) == b"ok"
    sent = [
        (each.has_cert, *map(each.headers.get, ("Authorization", "Token", "If-None-Match")))
        for each in own.seen + other.seen + plain.seen
    ]
    assert sent == [(True, basic("bob:p@ss"), "t", "1")] * 2 + [(False, None, None, "1")] * 2


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_whom_it_trusts(serve_tls, pem, monkeypatch):
    url = serve_tls().url
    with pytest.raises(TransferError, match="certificate verify failed"):
        fetch(url)
    with pytest.raises(TransferError, match="Hostname mismatch"):
        fetch(url.replace("127.0.0.1", "localhost"), ca_bundle=pem)
    with pytest.raises(ArgumentError, match=r"Cannot load 'ca_bundle'.*No such file"):
        fetch(url, ca_bundle=f"{pem}.lost")
    assert fetch(url, verify_ssl=False) == fetch(url, Config(ca_bundle=pem)) == b"ok"
    monkeypatch.setenv("SSL_CERT_FILE", pem)  # where OpenSSL looks for the system's store
    assert fetch(url) == b"ok"


def test_spaces_and_accents_are_escaped_once(serve):
    web = serve()
    web.pages["/a%20b/%C3%A9%2F?q=x%20y"] = moved(302, "/ü x")
    fetch(f"{web.url}/a b/é%2F?q=x y#part")
    assert web.seen[-1].path == "/%C3%BC%20x"


def test_a_zipped_body_stays_zipped(serve):
    web, zipped = serve(), gzip.compress(b"text")
    web.pages["/"] = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + zipped
    assert fetch(web.url) == zipped
    assert web.seen[0].headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (OK[:-1], "broke off: got 1 of 2 bytes"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n", "broke off"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nok", "broke off"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\nok", "broke off"),
        (b"", "closed connection without response"),
        (moved(302, "/?key=s3cret"), "more than 10 times"),
        (moved(302, "file:///etc/hostname"), "not HTTP or HTTPS"),
    ],
)
def test_a_bad_answer_is_a_failure_that_shows_no_secret(serve, caplog, answer, cause):
    web = serve()
    web.pages["/?key=s3cret"] = answer
    with caplog.at_level(logging.DEBUG), pytest.raises(TransferError, match=cause) as caught:
        fetch(web.url.replace("//", "//bob:s3cret@") + "/?key=s3cret")
    assert "s3cret" not in str(caught.value) + caplog.text


def test_a_silent_server_times_out(serve):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(TransferError, match=r"^timed out$"),
    ):
        fetch(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)


@pytest.mark.parametrize("url", ["http://bob:s3/cret@127.0.0.1/", "http://[s3", "http:///s3"])
def test_a_malformed_url_is_not_quoted(url):
    with pytest.raises(ArgumentError, match=r"^The URL, .* is malformed$"):
        fetch(url)


def test_proxies(serve, monkeypatch):
    web, configured, inherited = serve(), serve(), serve()
    settings = {"proxy_host": "127.0.0.1", "proxy_port": configured.port}
    monkeypatch.setenv("http_proxy", f"ada:x%2Fy@127.0.0.1:{inherited.port}")
    fetch(f"{web.url}/1")
    fetch(f"{web.url}/2", Config(**settings, proxy_username="bob", proxy_password="p@ss/"))
    fetch(f"{web.url}/3", Config(**settings, no_proxy=["127.0.0.1"]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fetch(f"{web.url}/4")
    assert [
        [(each.path, each.headers["Proxy-Authorization"]) for each in server.seen]
        for server in (inherited, configured, web)
    ] == [
        [(f"{web.url}/1", basic("ada:x/y"))],
        [(f"{web.url}/2", basic("bob:p@ss/"))],
        [("/3", None), ("/4", None)],
    ]


def test_no_proxy_is_looked_at_again_after_a_redirect(serve):
    web, proxy = serve(), serve()
    web.pages["/"] = moved(302, far := f"http://localhost:{web.port}/far")
    fetch(web.url, Config(proxy_host="127.0.0.1", proxy_port=proxy.port, no_proxy=["127.0.0.1"]))
    assert [each.path for each in web.seen + proxy.seen] == ["/", far]


def test_https_asks_the_proxy_for_a_tunnel(serve, serve_tls):
    proxy, web = serve(), serve_tls()
    proxy.pages[f"127.0.0.1:{web.port}"] = b"HTTP/1.1 407 Log in first\r\n\r\n"
    config = Config(proxy_host="127.0.0.1", proxy_port=proxy.port, proxy_username="bob")
    with pytest.raises(TransferError, match=r"the proxy failed: .*407 Log in first"):
        fetch(web.url, config, headers={"Token": "t"})
    (seen,) = proxy.seen
    assert (seen.method, seen.headers["Proxy-Authorization"]) == ("CONNECT", basic("bob:"))
    assert "Token" not in seen.headers


def test_ftp(site, serve):
    ftp, web = serve("ftp"), serve()
    ftp.pages["pub/a b"] = (4, b"a\r\nb", "226 Done")
    source = ftp.url.replace("//", "//bob:p%40ss@") + "/pub/a%20b"
    assert site.state("file.managed", site.work / "f", source=source, skip_verify=True)["result"]
    assert (site.work / "f").read_bytes() == b"a\r\nb"
    assert ftp.seen[:3] == [("USER", "bob"), ("PASS", "p@ss"), ("TYPE", "I")]
    ftp.seen.clear()
    web.pages["/"] = moved(302, f"{ftp.url}/pub/a b")
    assert fetch(web.url.replace("//", "//bob:x@")) == b"a\r\nb"
    assert ftp.seen[0] == ("USER", "anonymous")


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (None, "550 No such file"),
        ((2, b"ok", "426 Aborted"), "broke off: 426 Aborted"),
        ((4, b"ok", "226 Done"), "got 2 of 4 bytes"),
    ],
)
def test_ftp_failures(serve, page, cause):
    ftp = serve("ftp")
    ftp.pages["f"] = page
    with pytest.raises(TransferError, match=cause):
        fetch(f"{ftp.url}/f")

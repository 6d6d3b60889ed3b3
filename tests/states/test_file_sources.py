import hashlib
import os
import socket
import ssl
import threading
from base64 import b64encode
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from saltern.modules.file.checksums import find_checksum
from saltern.modules.file.sources import cache_path, redact

BODY = b"payload\n"
SHA256, MD5 = hashlib.sha256(BODY).hexdigest(), hashlib.md5(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0])
        status, headers = (200, {"ETag": f'"{hash(page)}"'}) if page else (404, {})
        if isinstance(page, str):
            status, headers = 302, {"Location": page}
        elif isinstance(page, int):
            status = page
        elif page and self.headers["If-None-Match"] == headers["ETag"]:
            status = 304
        body = page if status == 200 else b""
        self.server.served.append((self.path, status, self.headers["Authorization"]))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) + (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")

    def start(tls=None):
        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.pages, server.served = {"/app": BODY, "/cut": BODY}, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def web(serve):
    return serve()


@pytest.fixture
def manage(site):
    return lambda source, **more: site.state("file.managed", site.work / "f", source=source, **more)


@pytest.mark.parametrize("digest", [SHA256, f"sha256={SHA256.upper()}", f"md5={MD5}"])
def test_a_file_with_the_right_digest_is_not_fetched_again(site, web, manage, digest):
    assert manage(f"{web.url}/app", source_hash=digest, keep_source=False)["result"] is True
    assert manage(f"{web.url}/app", source_hash=digest)["changes"] == {}
    assert ((site.work / "f").read_bytes(), len(web.served)) == (BODY, 1)
    assert not list(site.root.glob("sysroot/**/app"))


def test_a_digest_is_found_in_a_file_on_the_server(web, manage):
    web.pages["/SUMS"] = f"{'0' * 64}  other\n{SHA256} *dist/app\n".encode()
    assert manage(f"{web.url}/app", source_hash=f"{web.url}/SUMS")["result"] is True
    result = manage(f"{web.url}/app", source_hash=f"{web.url}/SUMS", source_hash_name="other")
    assert "does not match" in result["comment"]


@pytest.mark.parametrize(
    ("path", "arguments", "words"),
    [
        ("/app", {}, "Unable to verify upstream hash"),
        ("/app", {"source_hash": "0" * 64}, "does not match"),
        ("/app", {"source_hash": "abc"}, "format is invalid"),
        ("/app", {"source_hash": f"md5={SHA256}"}, "Invalid hash type"),
        ("/lost?token=hunter2", {"skip_verify": True}, "HTTP 404"),
        ("/cut", {"skip_verify": True}, "got 8 of 9 bytes"),
    ],
)
def test_a_bad_download_keeps_the_old_file_and_the_password(
    site, web, manage, path, arguments, words
):
    old = site.write("work/f", "old")
    result = manage(web.url.replace("://", "://bob:hunter2@") + path, **arguments)
    assert (result["result"], old.read_text()) == (False, "old")
    assert words in result["comment"]
    assert "hunter2" not in str(result)
    assert not [each for each in site.root.glob("sysroot/**/extrn_files/**/*") if each.is_file()]


def test_a_password_follows_redirects_only_on_its_own_server(serve, web, manage):
    other = serve()
    web.pages |= {"/first": "/second", "/second": f"{other.url}/app"}
    assert manage(web.url.replace("://", "://bob:p%40ss@") + "/first", source_hash=SHA256)["result"]
    login = "Basic " + b64encode(b"bob:p@ss").decode()
    assert [sent for *_, sent in web.served + other.served] == [login, login, None]


@pytest.mark.no_second_run("it counts requests")
def test_an_etag_saves_the_transfer_until_the_file_changes(site, web, manage):
    for _ in range(2):
        manage(f"{web.url}/app", use_etag=True)
    web.pages["/app"] = b"newer\n"
    manage(f"{web.url}/app", use_etag=True)
    assert [status for _, status, _ in web.served] == [200, 304, 200]
    assert (site.work / "f").read_text() == "newer\n"


def test_a_list_falls_back_to_the_first_that_exists(site, web, manage):
    assert manage(["salt://lost", f"{web.url}/lost", {f"{web.url}/app": MD5}])["result"] is True
    assert (site.work / "f").read_bytes() == BODY


def test_the_configured_proxy_is_used(site, serve, web, manage, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    proxy = serve()
    proxy.pages[f"{web.url}/app"] = BODY
    site.configure(proxy_host="127.0.0.1", proxy_port=proxy.server_port)
    assert manage(f"{web.url}/app", source_hash=SHA256)["result"] is True
    assert (len(proxy.served), web.served) == (1, [])


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_an_unknown_certificate_needs_verify_ssl_off(site, serve, manage):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), "CN=127.0.0.1", datetime.now(UTC)
    subject, pem = x509.Name.from_rfc4514_string(name), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), 1, now, now + timedelta(1)
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(
        site.write("tls.pem", secret + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    )
    url = f"{serve(tls).url}/app"
    assert "certificate" in manage(url, source_hash=SHA256)["comment"]
    assert manage(url, source_hash=SHA256, verify_ssl=False)["result"] is True


def test_cached_and_not_cached(site, web):
    url = f"{web.url}/app"
    first = site.state("file.cached", url, source_hash=SHA256)
    second = site.state("file.cached", url, source_hash=SHA256)
    assert (first["changes"], second["changes"]) == ({"hash": {"old": None, "new": SHA256}}, {})
    assert site.state("file.not_cached", url)["changes"] == {"deleted": True}
    assert site.state("file.not_cached", url)["changes"] == {}


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://bob:p@ss@host.test/a", "https://<redacted>@host.test/a"),
        ("https://bob:p/ss@host.test/a", "https://<redacted>@host.test/a"),
        ("https://host.test:8443/@scope/a", "https://host.test:8443/@scope/a"),
        ("https://host.test/a?sig=1", "https://host.test/a?<redacted>"),
        ("salt://a?saltenv=dev", "salt://a?saltenv=dev"),
    ],
)
def test_redact(url, shown):
    assert redact(url) == shown


def test_each_url_has_a_place_of_its_own_inside_the_cache(site):
    ctx = site.context()
    tails = ("/a", "/a?v=1", "/a?v=2", "/../../../a", "/a/", "")
    paths = {cache_path(ctx, f"http://host.test{tail}", "base") for tail in tails}
    assert len(paths) == len(tails)
    assert os.path.commonpath(map(os.path.abspath, paths)).endswith("extrn_files/base")


@pytest.mark.parametrize(
    "line", [f"{MD5}  app", f"{MD5} *./dist/app", f"MD5 (app) = {MD5}", f"app {MD5}"]
)
def test_the_forms_of_a_digest_file(line):
    assert find_checksum(f"{'0' * 32}  my-app\n{line}\n", ["app"]).value == MD5


@pytest.mark.parametrize("status", [401, 403, 404, 410, 429, 500, 503])
def test_only_a_source_that_is_not_there_gives_way_to_the_next(site, web, manage, status):
    web.pages["/own"] = status
    result = manage([f"{web.url}/own?token=hush", f"{web.url}/app"], skip_verify=True)
    is_absent = status in (404, 410)
    assert (result["result"], (site.work / "f").exists()) == (is_absent, is_absent)
    assert is_absent or (f"HTTP {status}" in result["comment"] and "hush" not in result["comment"])


def test_a_source_that_cannot_be_asked_does_not_give_way(site, web, manage):
    (site.work / "loop").symlink_to("loop")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for first, cause in {
            f"http://127.0.0.1:{closed.getsockname()[1]}/own": "refused",
            str(site.work / "loop"): "symbolic links",
            "s3://bucket/own": "not supported",
        }.items():
            result = manage([first, f"{web.url}/app"], skip_verify=True)
            assert (result["result"], cause in result["comment"]) == (False, True)


def test_a_saved_plan_is_certain_of_a_download_only_with_a_digest(site, web):
    sls = f"""
    known: {{file.managed: [name: @WORK@/a, source: {web.url}/app, source_hash: {SHA256}]}}
    unknown: {{file.managed: [name: @WORK@/b, source: {web.url}/app, skip_verify: true]}}
    """
    site.write("states/main.sls", sls)
    states = site.call("state.plan", "main")["states"].values()
    assert [state["mark"] for state in states] == ["planned", "unplannable"]

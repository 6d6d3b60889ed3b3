"""Remotes are reached as git's own configuration says."""

import os
import ssl
import subprocess
import threading
from contextlib import contextmanager
from urllib.parse import urlparse
from wsgiref.simple_server import make_server

import pytest
from dulwich.server import DictBackend
from dulwich.web import make_wsgi_chain
from support.stand_ins import put_on_path
from support.upstream import Upstream

from saltern.tree.repository import Credentials, Repository

CLOSED = "127.0.0.1:1"
# OpenSSH 7.4 has no SetEnv.
OLD_SSH = 'case "$*" in *SetEnv*) exit 255;; esac; for last; do :; done; exec sh -c "$last"'


@pytest.fixture(autouse=True)
def no_settings_of_this_host(site, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("GIT_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(site.root))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(site.root / "system"))


@pytest.fixture
def upstream(site):
    made = Upstream(site.root / "upstream.git")
    made.commit("master", {"a": "one"})
    yield made
    made.repo.close()


@pytest.fixture
def fetch(site):
    """Gives what went wrong, or ""."""
    return lambda url, **login: Repository(url, str(site.work), Credentials(**login)).update()


@contextmanager
def serving(upstream, tls=None):
    """Give a server's address, and the requests that it has had. It answers as a proxy, too."""
    app, requests = make_wsgi_chain(DictBackend({"/": upstream.repo})), []

    def record(environ, respond):
        requests.append(environ)
        return app(environ | {"PATH_INFO": urlparse(environ["PATH_INFO"]).path}, respond)

    with make_server("127.0.0.1", 0, record) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@pytest.mark.parametrize("file", [".gitconfig", ".config/git/config", "system"])
def test_each_file_is_read_with_what_it_includes(site, upstream, fetch, file):
    site.write("included", f'[url "{upstream.url}"]\ninsteadOf = http://{CLOSED}/\n')
    site.write(file, f"[include]\npath = {site.root}/included\n")
    assert fetch(f"http://{CLOSED}/") == ""


def test_a_rewritten_url_cannot_send_a_password_in_the_clear(site, fetch):
    site.write(".gitconfig", '[url "http://"]\ninsteadOf = https://\n')
    assert "in the clear" in fetch(f"https://{CLOSED}/", user="me", password="hunter2")


def test_a_broken_file_is_named(site, upstream, fetch):
    path = site.write(".gitconfig", "[http\n")
    assert f"{path} is not a valid" in fetch(upstream.url)


def test_a_private_ca_and_a_client_certificate(site, upstream, fetch):
    key, certificate = site.root / "key", site.root / "certificate"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=git"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with serving(upstream, tls) as (address, _):
        url = f"https://{address}/"
        site.write(".gitconfig", "[http]\nsslVerify = no\nsslCert = ~/certificate\nsslKey = ~/key")
        assert "CERTIFICATE_VERIFY_FAILED" in fetch(url)
        site.write("system", "[http]\nsslCAInfo = ~/missing\n")
        assert "~/missing, which does not exist" in fetch(url)
        site.write("system", f'[http "{url}"]\nsslCAInfo = ~/certificate\n[http]\nsslCAInfo = /\n')
        assert fetch(url) == ""


def test_the_proxy_setting_comes_before_the_variable(site, upstream, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{CLOSED}")
    with serving(upstream) as (address, requests):
        site.write("system", f"[http]\nproxy = me:p%40ss@{address}\nextraHeader = X-Team: ops\n")
        assert fetch(f"http://{CLOSED}/") == ""
        assert requests[0]["HTTP_PROXY_AUTHORIZATION"] == "Basic bWU6cEBzcw=="
        assert requests[0]["HTTP_X_TEAM"] == "ops"
        site.write(".gitconfig", f'[http "http://{address}"]\nproxy =\n')
        assert fetch(f"http://{address}/") == ""
        assert "HTTP_PROXY_AUTHORIZATION" not in requests[-1]


def test_ssh_works_with_openssh_7_4(site, upstream, fetch, monkeypatch):
    put_on_path(site, monkeypatch, "ssh", OLD_SSH)
    assert fetch(f"git@127.0.0.1:{site.root}/upstream.git") == ""


def test_a_shell_reads_the_ssh_command(site, upstream, fetch, monkeypatch):
    put_on_path(site, monkeypatch, "ssh", "exit 255")
    site.write("own-ssh", f"#!/bin/sh\n{OLD_SSH}\n").chmod(0o755)
    site.write(".gitconfig", "[core]\nsshCommand = ~/own-ssh -4\n")
    assert fetch(f"git@127.0.0.1:{site.root}/upstream.git") == ""

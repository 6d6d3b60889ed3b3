"""salt-api behind a real nginx, with TLS and a path prefix, set up as the manual says."""

import json
import re
import ssl
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.api import PASSWORD, Api, await_port, certificate, start_api
from support.browser import browser, log_in  # noqa: F401
from support.fleet import HOST, Daemon, Fleet, scaled, write
from support.throwaway import BIN
from websockets.sync.client import connect

pytestmark = pytest.mark.system

MANUAL = Path(__file__).parents[2] / "docs/api.md"
LOGIN = {"username": "admin", "password": PASSWORD, "eauth": "file"}


@pytest.fixture(scope="module")
def api():
    with Fleet(BIN) as fleet:
        inner, port, root = (
            start_api(fleet, rest={"trusted_proxies": [HOST]}),
            fleet.free_port(),
            fleet.root,
        )
        certificate(root)
        location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = f"""
            daemon off; master_process off; pid {root}/nginx.pid; events {{}}
            http {{
              access_log off; {" ".join(f"{kind}_temp_path {root}/{kind};" for kind in kinds)}
              server {{
                listen {HOST}:{port} ssl;
                ssl_certificate {root}/crt; ssl_certificate_key {root}/key;
                {location.replace("http://127.0.0.1:8000", inner.url)}
              }}
            }}"""
        argv = ["/usr/sbin/nginx", "-e", "stderr", "-c", str(write(root / "nginx.conf", config))]
        await_port(Daemon(fleet, "nginx", argv).start(), port)
        yield Api(inner.master, inner.daemon, f"https://{HOST}:{port}/salt")


@pytest.fixture
def trust(api):
    return ssl.create_default_context(cafile=api.master.fleet.root / "crt")


def test_the_cookie_and_redirects_stay_under_the_prefix(api, trust):
    http = api.client(verify=trust, follow_redirects=True)
    cookie = http.post("/login", json=LOGIN).headers["set-cookie"]
    assert {"Secure", "HttpOnly", "Path=/salt/"} < set(cookie.split("; "))
    for path in ("/", "/console"):
        assert http.get(path, headers={"Accept": "text/html"}).url == f"{api.url}/console/"


def test_events_come_at_once_by_both_routes(api, trust):
    http = api.client(verify=trust)
    token = http.post("/login", json=LOGIN).headers["X-Auth-Token"]
    address, cookie = api.url.replace("http", "ws"), {"Cookie": f"session_id={token}"}
    options = {"origin": api.url.removesuffix("/salt"), "ssl": trust, "proxy": None}
    with (
        http.stream("GET", "/events?tag=salt/netapi/*") as stream,
        connect(f"{address}/ws?tag=salt/netapi/*", additional_headers=cookie, **options) as socket,
    ):
        http.post("/hook/built", json={"n": 1}, headers={"X-Auth-Token": token})
        line = next(line for line in stream.iter_lines() if line.startswith("data: "))
        for text in (line, socket.recv(scaled(30))):
            assert json.loads(text.removeprefix("data: "))["data"]["post"] == {"n": 1}


def test_other_sites_get_nothing_by_default(api, trust):
    http = api.client(verify=trust, headers={"Origin": "https://tools.example.com"})
    answers = http.get("/"), http.options("/", headers={"Access-Control-Request-Method": "POST"})
    assert not any("access-control-allow-origin" in answer.headers for answer in answers)


def test_the_console_shows_events(api, browser):  # noqa: F811
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.set_default_timeout(scaled(15_000))
        with page.expect_response(f"{api.url}/events?tag=*"):
            log_in(page, api, at="events")
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        api.master.run("event.send", "through/nginx")
        expect(page.get_by_text("through/nginx").first).to_be_visible()

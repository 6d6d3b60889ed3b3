"""What pages need of salt-api: their files, CORS, the WebSocket and the description."""

import json
import sys
from pathlib import Path

import pytest
from starlette.routing import Route
from support.api import PASSWORD, start_api
from support.fleet import Fleet, scaled, write
from websockets.exceptions import ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from saltern.api.app import build_app
from saltern.api.settings import read_settings
from saltern.config import MasterConfig, load_master
from saltern.errors import ConfigError

LISTED, OTHER = "https://tools.example.com", "https://tools.example.com.example.org"
LOGIN = {"username": "admin", "password": PASSWORD, "eauth": "file"}


@pytest.fixture(scope="module")
def api():
    with Fleet(Path(sys.executable).parent) as fleet:
        page = write(fleet.root / "app/index.html", "<h1>Ours</h1>")
        script = write(fleet.root / "app/static/main.js", "start()")
        (script.parent / "link").symlink_to(page)
        rest = {"app": str(page), "static": str(script.parent), "cors_origin": f"{LISTED}:443/"}
        api = start_api(fleet, rest=rest)
        fleet.minion("web1", api.master)
        api.master.wait_for(["web1"])
        yield api


def open_socket(api, headers, path="/ws", origin=None):
    address = api.url.replace("http", "ws") + path
    return connect(
        address, additional_headers=headers, origin=origin, proxy=None, open_timeout=scaled(30)
    )


def token_of(http):
    return {"X-Auth-Token": http.headers["X-Auth-Token"]}


def test_an_app_and_its_files_are_served(api):
    http = api.client(headers={"Accept": "text/html"})
    assert {http.get(path).text for path in ("/", "/app", "/app/a/b")} == {"<h1>Ours</h1>"}
    script = http.get("/static/main.js")
    assert (script.text, "javascript" in script.headers["content-type"]) == ("start()", True)
    for path in ("/static/%2e%2e/index.html", "/static/link", "/static/"):
        assert http.get(path).status_code == 404, path
    assert "Saltern" in http.get("/console/").text
    assert api.client().get("/").json()["return"] == "Welcome"


def test_only_a_listed_origin_may_call(api):
    def call(origin):
        http = api.client(headers={"Origin": origin, "Sec-Fetch-Site": "cross-site"})
        asked = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "x-auth-token, content-type",
        }
        answers = http.options("/", headers=asked), http.post("/token", json=LOGIN), http.get("/")
        assert not any("access-control-allow-credentials" in each.headers for each in answers)
        return [(a.status_code, a.headers.get("access-control-allow-origin")) for a in answers]

    assert call(LISTED) == [(200, LISTED)] * 3
    assert call(OTHER) == call("null") == [(403, None), (403, None), (200, None)]


@pytest.mark.parametrize(
    "rest", [{"cors_origin": "*"}, {"cors_origin": ["null"]}, {"app": "/none"}, {"static": "/none"}]
)
def test_settings_that_stop_the_start(rest):
    with pytest.raises(ConfigError, match=f"rest_cherrypy: {next(iter(rest))}: "):
        read_settings(MasterConfig(rest_cherrypy=rest | {"disable_ssl": True}))


def test_a_socket_gives_what_the_user_may_see_and_ends_with_the_token(api):
    admin, webby = api.login("admin"), api.login("webby")
    with open_socket(api, token_of(webby), "/ws?tag=salt/job/*/ret/*") as socket:
        socket.send("websocket client ready")
        for function in ("grains.items", "test.ping"):
            admin.post("/", json={"client": "local", "tgt": "web1", "fun": function})
        event = json.loads(socket.recv(scaled(30)).removeprefix("data: "))
        assert (event["data"]["fun"], event["data"]["return"]) == ("test.ping", True)
        webby.post("/logout")
        admin.post("/", json={"client": "local", "tgt": "web1", "fun": "test.ping"})
        with pytest.raises(ConnectionClosedOK):
            socket.recv(scaled(30))


def test_who_may_open_a_socket(api):
    token = api.login("admin").headers["X-Auth-Token"]
    cookie = {"Cookie": f"session_id={token}"}

    def status(*how, **options):
        try:
            with open_socket(api, *how, **options):
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code

    origins = {api.url: 101, LISTED: 101, OTHER: 403, "null": 403, f"{api.url}0": 403}
    assert {origin: status(cookie, origin=origin) for origin in origins} == origins
    paths = {"/ws": 401, f"/ws?token={token}": 400, f"/ws/{token}": 404, "/static/main.js": 404}
    assert {path: status({}, path) for path in paths} == paths
    assert api.client(headers=cookie).get("/ws").status_code == 426
    assert "Traceback" not in api.daemon.log()
    assert token not in api.daemon.log()


def test_the_description_has_every_route_but_the_consoles(api):
    config = load_master(str(api.master.config_dir))
    served = {
        (route.path_format, method.lower())
        for route in build_app(config, read_settings(config)).routes
        if isinstance(route, Route) and not route.path.startswith("/console")
        for method in route.methods - {"HEAD"}
    }
    paths = api.client().get("/openapi.json").json()["paths"]
    assert {(path, method) for path in paths for method in paths[path]} == served
    assert all(each["summary"] for methods in paths.values() for each in methods.values())


def test_wheel_functions_and_no_pillar_in_the_history(api):
    def wheel(function, **more):
        return admin.post("/", json={"client": "wheel", "fun": function, **more}).json()["return"][
            0
        ]

    admin = api.login("admin")
    assert wheel("minions.connected")["data"]["return"] == ["web1"]
    assert wheel("pillar_roots.write", data="a: open-sesame", path="a.sls")["data"]["success"]
    assert wheel("pillar_roots.write", arg=["just open-sesame", "b.sls"])["data"]["success"]
    assert "open-sesame" in str(wheel("pillar_roots.read", path="a.sls")["data"]["return"])
    stored = b"".join(path.read_bytes() for path in api.master.fleet.root.rglob("store.db*"))
    assert (b"a.sls" in stored, b"open-sesame" in stored) == (True, False)

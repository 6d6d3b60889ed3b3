"""Sources are downloaded while earlier states run, and nothing else about a run changes."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

pytestmark = pytest.mark.no_second_run("it counts requests")

BODY = b"payload\n"


class Handler(BaseHTTPRequestHandler):
    """It notes each request in a file, for states to look at, and serves once `ready` exists."""

    def do_GET(self):
        is_ready = (self.server.folder / "ready").exists()
        with open(self.server.folder / "asked", "a") as asked:
            print(self.path, file=asked)
        if self.path == "/hung":
            self.rfile.read(1)  # until the client has gone
            return
        self.send_response(200 if is_ready else 503)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)

    def log_message(self, *args):
        pass


@pytest.fixture
def web(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.url = site.root, f"http://127.0.0.1:{server.server_port}"
        site.write("asked", ""), site.write("ready", "")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def state(function, **arguments):
    return {function: [{key: value} for key, value in arguments.items()]}


def once_asked(site, then):
    wait = f"until [ -s {site.root}/asked ]; do sleep 0.02; done"
    return state("cmd.run", name=f"{wait}; {then}", timeout=60)


def download(web, path="/app", **more):
    digest = hashlib.sha256(BODY).hexdigest()
    arguments = {"name": "@WORK@/app", "source": web.url + path, "source_hash": digest}
    return state("file.managed", **arguments | more)


def apply(site, *states, **options):
    sls = "#!json\n" + json.dumps({f"s{number}": each for number, each in enumerate(states)})
    return [each["result"] for each in site.apply(sls, **options).values()]


def asked(site):
    return (site.root / "asked").read_text().split()


def test_a_source_is_fetched_early_and_once_and_written_in_its_turn(site, web):
    assert apply(site, once_asked(site, "test ! -e @WORK@/app"), download(web)) == [True, True]
    assert (site.work / "app").read_bytes() == BODY
    assert asked(site) == ["/app"]


def test_a_source_that_an_earlier_state_provides_is_fetched_again(site, web):
    (site.root / "ready").unlink()
    assert apply(site, once_asked(site, f"touch {site.root}/ready"), download(web)) == [True, True]
    assert asked(site) == ["/app", "/app"]


def test_a_run_that_halts_leaves_no_download_behind(site, web):
    before = set(psutil.Process().children())
    halt = once_asked(site, "false")
    halt["cmd.run"].append({"failhard": True})
    assert apply(site, halt, download(web, "/hung")) == [False]
    assert set(psutil.Process().children()) <= before


def test_a_state_that_will_not_run_does_not_wait_for_its_download(site, web):
    skipped = download(web, "/hung", require=["s0"])
    assert apply(site, once_asked(site, "false"), skipped) == [False, False]


def test_a_state_that_caches_the_same_source_reports_its_change(site, web, monkeypatch):
    monkeypatch.setattr("saltern.engine.fetching_ahead._Child", lambda _: pytest.fail("fetched"))
    cached = state("file.cached", name=f"{web.url}/app", skip_verify=True)
    told = state("test.fail_without_changes", name="told", onchanges=["s0"])
    assert apply(site, cached, told, download(web)) == [True, False, True]


@pytest.mark.parametrize(
    ("path", "more", "options", "settings"),
    [
        ("/app?token=x", {}, {}, {}),
        ("/app", {"unless": "false"}, {}, {}),
        ("/app", {"onchanges": ["s0"]}, {}, {}),
        ("/app", {"parallel": True}, {}, {}),
        ("/app", {"keep_source": False}, {}, {}),
        ("/app", {"name": "@WORK@/old"}, {}, {}),
        ("/app", {}, {"test": True}, {}),
        ("/app", {}, {}, {"state_fetch_ahead": False}),
    ],
)
def test_what_is_not_fetched_ahead(site, web, monkeypatch, path, more, options, settings):
    monkeypatch.setattr("saltern.engine.fetching_ahead._Child", lambda _: pytest.fail("fetched"))
    (site.work / "old").touch()
    site.configure(**settings)
    first = state("test.succeed_with_changes", name="first")
    assert False not in apply(site, first, download(web, path, **more), **options)

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from saltern.errors import ArgumentError


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked += 1
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        is_down = self.path == "/down" or (self.path == "/slow" and self.server.asked < 3)
        _, moves, place = self.path.partition("/to/")
        self.send_response(302 if moves else 503 if is_down else 200)
        self.send_header("Location", place)
        self.end_headers()
        seen = [self.headers[name] for name in ("Authorization", "Token", "Content-Type")]
        self.wfile.write(json.dumps([self.path, body, *seen]).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start():
        servers.append(server := HTTPServer(("127.0.0.1", 0), Echo))
        server.asked, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_request_and_its_parts(site, serve):
    sent = {"params": {"a": "b c"}, "data": "{}", "header_dict": {"content-type": "text/x"}}
    found = site.call(
        "http.query", f"{serve().url}/", method="post", status=True, decode=True, **sent
    )
    assert found.keys() == {"body", "status", "dict"}
    assert (found["status"], found["dict"]) == (200, ["/?a=b+c", "{}", None, None, "text/x"])


def test_secrets_do_not_follow_a_redirect_to_another_server(site, serve):
    first, second = serve(), serve()
    secrets = {"username": "a", "password": "b", "header_list": ["Token: t"], "decode": True}
    near = site.call("http.query", f"{first.url}/to//x", **secrets)
    far = site.call("http.query", f"{first.url}/to/{second.url}/x", **secrets)
    assert (near["dict"][2:4], far["dict"][2:4]) == (["Basic YTpi", "t"], [None, None])


def test_failures(site, serve):
    url = serve().url
    assert site.call("http.query", f"{url}/down")["error"] == "HTTP 503: Service Unavailable"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = site.state(
            "http.query", f"http://a:s3cret@127.0.0.1:{closed.getsockname()[1]}", status=200
        )
    assert "refused" in result["comment"]
    assert "s3cret" not in str([result[key] for key in ("comment", "data")])
    for bad in ({"url": f"file://{site.work}"}, {"url": url, "header_dict": {"A": "b\r\nC: d"}}):
        with pytest.raises(ArgumentError):
            site.call("http.query", **bad)


def test_waiting_gives_the_first_success_or_the_last_failure(site, serve):
    server, wait = serve(), "http.wait_for_successful_query"
    found = site.call(wait, f"{server.url}/slow", request_interval=0, status=True, decode=True)
    assert (found["status"], found["dict"][0], server.asked) == (200, "/slow", 3)
    failed = site.call(wait, f"{server.url}/down", wait_for=0)
    assert (failed["status"], failed["error"]) == (503, "HTTP 503: Service Unavailable")


def test_a_body_and_headers_come_from_files_as_people_save_them(site, serve):
    files = {
        "data_file": str(site.write("body", "a=é")),
        "header_file": str(site.write("headers", b"\xef\xbb\xbfToken: t\r\n\r\n")),
    }
    url = f"{serve().url}/?a=1#part"
    found = site.call("http.query", url, method="POST", params={"b": [2, 3]}, decode=True, **files)
    assert found["dict"] == ["/?a=1&b=2&b=3", "a=é", None, "t", "application/x-www-form-urlencoded"]


def test_states(site, serve):
    server = serve()
    assert site.state("http.query", server.url, status=200, test=True)["result"] is None
    assert site.state("http.query", server.url, match="(", match_type="pcre")["result"] is False
    assert site.state("http.query", server.url)["result"] is False
    assert server.asked == 0
    waited = site.state(
        "http.wait_for_successful_query", f"{server.url}/slow", status=200, request_interval=0
    )
    assert (waited["result"], server.asked) == (True, 3)
    mixed = site.state("http.query", server.url, status=[200, 204], status_type="list", match="x")
    assert (mixed["result"], mixed["comment"]) == (
        False,
        'Match text "x" was not found. Status 200 was found.',
    )


def test_a_login_in_a_name_is_neither_reported_nor_logged(site, serve):
    url = serve().url.replace("//", "//ada:s3cret@") + "/down"
    site.write("states/main.sls", f"{url}: {{http.query: [status: 200]}}")
    salt_call = os.path.join(os.path.dirname(sys.executable), "salt-call")
    argv = [salt_call, "-c", site.config_dir, "state.apply", "main"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert "Status 200 was not found" in done.stdout
    assert "s3cret" not in done.stdout + done.stderr


def test_a_check_tells_what_it_found(site, serve):
    url = serve().url
    down = site.call("http.check", f"{url}/down", status=[200, 204], match="down")
    assert (down["result"], down["data"]["status"]) == (False, 503)
    assert down["comment"].startswith('Match text "down" was found. Statuses [200, 204] were not')
    up = site.call("http.check", f"{url}/slow", status=200, wait_for=60, request_interval=0)
    assert (up["result"], up["comment"]) == (True, "Status 200 was found.")


def test_the_state_asks_a_trees_own_http_module(site):
    site.write("states/_modules/http.py", "def query(url, **kwargs):\n    return {'status': 418}")
    site.call("saltutil.sync_modules", refresh=False)
    assert site.state("http.query", "http://127.0.0.1:1/", status=418)["result"] is True

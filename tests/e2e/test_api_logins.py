"""Passwords, tokens and TLS."""

import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import PASSWORD, certificate, start_api
from support.fleet import HOST, poll
from support.throwaway import BIN, root  # noqa: F401

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.messages.access import IssueTicket


def test_tokens_are_hashed_outlive_a_restart_and_expire(fleet):
    api = start_api(fleet)
    http, brief = api.login("admin"), api.login("admin", token_expire=0.2)
    stored = b"".join(path.read_bytes() for path in fleet.root.rglob("store.db*"))
    assert b"admin" in stored
    assert http.headers["X-Auth-Token"].encode() not in stored
    api.master.kill()
    assert [http.get(path).status_code for path in ("/healthz", "/stats")] == [503, 503]
    api.master.start().wait_listening()
    assert poll(lambda: http.get("/stats").status_code == 200, 10)
    assert poll(lambda: brief.get("/stats").status_code == 401, 10)


def test_a_stop_waits_for_no_job_and_tells_those_who_do(fleet):
    api = start_api(fleet)
    fleet.minion("web1", api.master)
    api.master.wait_for(["web1"])
    http, sleep = api.login("admin"), {"tgt": "web1", "fun": "test.sleep", "arg": [600]}

    with ThreadPoolExecutor() as pool, http.stream("GET", "/events") as events:
        waiting = pool.submit(http.post, "/", json=sleep | {"client": "local"})
        lines = events.iter_lines()
        assert any("test.sleep" in line for line in lines)
        assert api.daemon.stop() == []
        list(lines)  # raises if the stream was cut off, and not ended

    assert (waiting.result().status_code, "is stopping" in waiting.result().text) == (503, True)
    assert (api.daemon.returncode, "Traceback" in api.daemon.log()) == (0, False)


def test_a_token_works_on_every_master_of_a_cluster(fleet, postgres):
    store = {"store": postgres.new_database()}
    one, other = (start_api(fleet, store, name=name) for name in ("one", "other"))
    http = one.login("admin")
    elsewhere = other.client(headers=http.headers)
    assert elsewhere.get("/metrics").status_code == 200
    elsewhere.post("/logout")
    assert http.get("/metrics").status_code == 401


def test_tls_back_ends_and_the_limit_on_guesses(fleet, tmp_path):
    backends = {"sharedsecret": {"*": [".*"]}, "ticket": {"demo": [".*"]}}
    rest = certificate(tmp_path) | {
        "root_prefix": "/api",
        "webhook_disable_auth": True,
        "api_acl": {"users": {"remote": ["192.0.2.1"], "*": ["*"]}},
    }
    api = start_api(fleet, {"external_auth": backends, "sharedsecret": PASSWORD}, rest)
    http = api.client(verify=ssl.create_default_context(cafile=rest["ssl_crt"]))

    def log_in(user, password=PASSWORD, eauth="sharedsecret"):
        body = {"username": user, "password": password, "eauth": eauth}
        return http.post("/api/login", json=body)

    assert http.post("/api/hook/open", json={}).json() == {"success": True}
    assert "Secure" in log_in("anyone").headers["set-cookie"]
    for name in ("minion:ca", "Reactor", "schedule", "startup_states", "", "a\nb", "remote"):
        assert log_in(name).status_code == 401, name
    assert log_in("anyone", eauth="file").status_code == 401

    ticket = MasterClient(load_master(str(api.master.config_dir))).ask(IssueTicket("demo"))
    assert http.get("/api/stats", headers={"X-Auth-Token": ticket}).status_code == 401
    assert [log_in("demo", ticket, "ticket").status_code for _ in range(2)] == [200, 401]

    assert [log_in("ann", "wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    assert (log_in("ann").status_code, log_in("bob").status_code) == (429, 200)


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ({}, "disable_ssl: True"),
        ({"ssl_crt": "/nonexistent.crt", "ssl_key": __file__}, "/nonexistent.crt"),
        ({"disable_ssl": True, "ssl_cert_reqs": "CERT_REQUIRED"}, "restricts access"),
    ],
)
def test_salt_api_does_not_start_less_safely_than_it_was_told(fleet, rest, words):
    section = {"host": HOST, "port": fleet.free_port(), **rest}
    master = fleet.master(config={"rest_cherrypy": section}, start=False)
    done = fleet.cli("salt-api", "-c", str(master.config_dir))
    assert (done.returncode, words in done.stderr) == (2, True), done.text


def test_a_bare_api_behind_a_proxy(fleet):
    rest = {"enable_sessions": False, "metrics_disable_auth": True, "webhook_url": "/ci"}
    rest |= {"trusted_proxies": [HOST], "authorized_ips": ["192.0.2.1"]}
    api = start_api(fleet, rest=rest)
    http = api.client(headers={"X-Forwarded-For": "192.0.2.1"})

    assert api.client().get("/metrics").status_code == 403
    statuses = {"/metrics": 200, "/stats": 401, "/login": 404, "/jobs": 404, "/console/": 404}
    assert {path: http.get(path).status_code for path in statuses} == statuses
    assert [http.post(path).status_code for path in ("/ci/done", "/hook")] == [401, 404]


@pytest.mark.system
def test_pam_checks_passwords_and_gives_groups(root):  # noqa: F811
    root.run(["groupadd", "fleetops"])
    for account, more in ("ann", ["-G", "fleetops"]), ("bob", []), ("gone", ["-e", "2001-01-01"]):
        root.run(["useradd", *more, account])
        root.run(["chpasswd"], stdin=f"{account}:{PASSWORD}\n")
    settings = {
        "interface": HOST,
        "rest_cherrypy": {"host": HOST, "port": 8000, "disable_ssl": True},
        "external_auth": {"pam": {"fleetops%": ["test.*"], "gone": [".*"]}},
        "auth.pam.service": "saltern",
    }
    root.write(
        "/etc/pam.d/saltern", "auth required pam_unix.so nodelay\naccount required pam_unix.so"
    )
    root.write("/etc/salt/master", json.dumps(settings))
    for daemon in ("salt-master", "salt-api"):
        root.run([f"{BIN}/{daemon}", "-d"])

    def log_in(user, password=PASSWORD):
        form = {"username": user, "password": password, "eauth": "pam"}
        post = f"httpx.post('http://{HOST}:8000/login', data={form}, timeout=60).text"
        return json.loads(root.run([f"{BIN}/python", "-c", f"import httpx; print({post})"]).stdout)

    assert log_in("ann")["return"][0]["perms"] == ["test.*"]
    for refused in (log_in("ann", "wrong"), log_in("bob"), log_in("gone"), log_in("nobody-here")):
        assert refused["status"] == 401

"""salt-api as its clients use it."""

# ruff: noqa: F811

import io
import json
import subprocess
import tarfile
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.api import PASSWORD, api  # noqa: F401 - a fixture
from support.fleet import poll, scaled

from saltern import client
from saltern.errors import CommandError, NotPermittedError

EVERYONE = {"db1": True, "web1": True, "web2": True}
WEB = {"web1": True, "web2": True}
PING = {"client": "local", "tgt": "web*", "fun": "test.ping"}


def credentials(user):
    return {"username": user, "password": PASSWORD, "eauth": "file"}


def run(http, **chunk):
    return http.post("/", json=[{"client": "local"} | chunk]).raise_for_status().json()["return"][0]


def jid_of(http, tgt, fun, *arg):
    return next(iter(run(http, tgt=tgt, fun=fun, arg=arg, full_return=True).values()))["jid"]


def events_in(response):
    lines = (line for line in response.iter_lines() if line.startswith("data: "))
    return (json.loads(line.removeprefix("data: ")) for line in lines)


@pytest.fixture(scope="module")
def admin(api):
    return api.login("admin")


@pytest.fixture(scope="module", params=["webby", "webjobs"])
def limited(api, request):
    return api.login(request.param)


# --- pepper ---


@pytest.fixture
def pepper(api, tmp_path):
    def call(*words):
        env = {"HOME": str(tmp_path), "SALTAPI_URL": api.url, "SALTAPI_EAUTH": "file"}
        env |= {"SALTAPI_USER": "admin", "SALTAPI_PASS": PASSWORD}
        argv = [api.master.fleet.bin_dir / "pepper", *words]
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=scaled(60))
        assert done.returncode == 0, done.stdout + done.stderr
        answer = json.loads(done.stdout)
        return answer if "--fail-if-incomplete" in words else answer["return"]

    return call


@pytest.mark.parametrize("how", [[], ["--run-uri"], ["--make-token"]])
def test_pepper_runs_a_function(pepper, how):
    (answers,) = pepper(*how, "web*", "test.arg", "one", "two=2")
    assert answers.keys() == WEB.keys()
    assert answers["web1"]["retcode"] == 0
    assert answers["web1"]["ret"]["args"] == ["one"]
    assert answers["web1"]["ret"]["kwargs"]["two"] == 2


def test_pepper_starts_a_job_and_looks_it_up(pepper):
    (job,) = pepper("--client=local_async", "*", "test.ping")
    assert job["minions"] == list(EVERYONE)

    def results():
        return pepper("--client=runner", "jobs.lookup_jid", job["jid"])[0]["data"]["return"]

    assert poll(lambda: results() == EVERYONE, 20)


def test_pepper_polls_until_a_job_is_complete(pepper):
    assert pepper("--fail-if-incomplete", "db1", "test.echo", "done") == [{"db1": "done"}]


def test_pepper_runs_batches_runners_and_wheels(pepper):
    batches = pepper("--batch=2", "*", "test.ping")
    assert sorted(batches, key=str) == [{minion: True} for minion in EVERYONE]
    (event,) = pepper("--client=runner", "test.arg", "1", "two=what")
    assert event["data"]["return"] == {"args": [1], "kwargs": {"two": "what"}}
    assert event["data"]["user"] == "admin"
    (started,) = pepper("--client=runner_async", "test.arg")
    assert started["tag"] == f"salt/run/{started['jid']}"
    (event,) = pepper("--client=wheel", "key.list", "match=accepted")
    assert event["data"]["return"] == {"minions": list(EVERYONE)}


# --- Routes ---


def test_a_cookie_reads_but_writes_only_with_the_csrf_token(api):
    http = api.client()
    response = http.post("/login", data=credentials("webby"))
    (login,) = response.json()["return"]
    assert (login["user"], login["perms"]) == ("webby", [{"web*": ["test.*"]}])
    assert login["expire"] - login["start"] == pytest.approx(43_200)
    assert {"HttpOnly", "SameSite=strict"} <= set(response.headers["set-cookie"].split("; "))
    assert http.get("/jobs").status_code == 200
    assert http.post("/", data=PING).status_code == 403
    assert http.post("/run", data=PING).status_code == 403
    http.headers["X-CSRF-Token"] = http.get("/login").json()["session"]["csrf"]
    assert http.post("/", data=PING).json() == {"return": [WEB]}
    assert http.post("/", data=PING, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert http.post("/logout").status_code == 200
    assert http.get("/jobs", headers={"X-Auth-Token": login["token"]}).status_code == 401


def test_every_route_that_is_not_described_as_open_needs_a_login(api):
    http = api.client()
    closed = [
        (method, path)
        for path, methods in http.get("/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
        if operation["security"]
    ]
    assert len(closed) == 16
    for method, path in [*closed, ("post", "/run")]:
        assert http.request(method, path, json=PING).status_code == 401, path
    assert http.post("/run", json=PING | {"token": None}).status_code == 401
    assert http.get("/healthz").json() == {"status": "ok"}


def test_bodies_and_replies_in_each_format(api, admin):
    form = {"client": "local", "tgt": "db1", "fun": "test.arg", "arg": ["1", "a=[b]"], "timeout": 9}
    answer = admin.post("/", data=form).json()["return"][0]["db1"]
    assert (answer["args"], answer["kwargs"]["a"]) == ([1], ["b"])
    headers = dict.fromkeys(("Content-Type", "Accept"), "application/x-yaml")
    text = admin.post("/", content=yaml.dump([PING, PING]), headers=headers).text
    assert text.startswith("return:")
    assert yaml.safe_load(text) == {"return": [WEB, WEB]}
    assert api.client().post("/run", json=PING | credentials("webby")).json() == {"return": [WEB]}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("{", 400, "cannot be read"),
        ("[" * 100_000, 400, "cannot be read"),
        ("[1]", 400, "list of mappings"),
        (" " * (2**20 + 1), 413, "max_request_body_size"),
        (PING | {"client": "cloud"}, 400, "Invalid client"),
        (PING | {"client": "ssh"}, 400, "Client disabled"),
        (PING | {"client": "wheel_async"}, 400, "netapi_enable_clients"),
        (PING | {"client": "wheel"}, 400, "no wheel function"),
        (PING | {"fun": ["test.ping", "cmd.run"]}, 400, "one function"),
        (PING | {"tgt": None}, 400, "'tgt'"),
        (PING | {"tgt_type": "nonsense"}, 400, "nonsense"),
        (PING | {"timeout": "soon"}, 400, "timeout"),
        (PING | {"kwarg": "text"}, 400, "names with values"),
        (PING | {"client": "local_batch", "batch": "-1"}, 400, "batch size"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_request_is_told_why(admin, body, status, words):
    content = body if isinstance(body, str) else json.dumps(body)
    response = admin.post("/", content=content, headers={"Content-Type": "application/json"})
    assert (response.status_code, words in response.json()["return"]) == (status, True)


def test_minions_and_jobs(admin):
    assert admin.get("/minions/db1").json()["return"][0]["db1"]["role"] == "db"
    response = admin.post("/minions", json={"tgt": "web*", "fun": "test.ping", "user": "Reactor"})
    assert response.status_code == 202
    link = response.json()["_links"]["jobs"][0]["href"]
    assert poll(lambda: admin.get(link).json()["return"] == [WEB], 20)
    listed = admin.get("/jobs").json()["return"][0][link.removeprefix("/jobs/")]
    assert (listed["Function"], listed["User"]) == ("test.ping", "admin")


def test_keys(api, admin):
    response = api.client().post("/keys", data={"mid": "new1"} | credentials("admin"))
    with tarfile.open(fileobj=io.BytesIO(response.content)) as tar:
        assert b"PRIVATE KEY" in tar.extractfile("minion.pem").read()
    assert admin.post("/keys", json={"mid": "new1"}).status_code == 409
    assert admin.post("/keys", json={"mid": "../x"}).status_code == 400
    assert "new1" in admin.get("/keys/new1").json()["return"]["minions"]
    run(admin, client="wheel", fun="key.delete", match="new1")
    assert admin.get("/keys").json()["return"]["minions"] == list(EVERYONE)


def test_a_hook_becomes_an_event_and_a_stream_ends_with_its_token(api, admin):
    listener = api.login("admin")
    with listener.stream("GET", "/events?tag=salt/netapi/*") as response:
        events = events_in(response)
        assert admin.post("/hook/ci/done", json={"build": 7}).json() == {"success": True}
        event = next(events)
        assert (event["tag"], event["data"]["post"]) == ("salt/netapi/hook/ci/done", {"build": 7})
        assert admin.headers["X-Auth-Token"] not in json.dumps(event)
        listener.post("/logout")
        admin.post("/hook")
        assert list(events) == []


def test_metrics_have_what_the_example_alerts_use(admin):
    run(admin, tgt="db1", fun="test.exception")
    families = text_string_to_metric_families(admin.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert samples["saltern_minions", "connected"] == 3
    assert samples["saltern_job_results_total", "failed"] >= 1
    assert samples["saltern_pillar_seconds_count",] >= 3
    assert samples["saltern_schedules", "overdue"] == 0
    rules = (Path(__file__).parents[2] / "packaging/prometheus/alerts.yml").read_text()
    for rule in yaml.safe_load(rules)["groups"][0]["rules"][1:]:
        assert any(name in rule["expr"] for name, *_ in samples), rule["alert"]
    assert admin.get("/stats").json()["CherryPy Applications"]["Total Requests"] > 0


# --- A user limited to web* and test.* ---


@pytest.mark.parametrize("kind", ["local", "local_async", "local_batch"])
def test_a_limited_user_runs_nothing_else(limited, kind, tmp_path):
    touch = {"fun": "file.touch", "arg": [str(tmp_path / "ran")]}
    for change in (
        touch,
        {"fun": "pillar.items"},
        {"fun": "test.cross_test", "arg": [touch["fun"], touch["arg"]]},
        {"fun": "test.try", "arg": ["pillar.items"]},
        {"fun": "test.opts_pkg"},
        {"tgt": "*"} if kind != "local_batch" else touch,
        {"tgt": "secret:hunter2", "tgt_type": "pillar"},
        {"tgt": "web1 and I@secret:h*", "tgt_type": "compound"},
        {"ret": "local"},
    ):
        chunk = PING | {"client": kind} | change
        assert limited.post("/", json=chunk).status_code == 401, change
        assert limited.post("/run", json=chunk).status_code == 401, change
    assert limited.post("/minions", json=PING | touch).status_code == 401
    assert not (tmp_path / "ran").exists()


def test_a_limited_user_reaches_and_learns_of_no_other_minion(limited):
    refusal = limited.post("/", json=PING | {"tgt": "*"})
    assert (refusal.status_code, "db1" in refusal.text) == (401, False)
    for target in ("db1", "zz1", "db*", "zz*"):
        other = limited.post("/", json=PING | {"tgt": target})
        assert (other.status_code, other.text) == (401, refusal.text)
    batches = limited.post("/", json=PING | {"client": "local_batch", "tgt": "*"}).json()["return"]
    assert sorted(batches, key=str) == [{"web1": True}, {"web2": True}]
    by_grain = {"fun": "test.ping", "tgt_type": "grain"}
    assert run(limited, tgt="role:web", **by_grain) == WEB
    assert run(limited, tgt="role:db", **by_grain) == run(limited, tgt="role:no", **by_grain) == {}


def test_a_limited_user_is_refused_the_master(limited):
    for path in ("/minions", "/minions/web1", "/keys", "/keys/web1", "/metrics", "/stats"):
        assert limited.get(path).status_code == 401, path
    assert limited.post("/hook/deploy", json={}).status_code == 401
    assert limited.post("/keys", json={"mid": "web9"}).status_code == 401
    for kind, fun, arg in (
        ("runner", "salt.cmd", ["test.ping"]),
        ("runner", "test.arg", []),
        ("runner", "cache.pillar", ["web1"]),
        ("runner", "key.list_all", []),
        ("runner", "fleet.view", ["jobs.list_jobs", ["@runner"]]),
        ("runner", "fleet.topology", []),
        ("runner_async", "pillar.show_pillar", ["web1"]),
        ("wheel", "key.delete", ["db1"]),
    ):
        response = limited.post("/", json={"client": kind, "fun": fun, "arg": arg})
        assert response.status_code == 401, fun


def test_a_limited_user_reads_only_their_part_of_jobs(limited, admin):
    hidden = [
        jid_of(admin, "web1", "pillar.items"),
        jid_of(admin, "db1", "test.echo", "hunter2"),
        run(admin, client="runner", fun="test.arg", arg=["hunter2"], full_return=True)["data"][
            "jid"
        ],
    ]
    shared = jid_of(admin, ["db1", "web1", "web2"], "test.ping")
    listing, job = limited.get("/jobs"), limited.get(f"/jobs/{shared}")
    assert shared in listing.text
    assert job.json()["return"] == [WEB]
    for secret in (*hidden, "hunter2", "db1"):
        assert secret not in listing.text + job.text
    assert [limited.get(f"/jobs/{jid}").status_code for jid in hidden] == [404] * 3


def test_permitted_look_ups_are_cut_down_too(api, admin):
    shared, hidden = jid_of(admin, "*", "test.ping"), jid_of(admin, "*", "pillar.items")
    look_up = {"client": "runner", "fun": "jobs.lookup_jid", "jid": shared}
    assert api.login("webby").post("/", json=look_up).status_code == 401
    http = api.login("webjobs")
    assert run(http, **look_up) == WEB
    assert list(run(http, client="runner", fun="jobs.last_run")) == [shared]
    assert list(run(http, client="runner", fun="fleet.status")["minions"]) == list(WEB)
    assert run(http, client="runner", fun="fleet.status", arg=["db1"])["minions"] == {}
    for fun in ("lookup_jid", "list_job", "print_job", "trace", "exit_success"):
        assert "No job has" in run(http, client="runner", fun=f"jobs.{fun}", jid=hidden)
    assert run(http, client="runner", fun="jobs.history", text="db1") == []
    assert run(http, client="runner", fun="jobs.history", minion="db1") == []
    by_pillar = {"client": "runner", "fun": "schedule.list", "arg": ["secret:h*", "pillar"]}
    assert http.post("/", json=by_pillar).status_code == 401


def test_a_limited_user_hears_only_their_part_of_events(limited, admin):
    with limited.stream("GET", "/events") as response:
        run(admin, tgt="*", fun="pillar.items")
        run(admin, tgt="web1", fun="event.send", arg=["custom/tag"])
        run(admin, client="runner", fun="test.arg")
        admin.post("/hook/deploy", json={})
        shared, last = jid_of(admin, "*", "test.ping"), jid_of(admin, "web1", "test.true")
        events = events_in(response)
        heard = [next(events) for _ in range(4)]
    assert [event["tag"].split("/")[2] for event in heard] == [shared] * 3 + [last]
    assert "db1" not in json.dumps(heard)


# --- Python ---


def test_the_python_clients(api):
    path = api.master.config_dir / "master"
    with client.LocalClient(path) as local:
        assert local.cmd("web*", "test.ping") == WEB
        assert local.cmd("role:db", "test.echo", ["hi"], tgt_type="grain") == {"db1": "hi"}
        assert list(local.cmd_batch("role:db", "test.ping", tgt_type="grain")) == [{"db1": True}]
        assert len(local.cmd_subset("*", "test.ping", subset=2)) == 2
        assert local.cmd_async("nobody", "test.ping") == 0
        assert local.cmd("web*", "test.ping", **credentials("webby")) == WEB
        with pytest.raises(NotPermittedError):
            local.cmd("db1", "test.ping", **credentials("webby"))
    runner = client.RunnerClient({"conf_file": str(path)})
    assert runner.cmd("manage.up") == list(EVERYONE)
    with pytest.raises(CommandError, match="No job has"):
        runner.cmd("jobs.lookup_jid", kwarg={"jid": "1"})
    assert client.WheelClient(path).cmd("key.list", ["accepted"]) == {"minions": list(EVERYONE)}
    caller = client.Caller(api.master.fleet.root / "db1/conf/minion")
    assert caller.cmd("pillar.get", key="secret") == "hunter2"

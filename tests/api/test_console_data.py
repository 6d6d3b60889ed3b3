"""What the console's routes give and refuse, without a browser."""

import re
from pathlib import Path

import pytest
from support.api import PASSWORD, api  # noqa: F401 - a fixture
from support.fleet import poll, read, write

import saltern.api.console

# ruff: noqa: F811 - fixtures are used by name
DATA = "/console/data"
READS = ("fleet", "topology", "jobs", "schedules", "keys", "limits")


def started(api, *command):
    api.master.salt(*command)
    return api.login("admin").get(f"{DATA}/jobs").json()["jobs"][0]["jid"]


def run(client, **command):
    stamp = client.post(f"{DATA}/preview", json=command).json()["stamp"]
    return client.post(f"{DATA}/run", json={"previewed": stamp} | command)


def test_pages_are_public_under_a_strict_policy_and_data_is_not(api):
    stranger = api.client()
    policy = stranger.get("/console/").raise_for_status().headers["content-security-policy"]

    assert "default-src 'none'" in policy
    assert "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy
    for name in (*READS, "host", "grains", "job", "result", "runs", "approval", "job-id"):
        assert stranger.get(f"{DATA}/{name}").status_code == 401


def test_no_script_makes_markup_or_names_another_site():
    files = list(Path(saltern.api.console.__file__).with_name("static").rglob("*.*"))
    forbidden = re.compile(r"(inner|outer|Adjacent)HTML|https?://(?!www\.w3\.org/2000/svg)")

    assert len(files) > 10
    assert not [file.name for file in files if forbidden.search(file.read_text())]


@pytest.mark.parametrize("name", ["run", "preview", "keys", "stop", "approval", "logout"])
def test_a_write_with_the_cookie_needs_the_csrf_token(api, name):
    browser = api.client()
    browser.post("/login", json={"username": "admin", "password": PASSWORD, "eauth": "file"})

    assert browser.get(f"{DATA}/fleet").status_code == 200
    assert browser.post(f"{DATA}/{name}", json={"target": "*"}).status_code == 403


def test_a_limited_user_sees_only_their_own_hosts_and_functions(api):
    api.master.salt("db1", "schedule.add", "backup", "function=test.ping", "hours=1")
    secret = started(api, "web1", "pillar.get", "secret")
    ping = started(api, "-G", "role:*", "test.ping")
    webby = api.login("webby")

    def get(name, **query):
        return webby.get(f"{DATA}/{name}", params=query)

    assert get("fleet").json()["hosts"]["unchecked"] == ["web1", "web2"]
    assert list(get("job", id=ping).json()["targets"]) == ["web1", "web2"]
    assert get("result", id=ping, minion="web1").json() == {"value": True}
    for answer in [*map(get, READS), webby.post(f"{DATA}/preview", json={"target": "*"})]:
        assert not re.search(r"db1|pillar\.|backup", answer.text), answer.url
    assert get("host", id="db1").json() is None
    assert get("grains", id="web1").json() is None
    assert get("jobs", minion="db1").json()["jobs"] == []
    assert get("jobs", text="secret").json()["jobs"] == []
    for refused in (
        get("job", id=secret),
        get("result", id=secret, minion="web1"),
        get("result", id=ping, minion="db1"),
        get("keys"),
        run(webby, target="web1", function="cmd.run", arguments="true"),
        run(webby, target="db1", function="test.ping"),
    ):
        assert refused.is_client_error, refused.url
    assert run(webby, target="web1", function="test.ping").is_success


def test_looking_stores_no_job(api):
    admin = api.login("admin")
    for name in ("fleet", "topology", "schedules", "host?id=web1", "grains?id=web1"):
        admin.get(f"{DATA}/{name}").raise_for_status()

    assert not admin.get(f"{DATA}/jobs", params={"text": "runner."}).json()["jobs"]


def test_scheduled_runs_can_be_left_out_and_a_missing_job_is_not_found(api):
    admin = api.login("admin")
    api.master.salt("web2", "schedule.add", "pulse", "function=test.true", "seconds=1")

    def newest(**query):
        return admin.get(f"{DATA}/jobs", params=query).json()["jobs"][0]

    try:
        assert poll(lambda: newest()["schedule"] == "pulse", 20)
        assert newest(unscheduled="yes")["function"] == "schedule.add"
    finally:
        api.master.salt("web2", "schedule.delete", "pulse")
    assert admin.get(f"{DATA}/job?id=1").status_code == 404
    assert "'failed' or 'open'" in admin.get(f"{DATA}/jobs?outcome=odd").text


def test_a_dry_run_is_dry_whatever_the_arguments_say(api, tmp_path):
    admin, file = api.login("admin"), write(tmp_path / "motd", "old\n")
    arguments = f"file.managed {file} contents=new test=False"

    jid = run(admin, target="db1", function="state.single", arguments=arguments, dry_run=True)
    digest = poll(lambda: admin.get(f"{DATA}/job?id={jid.json()['jid']}").json()["slowest"], 20)

    assert digest[0]["minion"] == "db1"
    assert read(file) == "old\n"


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ({"function": "cmd.run", "arguments": "true", "dry_run": True}, "has no dry run"),
        ({"arguments": "'open"}, "No closing quotation"),
        ({"previewed": "another"}, "other hosts than in the preview"),
        ({"target": "nobody"}, "No host matched"),
    ],
)
def test_a_doubtful_command_is_not_run(api, command, complaint):
    refusal = run(api.login("admin"), **{"target": "web1", "function": "test.ping"} | command)

    assert refusal.status_code == 400
    assert complaint in refusal.json()["return"]


def test_an_id_starts_one_job_for_one_user_and_only_while_it_is_fresh(api):
    admin, ping = api.login("admin"), {"target": "web1", "function": "test.ping"}
    jid = admin.get(f"{DATA}/job-id").json()["jid"]

    assert run(admin, jid=jid, **ping).json() == {"jid": jid}
    assert run(admin, jid=jid, **ping | {"target": "db1"}).json() == {"jid": jid}
    assert run(admin, jid=jid, previewed="another", **ping).json() == {"jid": jid}
    assert list(admin.get(f"{DATA}/job?id={jid}").json()["targets"]) == ["web1"]
    assert "is taken" in run(api.login("webby"), jid=jid, **ping).text
    assert "no longer fresh" in run(admin, jid="20200101000000000000_1", **ping).text


def test_a_job_that_is_hidden_or_over_cannot_be_stopped(api):
    jid = started(api, "db1", "test.ping")

    def refusal(user):
        return api.login(user).post(f"{DATA}/stop", json={"jid": jid}).json()["return"]

    assert refusal("webby") == f"No such job: {jid}"
    assert refusal("admin") == "The job has ended already"


def test_a_search_does_not_match_the_errors_of_hidden_hosts(api):
    api.master.salt("db1", "grains.setval", "word", "zebra")
    api.master.salt("*", "test.exception", "okapi")
    api.master.salt("db1", "cmd.run", "echo {{ grains.word }}; false", "template=jinja")

    def found(user, text):
        jobs = api.login(user).get(f"{DATA}/jobs", params={"text": text}).json()["jobs"]
        return [job["function"] for job in jobs]

    assert found("admin", "zebra") == ["cmd.run", "grains.setval"]
    assert found("webby", "zebra") == []
    assert found("webby", "okapi") == ["test.exception"]


@pytest.mark.parametrize("verb", ["reject", "delete"])
def test_only_the_key_that_was_shown_is_changed(api, verb):
    keys = [{"id": "web1", "fingerprint": "00:11"}]
    decision = {"verb": verb, "standing": "accepted", "keys": keys}

    assert api.login("admin").post(f"{DATA}/keys", json=decision).json() == {"changed": []}
    assert "web1" in api.master.key("-l", "acc").data["minions"]

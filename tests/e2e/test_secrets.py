"""Marked secrets go through real daemons, and then every byte that those kept is searched."""

import base64
import json
import random
import re
import stat
from pathlib import Path

import pytest
from support.api import start_api
from support.driving import JID, Latch, new_fleet, start_job, states, until
from support.fleet import read, write

from saltern.config import load_minion
from saltern.engine.withholding import WITHHELD
from saltern.secrecy import MASK

_random = random.Random(15)
MARKS = {
    name: f"{_random.getrandbits(80):020x}-Z&{name}"
    for name in ("first", "rotated", "token", "scheduled", "argument", "positional", "queued")
}
LOUD = {"log_level_logfile": "debug", "state_events": True}
SLS = """
conf:
  file.managed:
    - name: OUT/conf
    - source: salt://conf.j2
    - template: jinja
{% for name, text in [
    ('inline', pillar.db.password | base64_encode), ('reversed', pillar.db.password | reverse)
] %}
{{ name }}: {file.managed: [name: OUT/{{ name }}, contents: {{ text | json }}]}
{% endfor %}
whole: {file.managed: [name: OUT/whole, contents_pillar: 'db:password', parallel: true]}
data: {file.serialize: [name: OUT/data, dataset_pillar: db, serializer: json]}
edit: {file.append: [name: OUT/edit, text: {{ pillar.api_token | json }}]}
fails:
  cmd.run:
    - name: {{ ("echo '" ~ pillar.db.password ~ "' | tee /dev/stderr | base64; false") | json }}
told: {event.send: [name: app/told, data: {{ pillar.db | json }}]}
"""
ORCHESTRATION = """
{% set real = salt.saltutil.runner('salt.execute', arg=['web1', 'pillar.get', ['api_token']]) %}
apply: {salt.state: [tgt: web1, sls: app]}
pass-on:
  salt.function: [name: file.write, tgt: web1, arg: [OUT/passed, {{ real.web1 | json }}]]
"""
OWN_RUNNER = """
import salt.client

def ask():
    return salt.client.LocalClient().cmd("web1", "pillar.get", ["api_token"])
"""
PILLAR = """
db: {host: db.example.com, password: %s}
api_token: %s
schedule:
  job: {function: cmd.run, args: [%s], days: 1, run_on_start: false}
cron_secret: %s
"""


def forms(mark):
    """Written apart from the product's own list, so that the two cannot share a gap."""
    data = mark.encode()[:20]
    encoded = (base64.b64encode(bytes(shift) + data)[4:-4] for shift in range(3))
    return [data, data[::-1], data.hex().encode(), data.hex().upper().encode(), *encoded]


def leaks(root, allowed):
    files = (path for path in root.rglob("*") if path.is_file())
    kept = (path for path in files if not any(map(path.is_relative_to, allowed)))
    return sorted(
        (str(path.relative_to(root)), name)
        for path in kept
        for data in [_bytes_of(path)]
        for name, mark in MARKS.items()
        if any(form in data for form in forms(mark))
    )


def _bytes_of(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:  # the file of a job that has just ended
        return b""


def give_pillar(master, password):
    texts = (password, MARKS["token"], f"echo '{MARKS['scheduled']}'", MARKS["scheduled"])
    master.write_pillar("app.sls", PILLAR % tuple(map(json.dumps, texts)))
    assert master.salt("web1", "saltutil.refresh_pillar", "wait=True").returncode == 0


@pytest.fixture(scope="module")
def site():
    with new_fleet() as fleet:
        out = fleet.root / "out"
        out.mkdir()
        reactor = [{"app/go": ["salt://go.sls"]}, {"app/told": ["salt://told.sls"]}]
        settings = {"reactor": reactor, "event_return": "rawfile_json", "peer": {".*": [".*"]}}
        api = start_api(fleet, LOUD | settings)
        master = api.master
        files = {
            "app.sls": SLS,
            "conf.j2": "host={{ pillar.db.host }}\npassword={{ pillar.db.password }}\n",
            "broken.sls": "a:\n  test.nop:\n    - x: {{ pillar.api_token | reverse }}\n   - b: c\n",
            "orch.sls": ORCHESTRATION,
            "go.sls": "go: {local.state.apply: [tgt: web1, arg: [app]]}",
            "told.sls": "a: {local.file.write: [tgt: web1, arg: [OUT/told, "
            "{{ data.data.password | json }}]]}",
        }
        for name, text in files.items():
            master.write_state(name, text.replace("OUT", str(out)))
        master.write_pillar("top.sls", "base: {'*': [app]}")
        master.write_pillar("app.sls", "")
        minion = fleet.minion("web1", master, LOUD | {"return": "rawfile_json"})
        master.wait_for(["web1"])
        bus = master.events()
        give_pillar(master, MARKS["first"])
        yield api, minion, bus, out


def test_callers_get_real_answers_and_nothing_keeps_a_mark(site):
    api, minion, bus, out = site
    master, root, token = api.master, api.master.fleet.root, MARKS["token"]
    for name in ("conf", "inline", "reversed", "whole", "data", "edit"):
        write(out / name, "{}\n")

    assert MARKS["first"] in master.salt("web1", "state.apply", "app", "test=True").stdout
    assert minion.call("state.apply", "app").returncode != 0  # `fails` does
    give_pillar(master, MARKS["rotated"])
    applied = master.salt("web1", "state.apply", "app", "--show-jid")
    assert f"-password={MARKS['first']}" in applied.stdout
    assert read(out / "conf") == f"host=db.example.com\npassword={MARKS['rotated']}\n"
    stored = master.run("jobs.lookup_jid", JID.search(applied.stderr)[0]).data["web1"]
    diffs = {each["__id__"]: each["changes"].get("diff") for each in stored.values()}
    assert [diffs[name] for name in ("conf", "inline", "reversed", "whole", "data")] == [
        WITHHELD
    ] * 5
    assert "broken.sls, line" in master.salt("web1", "state.apply", "broken").stdout

    write(out / "reversed", f"{MARKS['first'][::-1]}\n")
    assert MARKS["first"][::-1] in master.run("state.orchestrate", "orch").stdout
    assert read(out / "passed") == f"{token}\n"
    master.run("event.send", "app/go", "{}")
    until(lambda: [e for e in bus.seen("salt/job/*/ret/*") if e.data["user"] == "Reactor"])
    assert master.logged("masked in the event") and not (out / "told").exists()
    assert master.salt("web1", "schedule.run_job", "job").returncode == 0
    until(lambda: [e for e in bus.seen("salt/job/*/ret/*") if e.data.get("schedule") == "job"])

    asked = ("pillar.get", "api_token")
    assert master.salt("-b", "1", "-I", f"api_token:{token[:5]}*", *asked).data["web1"] == token
    assert minion.call("publish.publish", "web1", *asked).data == {"local": {"web1": token}}
    assert master.salt("web1", "cmd.run", f"cat {out}/edit").data["web1"].endswith(token)
    jid = JID.search(master.salt("web1", *asked, "--show-jid").stderr)[0]
    assert master.run("jobs.lookup_jid", jid).data == {"web1": MASK}
    master.write_state("reuse.sls", f"{{{{ salt.saltutil.runner('jobs.lookup_jid', ['{jid}']) }}}}")
    assert "masks in place of secrets" in master.run("state.orchestrate", "reuse").text
    assert master.run("pillar.show_pillar", "web1").data["api_token"] == token
    assert master.run("cache.pillar", "web1").data["web1"]["api_token"] == token
    override = {"pillar": {"login": MARKS["argument"], "password": MARKS["argument"]}}
    commands = [
        {"client": "local", "tgt": "web1", "fun": "pillar.items", "kwarg": override},
        {"client": "runner", "fun": "test.arg", "kwarg": {"password": MARKS["argument"]}},
    ]
    local, runner = api.login("admin").post("/", json=commands).json()["return"]
    assert (local["web1"]["api_token"], local["web1"]["login"]) == (token, MARKS["argument"])
    assert runner["kwargs"] == {"password": MARKS["argument"]}
    assert master.salt("web1", "hashutil.hmac_compute", "a", MARKS["positional"]).returncode == 0

    latch = Latch(out)
    start_job(master, "web1", "cmd.run", latch.command, f"env={{token: '{MARKS['argument']}'}}")
    latch.await_starts(1)
    assert latch.command in str(master.salt("web1", "saltutil.running").data["web1"][0]["arg"][0])
    latch.release()
    assert "echo" in master.salt("web1", "schedule.list").stdout
    master.write_state("_runners/own.py", OWN_RUNNER)
    master.run("saltutil.sync_runners")
    assert master.run("own.ask").data == {"web1": token}

    master.write_pillar("app.sls", f"password: {token}\n  broken: [\n")
    assert master.salt("web1", "pillar.items").returncode != 0
    give_pillar(master, MARKS["rotated"])

    minion.stop()
    env = json.dumps({"PASSWORD": MARKS["queued"]})
    job = ("web1", "cmd.run", f"printenv PASSWORD > {out}/queued", f"env={env}")
    jid = start_job(master, "--queue-for", "1h", *job)
    master.kill()
    master.start().wait_listening()
    minion.start()
    until(lambda: states(master, jid) == {"web1": "succeeded"})
    assert read(out / "queued") == f"{MARKS['queued']}\n"
    assert master.run("jobs.list_job", jid).data["Arguments"][1]["env"] == {"PASSWORD": MASK}

    cache = Path(load_minion(str(minion.config_dir)).cachedir)
    caches = [cache / "pillar", cache / "journal"]
    assert leaks(root, [out, master.pillar_root, *caches]) == []
    holders = {root / path for path, _ in leaks(root, [out, master.pillar_root])}
    assert cache / "pillar/schedules" in holders
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in holders} == {0}
    assert {stat.S_IMODE(path.parent.stat().st_mode) for path in holders} == {0o700}


def test_the_search_finds_a_mark_that_is_not_known_to_be_secret(fleet):
    master = fleet.master(config=LOUD | {"secret_keys": []})
    master.write_pillar("top.sls", "base: {'*': [app]}")
    master.write_pillar("app.sls", json.dumps({"password": MARKS["first"]}))
    command = "{{ ('false ' ~ pillar.password | base64_encode) | json }}"
    master.write_state("app.sls", f"a: {{cmd.run: [name: {command}]}}")
    fleet.minion("web1", master, LOUD)
    master.wait_for(["web1"])
    master.salt("web1", "state.apply", "app")
    found = " ".join(path for path, _ in leaks(fleet.root, [master.pillar_root]))
    assert all(re.search(place, found) for place in (r"store\.db", r"ledger\.db", r"web1\S*log"))

"""`fleet.status` tells which change broke a host, on a real master whose tree is a checkout."""

import subprocess

import pytest
from support.api import start_api

from saltern.output import Style, render

SLS = {
    "top.sls": "base: {'*': [other, app]}",
    "shared.jinja": "{% set word = 'a' %}",
    "other.sls": "{% from 'shared.jinja' import word %}other: {test.nop: [word: {{ word }}]}",
    "app.j2": "port 80 {{ pillar.level }}\n",
    "app.sls": """{% from 'shared.jinja' import word %}
conf: {file.managed: [name: {{ grains.home }}/conf, source: salt://app.j2, template: jinja]}
check:
  cmd.run:
    - name: echo $$ >&2; false  # one failure, though each run prints something else
    - onlyif: grep -q 666 {{ grains.home }}/conf || test -e {{ grains.home }}/{{ word }}
    - require: [conf]
""",
}
pytestmark = pytest.mark.no_second_run("a second run would hide what the first one changed")


def test_the_origin_of_a_failure(fleet):
    api = start_api(fleet)
    master, home, admin = api.master, fleet.root / "home", api.login("admin")
    home.mkdir()
    master.write_pillar("top.sls", "base: {'*': [level]}")
    master.write_pillar("level.sls", "level: 1")

    def git(*words):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.test")
        command = ["git", "-C", master.file_root, *identity, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit(files):
        for name, text in files.items():
            master.write_state(name, text)
        git("add", "-A")
        git("commit", "-qm", "Change")
        return git("rev-parse", "HEAD")[:12]

    def call(client, fun, **more):
        return admin.post("/", json={"client": client, "fun": fun, **more}).json()["return"][0]

    def highstate():
        call("local", "state.apply", tgt="web1")
        return call("runner", "fleet.status")["minions"]["web1"]["highstate"]

    def origin():
        last = highstate()
        return last["result"], last["origin"], last["changed_files"]

    git("init", "-q")
    good = commit(SLS)
    fleet.minion("web1", master, {"grains": {"home": str(home)}})
    master.wait_for(["web1"])
    first = highstate()
    assert (first["result"], first["tree"]["commit"], "origin" in first) == (True, good, False)
    assert (
        call("runner", "jobs.list_job", jid=first["jid"])["Result"]["web1"]["tree"] == first["tree"]
    )

    bad = commit({"app.j2": "port 666\n", "other.sls": SLS["other.sls"] + "\n"})
    assert origin() == (False, "tree", ["app.j2"])
    later = commit({"unused.sls": ""})
    last = highstate()
    commits = [last[key]["commit"] for key in ("last_good", "first_bad", "tree")]
    assert (commits, last["last_good"]) == ([good, bad, later], first["tree"])
    text = render(call("runner", "fleet.status"), "health", Style())
    assert f"(commit {good}), first bad {last['first_bad']['digest']} (commit {bad})" in text
    assert "changed in the tree: app.j2" in text

    commit({"app.j2": SLS["app.j2"]})
    assert "origin" not in highstate()
    (home / "conf").write_text("edited")
    assert origin() == (True, "drift", [])
    commit({"other.sls": SLS["other.sls"]})
    (home / "a").touch()
    assert origin() == (False, "other_files", ["other.sls"])
    (home / "a").unlink()
    highstate()
    (home / "a").touch()
    commit({"unused.sls": "#"})
    assert origin() == (False, "drift", [])
    commit({"app.sls": SLS["app.sls"] + "\n"})
    assert origin() == (False, "drift", [])  # this commit came after the failure

    (home / "a").rename(home / "b")
    assert "first_bad" not in highstate()
    master.write_pillar("level.sls", "level: 666")
    assert origin() == (False, "pillar", [])
    master.write_pillar("level.sls", "level: 1")
    highstate()
    commit({"shared.jinja": "{% set word = 'b' %}"})
    assert origin() == (False, "tree", ["shared.jinja"])
    commit({"shared.jinja": SLS["shared.jinja"], "other.sls": "{{ broken"})
    assert origin() == (False, "tree", ["other.sls"])

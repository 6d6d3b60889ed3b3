"""Plans on a real master, through its API and its commands."""

import sys
from pathlib import Path

import pytest
from support.api import USERS, start_api
from support.fleet import Fleet, read

HOSTS = ["web1", "web2"]
APP = """
conf: {file.managed: [name: {{ grains.home }}.conf, source: salt://app.conf]}
note: {cmd.script: [name: salt://note.sh, template: jinja, onchanges: [conf]]}
"""
pytestmark = pytest.mark.no_second_run("a plan is applied once")


@pytest.fixture(scope="module")
def api():
    with Fleet(Path(sys.executable).parent) as fleet:
        rules = {
            "^filename": str(fleet.root / "passwords"),
            "admin": USERS["admin"],
            "webby": ["state.plan", "@jobs"],
            "webjobs": [{"state.apply": {"kwargs": {"plan": ".+"}}}],
        }
        api = start_api(fleet, {"external_auth": {"file": rules}})
        api.master.write_state("top.sls", "base: {'*': [app]}")
        api.master.write_state("app.sls", APP)
        api.master.write_pillar("top.sls", "base: {'*': [app]}")
        for host in HOSTS:
            fleet.minion(host, api.master, {"grains": {"home": str(fleet.root / host)}})
        api.master.wait_for(HOSTS)
        yield api


def change(api, number):
    api.master.write_state("app.conf", f"port {number}\n")
    script = f"#!/bin/sh\necho {number} {{{{ pillar.level }}}} > {{{{ grains.home }}}}.note\n"
    api.master.write_state("note.sh", script)
    api.master.write_pillar("app.sls", f"level: {number}")


def held(api, host):
    return [read(api.master.fleet.root / f"{host}.{kind}").strip() for kind in ("conf", "note")]


def send(client, fun, tgt="web*", **kwarg):
    return client.post("/", json={"client": "local", "tgt": tgt, "fun": fun, "kwarg": kwarg})


def answer(client, fun, **more):
    return send(client, fun, **more).raise_for_status().json()["return"][0]


def view(client, fun, **kwargs):
    return client.post("/", json={"client": "runner", "fun": fun, **kwargs}).json()["return"][0]


def test_one_user_plans_and_another_applies_what_was_approved(api):
    planner, approver, admin = map(api.login, ("webby", "webjobs", "admin"))
    change(api, 81)
    plans = answer(planner, "state.plan")
    (plan_id,) = {plan["plan"] for plan in plans.values()}
    assert [state["mark"] for state in plans["web1"]["states"].values()] == ["planned", "dependent"]
    assert send(planner, "state.apply", plan=plan_id).status_code == 401
    assert send(approver, "state.apply").status_code == 401

    change(api, 82)
    api.master.fleet.root.joinpath("web2.conf").write_text("mine")
    results = answer(approver, "state.apply", plan=plan_id)
    assert (held(api, "web1"), held(api, "web2")) == (["port 81", "81 81"], ["mine", ""])
    assert "conf: the host has changed" in results["web2"]

    whole = view(admin, "jobs.plan", jid=plan_id)
    (applied,) = whole["applied"]
    assert sorted(host for group in whole["groups"] for host in group["hosts"]) == HOSTS
    assert [whole["user"][-5:], applied["user"][-7:]] == ["webby", "webjobs"]
    assert applied["hosts"] == ["web1"]
    assert view(planner, "jobs.plan", jid=plan_id)["groups"] == whole["groups"]
    assert "not state.plan" in str(view(admin, "jobs.plan", jid=applied["jid"]))
    # A refusal is no failed highstate.
    status = view(admin, "fleet.status")["minions"]
    assert (status["web1"]["highstate"]["jid"], status["web2"]["highstate"]) == (
        applied["jid"],
        None,
    )

    answer(admin, "state.undo", tgt="web1", jid=applied["jid"])
    assert held(api, "web1") == ["", "81 81"]


def test_the_commands_and_a_rollouts_pin(api):
    master, admin = api.master, api.login("admin")
    change(api, 83)
    shown = master.salt("web1", "state.plan", "app", "--out=plan").stdout
    plan_id = shown.split("plan=")[1].split()[0]
    assert "? cmd.script: note" in shown
    assert "Plan (1 host): web1" in master.run("jobs.plan", plan_id, "--out=plan").stdout
    master.write_state("sick.sls", "sick: test.fail_without_changes")
    change(api, 84)
    view(admin, "rollout.start", tgt="web1", waves=[1], check="sick")
    refused = master.salt("web1", "state.apply", f"plan={plan_id}")
    assert (refused.returncode != 0, "rollout" in refused.text) == (True, True)
    assert held(api, "web1")[0] == "port 84"

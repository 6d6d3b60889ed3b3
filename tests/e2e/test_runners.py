"""The `salt-run` functions that need a running master, with one minion up and one down."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.fleet import Fleet, poll


@pytest.fixture(scope="module")
def master():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        master = fleet.master(config={"id": "boss"})
        master.write_pillar("top.sls", "base: {'*': [site]}")
        master.write_pillar("site.sls", "owner: {{ grains.id }}")
        mine = {"mine_functions": {"motto": {"mine_function": "test.echo", "text": "hi"}}}
        fleet.minion("up", master, mine | {"grains": {"role": "web"}})
        down = fleet.minion("down", master)
        master.wait_for(["up", "down"])
        assert master.salt("*", "saltutil.refresh_pillar").returncode == 0
        down.stop()
        assert poll(lambda: master.run("manage.status").data["down"], 10)
        yield master
        assert "Traceback" not in master.log()


@pytest.fixture
def run(master):
    def run(*words):
        result = master.run(*words)
        assert len(result.documents) == 1, result.text
        return result.documents[0]

    return run


def test_a_minion_cannot_delete_its_key_by_default(master):
    assert "allow_minion_key_revoke" in master.salt("up", "saltutil.revoke_auth").text


def test_looking_up_a_job(master, run):
    master.salt("-L", "up,down", "test.echo", "hi")
    master.salt("up", "saltutil.find_job", "1")
    (latest,) = run("jobs.list_jobs_filter", "1")
    assert (latest["Function"], latest["Arguments"]) == ("test.echo", ["hi"])
    unfiltered = run("jobs.list_jobs_filter", "2", "filter_find_job=False")
    assert [job["Function"] for job in unfiltered] == ["test.echo", "saltutil.find_job"]

    jid = latest["JID"]
    printed = run("jobs.print_job", jid)[jid]
    assert printed["States"] == {"up": "succeeded", "down": "unreachable"}
    assert printed["Result"]["up"] == {"return": "hi", "retcode": 0, "success": True}
    assert run("jobs.result", jid, "up") == {"up": "hi"}
    digest = run("jobs.digest", jid)
    assert digest["counts"] == {"succeeded": 1, "unreachable": 1}
    assert [cause["minions"] for cause in digest["causes"]] == [["down"]]
    assert run("fleet.view", "jobs.exit_success", '["test.*"]', f"arg=['{jid}']") == {
        "up": True,
        "down": False,
    }
    assert run("fleet.view", "jobs.list_jobs", '["pkg.*"]') == {}


def test_running_and_matching(master, run):
    assert run("salt.execute", "role:web", "test.echo", "arg=[hi]", "tgt_type=grain") == {
        "up": "hi"
    }
    assert master.run("salt.execute", "*", "test.ping").returncode == 1
    assert run("match.compound_matches", "G@role:web and I@owner:up", "up") == {"res": "up"}
    assert run("match.compound_matches", "G@role:web", "down") == {"res": False}
    assert run("match.compound_matches", "I@owner:u*", "up") == {"res": False}


def test_each_cache_is_cleared_by_itself(run):
    assert run("mine.update", "up") == {"up": True}
    assert run("cache.mine", "up") == {"up": {"motto": "hi"}}
    assert run("cache.clear_mine", "up") is True
    assert run("cache.mine", "up") == {"up": {}}
    assert run("cache.clear_pillar", "down") is True
    assert run("cache.pillar") == {"up": {"owner": "up"}, "down": {}}
    assert run("cache.clear_grains", "*") is True
    grains = run("cache.grains")
    assert (grains["up"]["role"], grains["down"]) == ("web", {})
    assert run("cache.clear_grains", "nobody") is False


def test_an_event_that_is_sent_is_printed(master, run):
    with ThreadPoolExecutor(1) as threads:
        sent = threads.submit(send_until, master, done := threading.Event())
        printed = master.run("state.event", "deploy/*", "count=1")
        done.set()
        sent.result()
    tag, data = printed.stdout.splitlines()[0].split("\t")
    assert (printed.returncode, tag, json.loads(data)["version"]) == (0, "deploy/start", 2)
    assert run("event.send", "deploy/end") is True


def send_until(master, done):
    while not done.is_set():
        master.run("event.send", "deploy/start", "{version: 2}")

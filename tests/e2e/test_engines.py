"""Engines, and the functions that steer a running master or minion."""

import json
import socket
import sys
from pathlib import Path

import pytest
import urllib3
from support.fleet import Fleet, poll, read, write

from saltern.config import load_master
from saltern.master.workers.node import context_for_runner

ECHO = """
import salt.utils.event

def start(word):
    bus = salt.utils.event.get_master_event(__opts__, __opts__["sock_dir"])
    for event in bus.iter_events("ask/", full=True):
        bus.fire_event({"said": __salt__["test.echo"](word), "id": __runners__["config.get"]("id")},
                       event["tag"].replace("ask/", "answer/"))
"""
STAY = """
import os, subprocess, time

def start(file):
    with open(file, "a") as pids:
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=pids)
    time.sleep(600)
"""
BROKEN = "def start(password): raise ValueError(f'cannot use {password}')"
STEPS = """
first: {{file.touch: [name: {0}/first]}}
gate: {{cmd.run: [name: 'until test -e {0}/go; do sleep 0.05; done']}}
second: {{file.touch: [name: {0}/second]}}
third: {{file.touch: [name: {0}/third]}}
"""


@pytest.fixture(scope="module")
def fleet():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        for name, code in {"echo": ECHO, "stay": STAY, "broken": BROKEN}.items():
            write(fleet.root / "engines" / f"{name}.py", code)
        yield fleet


def engines(fleet, name, *more):
    common = [
        {"stay": {"file": str(fleet.root / f"{name}.pids")}},
        {"failing": {"engine_module": "broken", "password": "hunter2-hunter2"}},
    ]
    return {"engines_dirs": [str(fleet.root / "engines")], "engines": [*common, *more]}


@pytest.fixture(scope="module")
def port(fleet):
    return fleet.free_port()


@pytest.fixture(scope="module")
def master(fleet, port):
    webhook = {"webhook": {"port": port}}
    settings = engines(fleet, "master", "reactor", {"echo": {"word": "hello"}}, webhook)
    master = fleet.master(config=settings | {"id": "boss", "allow_minion_key_revoke": True})
    yield master
    assert "Traceback" not in master.log()


@pytest.fixture(scope="module")
def events(master):
    return master.events()


@pytest.fixture(scope="module")
def minion(fleet, master, events):
    lines = write(fleet.root / "lines", 'junk\n{"tag": "from/script", "data": {"n": 1}}\n')
    script = {"script": {"cmd": f"cat {lines}", "onchange": True}}
    minion = fleet.minion("web1", master, engines(fleet, "web1", script))
    master.wait_for(["web1"])
    return minion


def run(master, *words):
    result = master.run(*words)
    assert len(result.documents) == 1, result.text
    return result.documents[0]


def is_running(pid):
    return read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[:1] not in ([], ["Z"])


def test_a_users_engine_listens_and_sends(master, events):
    (answer, *_) = poll(lambda: master.run("event.send", "ask/1") and events.seen("answer/1"), 30)
    assert (answer.data["said"], answer.data["id"]) == ("hello", "boss")


def test_a_script_gives_events(fleet, minion, events):
    assert poll(lambda: events.seen("from/script"), 30)
    assert poll(lambda: "gave no event" in minion.log(), 10)
    write(fleet.root / "lines", '{"tag": "from/script", "data": {"n": 2}}\n')
    assert poll(lambda: len(events.seen("from/script")) > 1, 30)
    sent = [event.data["data"] for event in events.seen("from/script")]
    assert sent == [{"id": "web1", "n": 1}, {"id": "web1", "n": 2}]


def test_a_webhook_gives_events(master, events, port):
    retries, url = urllib3.Retry(connect=20, backoff_factor=0.1), f"http://127.0.0.1:{port}"
    assert urllib3.request("POST", f"{url}/ci/done?a=1", body="é", retries=retries).status == 200
    (event,) = poll(lambda: events.seen("salt/engines/hook/ci/done"), 10)
    assert (event.data["body"], event.data["headers"]["Content-Length"]) == ("é", "2")
    assert urllib3.request("POST", f"{url}/a%0Ab").status == 400
    assert urllib3.request("POST", url, headers={"Content-Length": "9999999"}).status == 413
    assert run(master, "http.query", f"{url}/own", "method=POST", "status=True")["status"] == 200


def test_a_failing_engine_is_reported_without_its_secrets(master, minion):
    problems = poll(lambda: run(master, "fleet.status")["minions"]["web1"]["problems"], 30)
    (problem,) = [each for each in problems if each["kind"] == "engine_failed"]
    for text in (json.dumps(problem), poll(master.log, 10)):
        assert "The engine 'failing' ended" in text
        assert "cannot use" in text
        assert "hunter2" not in text


def test_changing_the_reactor(master, events):
    reaction = "pass-on: {runner.event.send: [tag: 'seen/{{ data.n }}']}"
    sls = str(master.write_state("react.sls", reaction))
    assert run(master, "reactor.add", "poke", sls)["status"] is True
    assert run(master, "reactor.add", "poke", sls)["status"] is False
    assert run(master, "reactor.list") == [{"poke": [sls]}]
    assert run(master, "reactor.set_leader", "False") is False
    master.run("event.send", "poke", "{n: 1}")
    assert run(master, "reactor.is_leader") is False
    assert run(master, "reactor.set_leader") is True
    master.run("event.send", "poke", "{n: 2}")
    assert [event.tag for event in poll(lambda: events.seen("seen/*"), 30)] == ["seen/2"]
    assert run(master, "reactor.delete", "poke")["status"] is True
    assert run(master, "reactor.list") == []


def test_processing_queues(master, events):
    master.run("queue.insert", "q", "[a, b]")
    assert run(master, "queue.process_queue", "q")["items"] == ["a"]
    assert poll(lambda: events.seen("salt/queue/q/process"), 10)[0].data["items"] == ["a"]
    for words in (["error.error", "args=Boom"], ["event.send", "args=from/queue"]):
        assert run(master, "queue.insert_runner", *words, "queue=r") is True
    assert master.run("queue.process_runner", "all", "queue=r").returncode == 1
    assert poll(lambda: events.seen("from/queue"), 10)


def test_pausing_and_ending_a_state_run(fleet, master, minion, events, tmp_path):
    master.write_state("steps.sls", STEPS.format(tmp_path))
    started = master.salt("--async", "web1", "state.apply", "steps").text
    jid = started.split()[-1]
    assert poll((tmp_path / "first").exists, 30), started
    assert master.salt("web1", "state.pause", jid, "second").data == {"web1": None}
    assert master.salt("web1", "state.soft_kill", jid, "third").data == {"web1": None}
    (tmp_path / "go").touch()
    orders = {jid: {"second": {}, "third": {"kill": True}}}
    assert master.salt("web1", "state.get_pauses").data == {"web1": orders}
    assert not (tmp_path / "second").exists()
    assert master.salt("web1", "state.resume", jid, "second").data == {"web1": None}
    (ended,) = poll(lambda: events.seen(f"salt/job/{jid}/ret/web1"), 30)
    assert ((tmp_path / "second").exists(), (tmp_path / "third").exists()) == (True, False)
    assert (ended.data["retcode"], "before 'third'" in str(ended.data["return"])) == (2, True)
    cached = master.salt("web1", "saltutil.find_cached_job", jid).data["web1"]
    assert (cached["retcode"], list(cached["return"])) == (2, list(ended.data["return"]))


def test_runners_that_ask_minions(fleet, master, minion, events):
    other = fleet.minion(
        "web2", master, {"grains": {"hwaddr_interfaces": {"e": "02:00:00:00:00:01"}}}
    )
    master.wait_for(["web2"])
    assert run(master, "survey.hash", "*", "test.echo", "a") == [
        {"pool": ["web1", "web2"], "result": "a"}
    ]
    assert run(master, "survey.diff", "*", "grains.get", "id")[1]["diff"].endswith("-web1\n+web2")
    assert run(master, "cache.fetch", "grains", "web2")["id"] == "web2"
    on_master = context_for_runner(load_master(str(master.config_dir)))
    assert on_master.call("saltutil.cmd_iter", "web2", "test.ping")[0]["web2"]["ret"] is True
    master.write_state("top.sls", "base: {'*': [one]}")
    master.write_state("one.sls", "only: test.nop")
    assert "only" in run(master, "state.graph_highstate", "web2")["web2"]
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        place = ["bcast=127.0.0.1", f"destport={listener.getsockname()[1]}"]
        assert run(master, "network.wolmatch", "web2", *place) == ["02:00:00:00:00:01"]
    other.stop()
    assert other.call("saltutil.revoke_auth").data == {"local": True}
    assert poll(lambda: [e for e in events.seen("salt/key") if e.data["act"] == "delete"], 30)


def test_refreshing_beacons(master, minion, events):
    write(minion.config_dir / "minion.d/b.conf", "beacons: {swapusage: [percent: 0, run_once: 1]}")
    assert master.salt("web1", "saltutil.refresh_beacons").data == {"web1": True}
    assert poll(lambda: events.seen("salt/beacon/web1/swapusage/"), 30)


def test_engines_and_their_programs_end_with_their_daemon(fleet, master, minion):
    for daemon, end in ((minion, minion.process.kill), (master, master.process.terminate)):
        pids = poll(lambda: read(fleet.root / f"{daemon.name}.pids").split(), 30)  # noqa: B023
        assert [is_running(pid) for pid in pids] == [True, True]
        end()
        assert poll(lambda: not any(map(is_running, pids)), 30)  # noqa: B023

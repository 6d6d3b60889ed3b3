"""Rollouts on real daemons. web1 and web2 link to the master, and web3 to a site below it."""

import shutil
from types import SimpleNamespace

import pytest
from support.api import start_api
from support.driving import Latch, connected, new_fleet, plain, states, until
from support.fleet import write
from support.rollouts import add_host, contents, host_states, write_tree

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.messages.jobs import Job
from saltern.messages.operator import Publish, Published

HOSTS = ["web1", "web2", "web3"]


@pytest.fixture(scope="module")
def daemons():
    with new_fleet() as fleet:
        api = start_api(fleet, {"order_masters": True})
        master, site = api.master, fleet.master("site", parent=api.master)
        fleet.syndic("hub", site, master)
        hosts = {name: add_host(fleet, name, site if name == "web3" else master) for name in HOSTS}
        master.wait_for(HOSTS)
        yield SimpleNamespace(fleet=fleet, api=api, master=master, site=site, hosts=hosts)


@pytest.fixture
def estate(daemons):
    master = daemons.master
    for each in (master, daemons.site):
        write_tree(each)
    for name in HOSTS:
        write(daemons.fleet.root / name / "app.conf", "80/one\n")
    yield daemons
    pins = [host.get("pin") for host in master.run("fleet.status").data["minions"].values()]
    for rollout in {pin["rollout"] for pin in pins if pin}:
        assert master.run("rollout.release", rollout).returncode == 0


def test_a_bad_change_stops_at_one_host_and_a_good_one_takes_over(estate):
    fleet, master = estate.fleet, estate.master
    bus = master.events()
    master.salt("web2", "saltutil.refresh_pillar")
    for each in (master, estate.site):
        write_tree(each, port=666)
    bad = master.run("rollout.start", "web*", "waves=[1,100%]", "check=health", "undo=True")
    assert (bad.returncode, bad.data["state"]) == (1, "halted")
    assert "web1: The check failed: well:" in bad.data["cause"]
    assert host_states(bad.data) == ["undone", "waiting", "waiting"]

    master.write_pillar("app.sls", "[broken")  # so web2 has only the pillar from before its pin
    stale = Job("state.apply", target="web2", allow_stale_pillar=True)
    client = MasterClient(load_master(str(master.config_dir)))
    jid = client.ask(Publish(stale, watch=False), Published).jid
    until(lambda: states(master, jid) == {"web2": "failed"})
    assert "holds this host" in master.run("jobs.lookup_jid", jid).text
    write_tree(master, port=666)

    # As a schedule would, on the undone host and on those of later waves.
    for answer in master.salt("*", "state.apply").data.values():
        assert f"the rollout {bad.data['id']} holds this host" in answer
    assert estate.hosts["web3"].call("state.apply").returncode
    assert contents(fleet) == ["80/one"] * 3
    pin = {"rollout": bad.data["id"], "revision": None, "held": True}
    health = master.run("fleet.status").data
    assert (health["minions"]["web3"]["pin"], health["summary"]["left_pinned"]) == (pin, 3)
    assert "held by the rollout" in plain(estate.site, "salt-run", "fleet.status").stdout
    shown = plain(master, "salt-run", "rollout.status", bad.data["id"]).stdout
    assert "Wave 1 (web1): 1 undone" in shown

    for each in (master, estate.site):
        write_tree(each, port=81)
    good = master.run("rollout.start", "web*", "waves=[2,1]", "check=health")
    assert (good.returncode, good.data["state"], contents(fleet)) == (0, "done", ["81/one"] * 3)
    assert "pinned" not in master.run("fleet.status").data["summary"]
    listed = master.run("rollout.list", "2").documents[0]
    assert {each["id"]: each["state"] for each in listed} == {
        bad.data["id"]: "halted",
        good.data["id"]: "done",
    }
    prefix = f"salt/rollout/{good.data['id']}/"
    until(lambda: bus.seen(f"{prefix}done"))
    assert [event.tag.removeprefix(prefix) for event in bus.seen(f"{prefix}*")] == [
        *("new", "wave/1/start", "wave/1/done", "wave/2/start", "wave/2/done", "done")
    ]
    bus.kill()

    undone = master.run("rollout.undo", good.data["id"])
    assert (undone.returncode, undone.data["state"]) == (0, "undone")
    assert contents(fleet) == ["80/one"] * 3
    released = master.run("rollout.release", good.data["id"], "web3").data
    assert ["pin" in host for host in released["hosts"].values()] == [True, True, False]
    master.salt("*", "state.apply")
    assert contents(fleet) == ["80/one", "80/one", "81/one"]


def test_a_proposal_is_pinned_beside_the_old_tree_and_outlives_the_master(estate, tmp_path):
    fleet, master, pair = estate.fleet, estate.master, ["web1", "web2"]
    tree = shutil.copytree(master.file_root, tmp_path / "states")
    pillar = shutil.copytree(master.pillar_root, tmp_path / "pillar")
    write(tree / "app.j2", "81/{{ pillar.word }}")
    write(pillar / "app.sls", "word: two")
    admin = estate.api.login("admin")
    proposal = {"states": str(tree), "pillar": str(pillar)}
    command = {"client": "runner", "fun": "rollout.start", "tgt": "web[12]", "waves": [1, 1]}
    command |= {"soak": 3600, "wait": False, **proposal}
    assert estate.api.login("webjobs").post("/", json=command).status_code in (401, 403)
    (started,) = admin.post("/", json=command).json()["return"]
    rollout = started["id"]
    assert (started["user"], started["state"]) == ("admin", "running")
    until(lambda: master.run("rollout.status", rollout).data["step"] == "soak")
    second = master.run("rollout.start", "web2")
    assert f"web2 is part of the rollout {rollout}, which is not over" in second.text
    assert master.run("rollout.pause", rollout).data["state"] == "paused"

    master.kill()
    shutil.rmtree(tree)
    write_tree(master, port=99)
    master.write_pillar("app.sls", "word: merged")
    master.start().wait_listening()
    master.wait_for(HOSTS)
    assert master.run("rollout.resume", rollout).data["state"] == "running"
    write(fleet.root / "web2" / "app.conf", "drifted")
    master.salt("web[12]", "state.apply")
    assert contents(fleet, pair) == ["81/two", "80/one"]
    assert master.salt("web1", "cp.get_file_str", "salt://app.j2").data["web1"].startswith("81/")

    aborted = master.run("rollout.abort", rollout, "undo=True")
    assert (aborted.returncode, aborted.data["state"]) == (0, "aborted")
    assert master.salt("web[12]", "state.apply").returncode == 0
    assert contents(fleet, pair) == ["80/one", "80/one"]

    revision = aborted.data["hosts"]["web1"]["pin"]["revision"]
    assert "has no revision" in master.salt("web3", "state.apply", f"revision={revision}").text


def test_a_host_in_test_mode_does_not_pass_for_a_healthy_wave(estate):
    master = estate.master
    write_tree(master, port=666)
    master.write_pillar("app.sls", "{word: one, test: {{ grains.id == 'web1' }}}")
    result = master.run("rollout.start", "web[12]", "waves=[1,1]", "check=health", "undo=True")
    assert (result.data["state"], host_states(result.data)) == ("halted", ["undone", "waiting"])
    assert "in test mode" in result.data["cause"]
    assert contents(estate.fleet) == ["80/one"] * 3


def test_a_plan_is_pinned_at_a_site(estate):
    master, site = estate.master, estate.site
    write_tree(site, port=81)
    plan = master.salt("web3", "state.plan").data["web3"]["plan"]
    write_tree(site, port=82)
    site.write_pillar("app.sls", "word: two")
    assert master.salt("web3", "state.apply", f"plan={plan}").returncode == 0
    assert contents(estate.fleet, ["web3"]) == ["81/one"]
    assert master.run("jobs.plan", plan).data["applied"][0]["hosts"] == ["web3"]


def test_a_host_that_dies_of_the_change_halts_it(estate):
    master, victim = estate.master, estate.hosts["web1"]
    master.write_state("fatal.sls", f"a: {{cmd.run: [name: kill -KILL {victim.process.pid}]}}")
    result = master.run("rollout.start", "web[12]", "waves=[1,1]", "mods=fatal", "timeout=4")
    assert (result.data["state"], host_states(result.data)) == ("halted", ["failed", "waiting"])
    victim.kill()
    until(lambda: "web1" not in connected(master))
    assert "not connected: web1" in master.run("rollout.start", "web*").text
    victim.start()
    master.wait_for(["web1"])


def test_bad_input_is_named_and_pins_nothing(estate, tmp_path):
    master = estate.master
    for arguments, message in [
        (("rollout.start", "db*"), "No minion matches 'db*'"),
        (("rollout.start", "web*", "waves=[1,1]"), "leave out 1 of the 3 hosts"),
        (("rollout.start", "web*", "spread=rack"), "none of these hosts has the grain 'rack'"),
        (("rollout.start", "web*", "pillar={a: b}"), "a git ref to roll out, and not data"),
        (("rollout.start", "web1", "states=nonesuch"), "'nonesuch' is not a folder"),
        (("rollout.start", "web*", f"states={tmp_path}"), "web3: A master takes"),
        (("rollout.start", "web*", "check=helth"), "no SLS 'helth'. Did you mean 'health'?"),
        (("rollout.start", "web3", "mods=health,none*"), "no SLS 'none*'"),
        (("rollout.pause", "nonesuch"), "There is no rollout 'nonesuch'"),
    ]:
        result = master.run(*arguments)
        assert (bool(result.returncode), message in result.text) == (True, True), result.text
    assert "Only a rollout sends" in master.salt("web1", "rollout.pin").text
    assert "pinned" not in master.run("fleet.status").data["summary"]


@pytest.mark.system
def test_a_rollout_moves_to_another_master_of_a_cluster(fleet, postgres):
    store, pair = {"store": postgres.new_database()}, ["web1", "web2"]
    east, west = fleet.master("east", store), fleet.master("west", store)
    for name in pair:
        add_host(fleet, name, [east, west], master_type="failover")
    west.wait_for(pair)
    write_tree(east, port=81)  # west has no tree of its own
    latch = Latch(fleet.root)
    east.write_state("health.sls", f"wait: {{cmd.run: [name: '{latch.command}']}}")
    options = ("waves=[1,1]", "check=health", "wait=False")
    rollout = east.run("rollout.start", "web*", *options).data["id"]
    latch.await_starts()

    east.kill()
    latch.release()
    result = west.run("rollout.status", rollout, "wait=True", timeout=120)
    assert (result.returncode, contents(fleet, pair)) == (0, ["81/one"] * 2), result.text
    assert len(latch.pids) == 2

import os
import shutil
import signal
import subprocess
import tempfile

import pytest
from support.driving import (
    JID,
    Latch,
    finish,
    is_alive,
    new_fleet,
    start_job,
    started,
    states,
    until,
)
from support.fleet import write
from support.peer import knock_on

from saltern.link.keys import own_key

TOP = "base: {'*': [main], 'role:db': [{match: label}, db]}"
GOOD = "owner: {{ grains.id }}"


@pytest.fixture(scope="module")
def shared():
    with new_fleet() as fleet, tempfile.TemporaryDirectory() as keys:
        config = {"gpg_keydir": keys, "worker_threads": 2, "max_worker_memory_mb": 200}
        master = fleet.master(config=config)
        minions = [fleet.minion(n, master, {"grains": {"id": "web2"}}) for n in ("web1", "web2")]
        master.wait_for(["web1", "web2"])
        yield master, minions[0]


@pytest.fixture
def minion(shared):
    return shared[1]


@pytest.fixture
def master(shared):
    master = shared[0]
    master.write_pillar("top.sls", TOP)
    master.write_pillar("main.sls", GOOD)
    master.write_pillar("db.sls", "is_db: true")
    assert master.salt("*", "saltutil.refresh_pillar").returncode == 0
    return master


def waiting_for(latch):
    return "waited: {{ salt['cmd.shell']('" + latch.command + "') }}"


def test_each_minion_gets_its_own_whatever_id_it_claims(master, minion):
    assert master.salt("*", "pillar.get", "owner").data == {"web1": "web1", "web2": "web2"}
    assert minion.call("pillar.items").data == {"local": {"owner": "web1"}}


@pytest.mark.parametrize("size", [10, 100_000], ids=["comes with the job", "is asked for"])
def test_a_job_has_the_cached_pillar_until_it_refreshes(master, size):
    master.write_pillar("main.sls", f"owner: old\nfiller: {'x' * size}")
    master.salt("web1", "saltutil.refresh_pillar")
    master.write_pillar("main.sls", "owner: new")
    owner, refresh = "{{ salt['pillar.get']('owner') }}", "{{ salt['saltutil.refresh_pillar']() }}"
    result = master.salt("web1", "cmd.run", f"echo {owner} {refresh} {owner}", "template=jinja")
    assert result.data == {"web1": "old True new"}


def test_labels_choose_pillar(master):
    master.key("--label", "web2", "role=db")
    found = master.salt("*", "pillar.items").data
    master.key("--label", "web2", "role=")
    assert found == {"web1": {"owner": "web1"}, "web2": {"owner": "web2", "is_db": True}}


def test_broken_pillar_stops_states_and_the_error_ends_with_its_fix(master, minion, tmp_path):
    master.write_state("touch.sls", f"{tmp_path}/ran: file.touch")
    master.write_pillar("main.sls", "password: hunter2\npassword: [hunter2")
    for result in (
        master.salt("web1", "state.apply", "touch"),
        master.salt("web1", "saltutil.refresh_pillar"),
        minion.call("pillar.get", "owner"),
    ):
        assert result.returncode != 0
        assert "main.sls" in result.text and "hunter2" not in result.text
    assert not (tmp_path / "ran").exists()
    assert master.logged("No pillar for web1")
    assert master.salt("web1", "pillar.get", "owner").data == {"web1": "web1"}
    assert minion.logged("stale pillar")
    master.write_pillar("main.sls", "owner: mended")
    assert master.salt("web1", "pillar.get", "owner").data == {"web1": "mended"}


def test_a_dead_worker_fails_only_its_own_render(master, tmp_path):
    latch = Latch(tmp_path)
    master.write_pillar("main.sls", waiting_for(latch))
    with started(master, "salt", "-t", "30", "web1", "pillar.items") as salt:
        latch.await_starts()
        os.killpg(os.getsid(latch.pids[0]), signal.SIGKILL)
        status, text = finish(salt)
    assert status == 1 and "worker died" in text
    latch.release()
    assert master.salt("web1", "pillar.items").data == {"web1": {"waited": "done"}}


def test_a_burst_queues_while_other_jobs_flow(master, tmp_path):
    latch = Latch(tmp_path)
    master.write_pillar("main.sls", waiting_for(latch))
    jids = [start_job(master, "*", "pillar.items") for _ in range(3)]
    latch.await_starts(4)  # two for each minion, once the first have moved to the slow lane
    assert master.salt("*", "cmd.run", "echo hi").data == {"web1": "hi", "web2": "hi"}
    assert len(latch.pids) == 4
    latch.release()
    for jid in jids:
        until(lambda jid=jid: set(states(master, jid).values()) == {"succeeded"})


def test_a_minion_whose_pillar_hangs_does_not_hold_up_another(master, tmp_path):
    latch = Latch(tmp_path)
    master.write_pillar(
        "main.sls", f"{{% if grains.id == 'web1' %}}{waiting_for(latch)}{{% endif %}}"
    )
    jids = [start_job(master, "web1", "pillar.items") for _ in range(2)]
    latch.await_starts(2)
    assert master.salt("web2", "pillar.items").data == {"web2": {}}
    latch.release()
    for jid in jids:
        until(lambda jid=jid: states(master, jid) == {"web1": "succeeded"})


@pytest.mark.parametrize(
    "template",
    [
        "{% set l = [1] %}{% for x in l %}{% do l.append('x' * 20000 ~ loop.index) %}{% endfor %}",
        "{{ salt['cmd.shell']('head -c 400000000 /dev/zero | tail -n 1 | sleep 600') }}",
    ],
    ids=["in the template", "in a command"],
)
def test_a_render_that_takes_too_much_memory_is_ended(master, template):
    master.write_pillar("main.sls", template)
    assert "max_worker_memory_mb, 200 MB" in master.salt("web1", "pillar.items").text
    if "salt[" not in template:
        assert "max_worker_memory_mb" in master.run("pillar.show_pillar", "web1").text


@pytest.mark.skipif(not shutil.which("gpg"), reason="gpg is not installed")
def test_decrypted_values_are_used_and_shown_but_never_stored(master, minion, tmp_path):
    home = master.config["gpg_keydir"]
    gpg = ["gpg", "--homedir", home, "--batch", "--passphrase", ""]
    master.fleet.on_close(lambda: subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"]))
    subprocess.run([*gpg, "--quick-generate-key", "site", "future-default"], check=True)
    message = subprocess.check_output([*gpg, "-aer", "site"], input="tr0ub4dor", text=True)
    escaped = message.replace("\n", "\\n")
    master.write_pillar("main.sls", f'#!yaml|gpg\npassword: "{escaped}"')
    (tmp_path / "conf").write_text("old\n")
    sls = "%s/conf: {file.managed: [contents: 'pw={{ pillar.password }}']}"
    master.write_state("secret.sls", sls % tmp_path)

    applied = master.salt("web1", "state.apply", "secret")
    assert applied.returncode == 0 and "+pw=" in applied.text and "tr0ub4dor" not in applied.text
    assert (tmp_path / "conf").read_text() == "pw=tr0ub4dor\n"
    asked = master.salt("web1", "pillar.get", "password", "--show-jid")
    assert asked.data == {"web1": "tr0ub4dor"}
    assert master.run("jobs.lookup_jid", JID.search(asked.stderr)[0]).data["web1"] != "tr0ub4dor"
    assert minion.call("pillar.get", "password").data == {"local": "tr0ub4dor"}
    files = [file for file in master.fleet.root.rglob("*") if file.is_file()]
    assert [file for file in files if b"tr0ub4dor" in file.read_bytes()] == []


def test_a_render_that_hangs_is_ended(fleet, tmp_path):
    master, latch = fleet.master(config={"pillar_timeout": 1}), Latch(tmp_path)
    master.write_pillar("top.sls", "base: {'*': [main]}")
    master.write_pillar("main.sls", waiting_for(latch))
    result = fleet.minion("web1", master, start=False).call("pillar.get", "waited")
    assert result.returncode != 0 and "pillar_timeout" in result.text
    assert "pillar_timeout" in master.run("pillar.show_pillar", "web1").text
    until(lambda: not any(map(is_alive, latch.pids)))


@pytest.fixture
def racked(fleet):
    master = fleet.master()
    master.write_state("_grains/rack.py", "def rack():\n    return {'rack': 7}\n")
    master.write_pillar("top.sls", "base: {'*': [main]}")
    master.write_pillar("main.sls", "rack: {{ grains.get('rack', 'unknown') }}")
    return master


def test_custom_grains_come_before_the_first_pillar(fleet, racked):
    fleet.minion("web1", racked)
    caller = fleet.minion("caller", racked, start=False)
    assert caller.call("pillar.get", "rack").data == {"local": 7}
    racked.wait_for(["web1"])
    assert racked.salt("web1", "pillar.get", "rack").data == {"web1": 7}


def test_a_grain_that_asks_the_master_does_not_keep_its_host_from_linking(fleet, racked):
    code = """__proxyenabled__ = ["*"]
def rack():
    return {"rack": int(__salt__["cp.get_file_str"]("salt://rack"))}
"""
    racked.write_state("_grains/rack.py", code)
    racked.write_state("rack", "7")
    nodes = (
        fleet.minion("web1", racked),
        fleet.proxy("edge1", racked, {"proxy": {"proxytype": "dummy"}}),
    )
    for is_first_start in (True, False):  # the second finds the module there before it links
        for node in () if is_first_start else nodes:
            node.stop()
            node.start()
        racked.wait_for(["web1", "edge1"], timeout=20)
        assert racked.salt("*", "pillar.get", "rack").data == {"web1": 7, "edge1": 7}


def test_disabling_modules_stops_jobs_but_not_the_minions_internal_ones(fleet, racked):
    fleet.minion("web1", racked, {"whitelist_modules": ["test", "pillar"]})
    fleet.minion("web2", racked, {"disable_modules": ["saltutil"]})
    racked.wait_for(["web1", "web2"], timeout=20)
    assert racked.salt("*", "pillar.get", "rack").data == {"web1": 7, "web2": 7}
    assert racked.salt("*", "saltutil.sync_grains").stdout.count("the config disables it") == 2
    caller = fleet.minion("caller", racked, {"disable_modules": ["saltutil"]}, start=False)
    assert caller.call("pillar.get", "rack").data == {"local": 7}


def test_a_masterless_host_has_custom_grains_before_its_first_pillar(fleet, racked):
    racked.write_state("top.sls", "base: {'*': [main]}")
    racked.write_state("main.sls", "rack {{ pillar.rack }}: test.nop")
    racked.write_pillar("main.sls", "rack: {{ grains.rack }}")
    local = {key: racked.config[key] for key in ("file_roots", "pillar_roots")}
    local["file_client"] = "local"
    fleet.minion("web1", racked, local)
    applied = fleet.minion("caller", racked, local, start=False).call("state.apply")
    assert applied.returncode == 0 and "rack 7" in applied.stdout
    racked.wait_for(["web1"])
    assert racked.salt("web1", "pillar.get", "rack").data == {"web1": 7}


def test_custom_grains_come_first_though_the_top_file_needs_pillar(fleet):
    roots = {env: [str(fleet.root / env)] for env in ("base", "dev")}
    master = fleet.master(config={"file_roots": roots})
    code = "__proxyenabled__ = ['*']\ndef rack():\n    return {'rack': 7}\n"
    write(fleet.root / "base/_grains/rack.py", code)
    write(fleet.root / "base/top.sls", "base: {'I@rack:7': [app]}")
    write(fleet.root / "dev/app.sls", "")
    master.write_pillar("top.sls", "base: {'*': [main]}")
    master.write_pillar("main.sls", "rack: {{ grains.rack }}")
    fleet.minion("web1", master)
    fleet.proxy("edge1", master, {"proxy": {"proxytype": "dummy"}})
    master.wait_for(["web1", "edge1"])
    assert master.salt("*", "pillar.get", "rack", timeout=20).data == {"web1": 7, "edge1": 7}
    assert fleet.minion("caller", master, start=False).call("pillar.get", "rack").data["local"] == 7


def test_a_highstate_brings_the_new_grain_that_its_pillar_needs(fleet):
    master = fleet.master()
    fleet.minion("web1", master)
    master.wait_for(["web1"])
    master.write_state("_grains/rack.py", "def rack():\n    return {'rack': 7}\n")
    master.write_state("top.sls", "base: {'*': [app]}")
    master.write_state("app.sls", "rack{{ pillar.rack }}: test.nop")
    master.write_pillar("top.sls", "base: {'*': [main]}")
    master.write_pillar("main.sls", "rack: {{ grains.rack }}")
    assert list(master.salt("web1", "state.apply").data["web1"]) == ["test_|-rack7_|-rack7_|-nop"]


def test_a_top_file_that_vanishes_is_an_error_and_an_empty_one_is_not(fleet, racked):
    fleet.minion("web1", racked)
    racked.wait_for(["web1"])
    assert racked.salt("web1", "pillar.items").data == {"web1": {"rack": 7}}
    shutil.rmtree(racked.pillar_root)
    gone = racked.salt("web1", "pillar.items")
    assert gone.returncode == 1 and "top file of 'base' has gone" in gone.text
    racked.write_pillar("top.sls", "")
    assert racked.salt("web1", "pillar.items").data == {"web1": {}}


def test_a_job_that_waited_for_a_minion_sees_its_custom_grains(fleet, racked):
    minion = fleet.minion("web1", racked, start=False)
    knock_on(racked, "web1", own_key(minion.config["pki_dir"], "minion"))
    jid = start_job(racked, "web1", "pillar.items", "--queue-for=1h")
    minion.start()
    assert until(lambda: racked.run("jobs.lookup_jid", jid).data) == {"web1": {"rack": 7}}


def test_a_blackout_refuses_jobs_until_pillar_ends_it(master):
    master.write_pillar(
        "main.sls", "{minion_blackout: true, minion_blackout_whitelist: [test.echo]}"
    )
    assert master.salt("web1", "saltutil.refresh_pillar").returncode == 0
    for job in (["test.ping"], ["cmd.run", "echo ran"]):
        refused = master.salt("web1", *job)
        assert refused.returncode and "blackout mode" in refused.data["web1"]
    assert master.salt("web1", "test.echo", "allowed").data == {"web1": "allowed"}
    master.write_pillar("main.sls", "minion_blackout: false")
    assert master.salt("web1", "saltutil.refresh_pillar").returncode == 0
    assert master.salt("web1", "test.ping").data == {"web1": True}


def test_pillars_restrictions_outlast_a_restart_with_broken_pillar(master, minion):
    guards = "minion_blackout: true\nminion_blackout_whitelist: [cmd.run]"
    master.write_pillar("main.sls", f"{guards}\ncmd_whitelist_glob: ['echo yes']")
    assert master.salt("web1", "saltutil.refresh_pillar").returncode == 0
    master.write_pillar("main.sls", "broken: [")
    minion.stop()
    minion.start()
    until(lambda: master.salt("web1", "cmd.run", "echo yes").data == {"web1": "yes"})
    assert "is not permitted" in master.salt("web1", "cmd.run", "echo no").data["web1"]
    assert "blackout mode" in master.salt("web1", "test.ping").data["web1"]
    master.write_pillar("main.sls", GOOD)
    assert master.salt("web1", "saltutil.refresh_pillar").returncode == 0
    assert master.salt("web1", "test.ping").data == {"web1": True}

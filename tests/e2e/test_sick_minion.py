"""A minion with broken grains or files links, says what is wrong, and can be mended."""

import pytest
from support.driving import new_fleet, until
from support.fleet import write

HUNG = "import time\ndef rack():\n    time.sleep(999)\n"


@pytest.fixture(scope="module")
def master():
    with new_fleet() as fleet:
        master = fleet.master()
        master.write_pillar("top.sls", "base: {'*': [main]}")
        master.write_pillar("main.sls", "role: {{ grains.get('role', 'none') }}")
        master.write_state("noop.sls", "nothing: test.nop")
        yield master


def faults(master, name):
    problems = master.run("fleet.status", name).data["minions"][name]["problems"]
    return {each["kind"]: each["cause"] for each in problems}


def test_broken_files_are_named_and_mended_remotely(master):
    minion = master.fleet.minion("db1", master, start=False)
    grains = write(minion.config_dir / "grains", "role: db\n")
    minion.start()
    until(lambda: master.salt("-I", "role:db", "test.ping").data == {"db1": True})
    minion.stop()
    write(grains, "role: [db\n")
    saved = write(minion.config_dir / "minion.d/_schedule.conf", "schedule: [\n")
    minion.start()
    master.wait_for(["db1"])
    found = until(lambda: "broken_file" in (found := faults(master, "db1")) and found)
    assert f"{grains}, line 1" in found["grains_incomplete"]
    assert f"{saved}, line 1" in found["broken_file"]
    assert minion.logged(f"{grains}, line 1")
    for target in (["-G", "role:db"], ["-I", "role:db"]):
        assert master.salt(*target, "test.ping").data == {"db1": True}
    for job in (["state.apply", "noop"], ["pillar.items"]):
        refused = master.salt("db1", *job)
        assert refused.returncode and "Grains are incomplete" in refused.text

    schedule = "schedule: {beat: {function: test.ping, days: 1}}"
    mend = f"echo 'role: web' > {grains}; echo '{schedule}' > {saved}"
    assert master.salt("db1", "cmd.run", mend).returncode == 0
    until(lambda: not faults(master, "db1"))
    until(lambda: master.salt("-I", "role:web", "state.apply", "noop").returncode == 0)
    assert "beat" in master.salt("db1", "schedule.list").data["db1"]
    minion.stop()


def test_a_disabled_schedule_stays_so_while_its_file_is_broken(master):
    beat = {"function": "test.ping", "days": 1}
    minion = master.fleet.minion("db2", master, {"schedule": {"kept": beat, "paused": beat}})
    master.wait_for(["db2"])
    assert master.salt("db2", "schedule.disable_job", "paused").returncode == 0
    minion.stop()
    write(minion.config_dir / "minion.d/_schedule.conf", "schedule: [\n")
    minion.start()
    master.wait_for(["db2"])
    listed = master.salt("db2", "schedule.list", "return_yaml=False").data["db2"]
    assert (listed["kept"]["enabled"], listed["paused"]["enabled"]) == (True, False)
    minion.stop()


def test_a_minion_that_never_had_grains_is_not_targeted_by_them(master):
    minion = master.fleet.minion("new1", master, start=False)
    write(minion.config_dir / "grains", f"big: {'x' * 2**22}\n")
    minion.start()
    master.wait_for(["new1"])
    assert "The grain 'big' takes" in until(lambda: faults(master, "new1"))["grains_incomplete"]
    assert "new1" not in master.salt("-C", "new* and not G@role:db", "test.ping").data
    assert master.salt("new1", "grains.get", "role").returncode
    assert master.salt("new1", "grains.delkey", "big").returncode == 0
    assert master.salt("new1", "pillar.items").data == {"new1": {"role": "none"}}
    minion.stop()


def test_a_hung_beacon_stops_no_other(master):
    master.write_state("_beacons/stuck.py", "import time\ndef beacon(config):\n  time.sleep(999)")
    minion = master.fleet.minion("web2", master)
    master.wait_for(["web2"])
    events = master.events()
    assert master.salt("web2", "saltutil.sync_beacons").returncode == 0
    master.write_pillar("top.sls", "base: {'*': [main], web2: [beacons]}")
    master.write_pillar("beacons.sls", "beacons: {stuck: [], memusage: [percent: 0]}")
    assert master.salt("web2", "saltutil.refresh_pillar").returncode == 0
    until(lambda: len(events.seen("salt/beacon/web2/memusage/*")) >= 2, timeout=20)
    assert minion.stop() == []


def test_a_hung_grain_is_mended_by_a_sync(master):
    master.write_state("_grains/dc.py", HUNG)
    minion = master.fleet.minion("web1", master, {"grains_timeout": 1})
    master.wait_for(["web1"])
    assert "dc.rack did not finish" in until(lambda: faults(master, "web1"))["grains_incomplete"]
    assert master.salt("web1", "cmd.run", "echo hi").data == {"web1": "hi"}
    master.write_state("_grains/dc.py", "def rack():\n    return {'role': 'app'}\n")
    assert master.salt("web1", "saltutil.sync_grains").data == {"web1": ["grains.dc"]}
    assert master.salt("-G", "role:app", "state.apply", "noop").returncode == 0
    assert faults(master, "web1") == {}
    assert minion.log().count("dc.rack did not finish") <= 2


def test_a_proxy_links_in_spite_of_a_hung_grain(master):
    folder = master.fleet.root / "device-grains"
    write(folder / "slow.py", "__proxyenabled__ = ['*']\n" + HUNG)
    settings = {"proxy": {"proxytype": "dummy"}, "grains_timeout": 1, "grains_dirs": [str(folder)]}
    master.fleet.proxy("edge1", master, settings)
    until(lambda: "edge1" in master.run("manage.status").data["up"])
    assert "slow.rack did not" in until(lambda: faults(master, "edge1"))["grains_incomplete"]

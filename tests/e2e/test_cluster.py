"""Masters that share a real PostgreSQL."""

import json
import os
import random
import shutil
import threading
from collections import Counter

import psycopg
import pytest
from support.driving import Latch, frozen, start_job, states
from support.fleet import poll, read

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.errors import SalternError
from saltern.messages.jobs import OPEN_STATES, Job
from saltern.store.master import MasterStore
from saltern.store.postgres import ALIVE
from saltern.store.shared import connect

pytestmark = pytest.mark.system

# The full size is 50 and 500.
MINIONS = int(os.environ.get("CLUSTER_MINIONS", "6"))
JOBS = int(os.environ.get("CLUSTER_JOBS", "100"))


def cluster(fleet, postgres, size, **config):
    config["store"] = postgres.new_database()
    return [fleet.master(f"master{n}", config) for n in range(size)]


def test_masters_share_keys_jobs_events_and_the_mine(fleet, postgres):
    east, west = cluster(fleet, postgres, 2, auto_accept=False)
    far = fleet.minion("far", west, {"grains": {"role": "db"}, "mine_functions": {"test.ping": []}})
    fleet.minion("near", east)
    assert poll(lambda: east.key("-L").data["minions_pre"] == ["far", "near"], 20)
    east.key("-A", "-y")
    east.wait_for(["far", "near"])
    bus = east.events()

    result = east.salt("-G", "role:db", "cmd.run", "sleep 2; echo slow", wait=1)
    assert (result.data, result.returncode) == ({"far": "slow"}, 0)
    assert "sleep 2" in west.run("jobs.list_jobs").stdout
    far.call("event.send", "from/afar")
    assert poll(lambda: bus.seen("from/afar"), 20)
    assert poll(lambda: east.salt("near", "mine.get", "*", "test.ping").data["near"], 20)
    assert len(bus.seen("from/afar")) == 1

    east.key("-d", "far", "-y")
    assert poll(lambda: "no longer accepts" in far.log(), 20)
    east.kill()
    assert poll(lambda: west.run("manage.down").documents == [["near"]], 20)


def test_a_syndic_and_a_minion_of_two_masters_serve_the_whole_cluster(fleet, postgres):
    east, west = cluster(fleet, postgres, 2, order_masters=True)
    site = fleet.master("site", parent=west)
    fleet.syndic("hub", site, west)
    leaf, both = fleet.minion("leaf", site), fleet.minion("both", [east, west])
    east.wait_for(["leaf", "both"])
    bus, latch = east.events(), Latch(fleet.root)

    leaf.call("event.send", "from/leaf")
    both.call("event.send", "from/both")
    jid = start_job(east, "*", "cmd.run", latch.command)
    latch.await_starts(2)
    west.kill()
    latch.release()
    assert poll(lambda: states(east, jid) == {"both": "succeeded", "leaf": "unknown"}, 20)
    west.start()
    assert poll(lambda: len(bus.seen(f"*{jid}/ret/*")) == 2, 30)
    assert (states(east, jid)["leaf"], len(latch.pids)) == ("succeeded", 2)
    assert sorted(event.tag for event in bus.seen("*from/*")) == ["from/both", "from/leaf"]


def test_a_master_whose_old_connection_lingers_counts_as_alive_again(fleet, postgres):
    (master,) = cluster(fleet, postgres, 1)
    with psycopg.connect(master.config["store"], autocommit=True) as sql:

        def alive():
            query = f"SELECT pid, objid FROM pg_locks WHERE classid = {ALIVE}"
            return sql.execute(query).fetchall()

        ((backend, holder),) = alive()
        with frozen(master):
            sql.execute(f"SELECT pg_terminate_backend({backend})")
            sql.execute(f"SELECT pg_advisory_lock({ALIVE}, {holder})")
        assert poll(lambda: "can use the database" in master.log(), 20)
        sql.execute(f"SELECT pg_advisory_unlock({ALIVE}, {holder})")
        assert [each for _, each in poll(alive, 10)] == [holder]


def test_reactors_and_schedules_fire_on_one_master_and_move_on(fleet, postgres):
    runs, reaction = fleet.root / "runs", fleet.root / "reaction.sls"
    reaction.write_text(
        f"go:\n  local.cmd.run:\n    - tgt: web\n    - arg: ['echo {{{{ tag }}}} >> {runs}']\n"
    )
    tick = {"function": "event.send", "args": ["tick"], "seconds": 1}
    config = {"reactor": [{"go/*": [str(reaction)]}], "schedule": {"tick": tick}}
    masters = cluster(fleet, postgres, 2, log_level_logfile="info", **config)
    fleet.minion("web", masters, {"master_type": "failover"})
    masters[0].wait_for(["web"])
    assert poll(lambda: any("now leads" in master.log() for master in masters), 20)
    (leader,) = (master for master in masters if "now leads" in master.log())
    (other,) = set(masters) - {leader}
    bus = other.events()

    other.run("event.send", "go/1")
    assert poll(lambda: read(runs), 20)
    leader.kill()
    ticks = len(bus.seen("tick"))
    other.wait_for(["web"])
    other.run("event.send", "go/2")
    assert poll(lambda: "go/2" in read(runs) and len(bus.seen("tick")) > ticks + 1, 30)
    assert read(runs) == "go/1\ngo/2\n"


def test_work_resumes_by_itself_after_the_database_was_away(fleet, postgres):
    (master,) = cluster(fleet, postgres, 1)
    fleet.minion("web", master)
    master.wait_for(["web"])
    go, runs = fleet.root / "go", fleet.root / "runs"
    command = (
        f"echo began >> {runs}; until [ -e {go} ]; do sleep .1; done; echo ended | tee -a {runs}"
    )
    jid = master.salt("--async", "web", "cmd.run", command).stdout.split()[-1]
    assert poll(lambda: read(runs), 20)

    postgres.stop()
    try:
        go.touch()
        assert poll(lambda: "ended" in read(runs), 20)
        refused = master.salt("web", "cmd.run", f"echo refused >> {runs}")
    finally:
        postgres.start()
    assert (refused.returncode, "Cannot use the database" in refused.stderr) == (1, True)
    assert poll(lambda: master.run("jobs.lookup_jid", jid).data.get("web") == "ended", 30)
    master.wait_for(["web"])
    assert (read(runs), "Traceback" in master.log()) == ("began\nended\n", False)


@pytest.mark.timeout(900)
def test_killing_masters_and_the_database_loses_and_repeats_nothing(fleet, postgres):
    masters, dice, runs = cluster(fleet, postgres, 3), random.Random(1), fleet.root / "runs"
    names = [f"m{n}" for n in range(MINIONS)]
    for name in names:
        fleet.minion(name, masters, {"master_type": "failover", "random_master": True})
    masters[0].wait_for(names)
    configs = [load_master(str(master.config_dir)) for master in masters]
    accepted, faults, pause = {}, [], threading.Event()

    def crash_a_master():
        (victim := dice.choice(masters)).kill()
        victim.start().wait_listening()

    def crash_the_database():
        postgres.stop()
        postgres.start()

    for number in range(3 * JOBS):  # a master that is down refuses its share
        if len(accepted) == JOBS:
            break
        if number % 20 == 10:
            for fault in faults:
                fault.join()
            crash = crash_the_database if number == JOBS // 40 * 20 + 10 else crash_a_master
            faults.append(threading.Thread(target=crash))
            faults[-1].start()
        command = f"echo {number} {{{{ grains.id }}}} >> {runs}; sleep {dice.random() / 2:.2f}"
        job = Job("cmd.run", [command], {"template": "jinja"}, target_type="list")
        job.target = dice.sample(names, 3)
        try:
            MasterClient(dice.choice(configs)).start(job, queue_for=600)
            accepted[number] = [f"{number} {name}" for name in job.target]
        except SalternError:
            pause.wait(0.2)
        pause.wait(0.05)
    for fault in faults:
        fault.join()

    def outcomes():
        """Also of a job whose master died between storing it and saying so."""
        store = MasterStore.of(configs[0])
        states = {
            f"{record.job.args[0].split()[1]} {result.minion}": result.state
            for record in store.jobs.jobs()
            if record.job.function == "cmd.run"
            for result in store.jobs.results(record.job.jid)
        }
        store.db.close()
        return states

    poll(lambda: not OPEN_STATES & set(outcomes().values()), 120, interval=1)
    ran = Counter(read(runs).splitlines())
    print(f"{len(accepted)} of {number} jobs accepted, {len(faults)} faults, {len(ran)} runs")
    assert len(accepted) == JOBS
    assert {line for lines in accepted.values() for line in lines} <= ran.keys()
    assert outcomes() == dict.fromkeys(ran, "succeeded")
    assert max(ran.values()) == 1
    assert [master.name for master in masters if "Traceback" in master.log()] == []


def test_a_site_moves_to_postgresql_and_is_backed_up_live(fleet, postgres):
    master, url = fleet.master(), postgres.new_database()
    fleet.minion("web", master)
    master.wait_for(["web"])
    jid = master.salt("--show-jid", "web", "cmd.run", "echo before").stderr.split()[1]

    def store(*arguments):
        return fleet.cli("saltern", "store", *arguments, "-c", str(master.config_dir))

    def restart(**settings):
        master.stop()
        (master.config_dir / "master").write_text(json.dumps(master.config | settings))

    assert "Copied 1 keys" in store("backup", str(fleet.root / "first")).stdout
    assert "Stop it first" in store("copy", url).stderr
    restart(store=url, auto_accept=False)
    assert store("copy").returncode == 0
    assert "nothing was copied" in store("copy").stderr
    master.start().wait_for(["web"])
    assert master.run("jobs.lookup_jid", jid).data == {"web": "before"}

    jid = master.salt("--show-jid", "web", "cmd.run", "echo after").stderr.split()[1]
    backup = fleet.root / "second"
    assert store("backup", str(backup)).returncode == 0
    restart(auto_accept=False, cachedir=str(fleet.root / "master/restored"))
    (fleet.root / "master/restored").mkdir()
    shutil.copy(backup / "store.db", fleet.root / "master/restored")
    master.start().wait_for(["web"])
    assert master.run("jobs.lookup_jid", jid).data == {"web": "after"}
    restored, live = MasterStore(str(backup / "store.db")), MasterStore(connect(url))
    assert restored.epoch != live.epoch
    for each in (restored, live):
        each.db.close()


def test_secrets_reach_their_caller_but_not_the_database(fleet, postgres):
    east, west = cluster(fleet, postgres, 2, order_masters=True)
    site = fleet.master("site", parent=west)
    fleet.syndic("hub", site, west)
    for master in (west, site):
        master.write_pillar("top.sls", "base: {'*': [app]}")
        master.write_pillar("app.sls", "password: from-the-pillar")
    fleet.minion("leaf", site), fleet.minion("far", west)
    east.wait_for(["leaf", "far"])

    answers = east.salt("*", "pillar.items", 'pillar={"token": "from-the-caller"}').data
    real = {"password": "from-the-pillar", "token": "from-the-caller"}
    assert answers == {"leaf": real, "far": real}
    with psycopg.connect(east.config["store"]) as db:
        tables = db.execute("SELECT relid::regclass::text FROM pg_stat_user_tables").fetchall()
        kept = repr([db.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables])
    kept += repr([path.read_bytes() for path in fleet.root.rglob("*.db*")])
    assert "pillar.items" in kept and "from-the-" not in kept


def test_masters_work_behind_a_session_pooler(fleet, postgres):
    with postgres.behind_pgbouncer(postgres.new_database(), pool_mode="session") as url:
        east, west = (fleet.master(name, {"store": url}) for name in ("east", "west"))
        fleet.minion("far", west)
        east.wait_for(["far"])
        assert east.salt("far", "test.ping").data == {"far": True}
        west.kill()  # the pooler must free its locks
        assert poll(lambda: east.run("manage.down").documents == [["far"]], 20)

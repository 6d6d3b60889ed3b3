"""Time `salt-run fleet.status` and job look-ups on a real master whose store is full.

Usage: python benchmarks/fleet_status.py [MINIONS [RESULTS]]
"""

import os
import resource
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cpu_meter import CpuMeter
from support.fleet import Fleet

from saltern.config import load_master
from saltern.messages.codec import pack
from saltern.messages.health import HIGHSTATE, SCHEDULES, Highstate, KnownSchedules
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.schedule import Record, Report, Standing
from saltern.store.jobs import JobRecord, Target
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore


def fill(config_dir: str, minions: int, results: int) -> str:
    """Each minion gets a highstate, three schedules and 3 kB of grains. Returns a job's id."""
    config, now = load_master(config_dir), time.time()
    store, keys = MasterStore.of(config), KeyStore(config.pki_dir)
    names = [f"host{number:05}" for number in range(minions)]
    grains = pack({"filler": "x" * 3000})
    standing = Standing("state.apply", next_due=now + 3600, report_by=now + 3780)
    standing.verdict = Record(now, "ran", jid=new_jid())
    schedules = KnownSchedules(Report("epoch", 1, now, dict.fromkeys("abc", standing)))
    for name in names:
        keys.save(KeyRecord(os.urandom(32), name, "accepted"))
        store.minions.save_member("", Member(name, since=now, grains=grains))
        store.minions.set_fact(name, HIGHSTATE, pack(Highstate(new_jid(), now, True, states=500)))
        store.minions.set_fact(name, SCHEDULES, pack(schedules))
    for _ in range(results // minions):
        jid = new_jid()
        store.jobs.save_job(JobRecord(Job("state.apply", jid=jid), now, now))
        answers = (Result(jid, "succeeded", name, pack(True)) for name in names)
        store.jobs.save_targets(((Target(jid, a.minion, a.state, {}), a) for a in answers), now)
    keys.db.close()
    store.db.close()
    return jid


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(minions: int = 10_000, results: int = 1_000_000) -> None:
    with Fleet(Path(sys.executable).parent) as fleet:
        master = fleet.master(start=False)
        jid = fill(str(master.config_dir), minions, results)
        master.start().wait_listening()
        statuses = ("fleet.status", "fleet.status --out=json", "schedule.status")
        for words in (*statuses, f"jobs.lookup_jid {jid}", "jobs.list_jobs"):
            command_before = children_cpu()
            with CpuMeter(master.process.pid) as of_master:
                ran = fleet.cli("salt-run", "-c", str(master.config_dir), *words.split())
            assert ran.stdout and not ran.stderr, ran.stderr
            command_cpu = children_cpu() - command_before
            print(
                f"{words:24.24} {ran.seconds:.2f} s wall, {command_cpu:.2f} s CPU,"
                f" and {of_master.seconds:.2f} s in the master"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

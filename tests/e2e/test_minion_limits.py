"""A minion that runs out of slots, descriptors or disk, or whose master is frozen."""

import os
import resource
import shutil
import subprocess

import pytest
from support.driving import Latch, children, frozen, new_fleet, start_job, states, until

NOOP = "nothing: test.nop"


@pytest.fixture(scope="module")
def pair():
    with new_fleet() as fleet:
        master = fleet.master(config={"peer": {"web1": ["cmd.run"]}})
        minion = fleet.minion("web1", master, {"process_count_max": 1})
        master.wait_for(["web1"])
        yield master, minion


def answer(master, *args):
    return master.salt("web1", *args).data["web1"]


def test_queued_jobs_are_listed_and_can_end_without_starting(pair, tmp_path):
    master, minion = pair
    latch = Latch(tmp_path)
    running, killed, stopped = (start_job(master, "web1", "cmd.run", latch.command) for _ in "123")
    listed = {job["jid"]: job.get("queued") for job in answer(master, "saltutil.running")}
    assert listed == {running: None, killed: True, stopped: True}
    active = master.run("jobs.active").data
    assert (active[running].get("Queued"), active[killed]["Queued"]) == (None, ["web1"])
    assert killed in answer(master, "saltutil.kill_job", killed)
    assert states(master, killed) == {"web1": "killed"}

    minion.process.terminate()
    until(lambda: not minion.running)
    minion.start()
    master.wait_for(["web1"])
    until(lambda: states(master, stopped) == {"web1": "expired"})
    later = start_job(master, "web1", "cmd.run", "true")
    assert answer(master, "saltutil.find_job", later)["queued"], "the adopted job has the slot"
    latch.release()
    until(lambda: states(master, later) == {"web1": "succeeded"})
    assert len(latch.pids) == 1


def test_a_queued_job_sees_what_changed_while_it_waited(pair, tmp_path):
    master, latch = pair[0], Latch(tmp_path)
    start_job(master, "web1", "cmd.run", latch.command)
    start_job(master, "web1", "grains.setval", "colour", "red")
    reader = start_job(master, "web1", "config.get", "colour")
    start_job(master, "web1", "grains.setval", "minion_blackout_whitelist", "[grains.delkey]")
    start_job(master, "web1", "grains.setval", "minion_blackout", "True")
    refused = start_job(master, "web1", "cmd.run", "true")
    last = start_job(master, "web1", "grains.delkey", "minion_blackout")
    assert answer(master, "saltutil.find_job", last)["queued"]
    latch.release()
    until(lambda: states(master, last) == {"web1": "succeeded"})
    assert master.run("jobs.lookup_jid", reader).data == {"web1": "red"}
    assert "blackout mode" in master.run("jobs.lookup_jid", refused).data["web1"]


def test_a_job_can_wait_for_another_on_a_full_minion(pair):
    assert answer(pair[0], "publish.publish", "web1", "cmd.run", "echo in") == {"web1": "in"}


@pytest.mark.parametrize("process", ["minion", "fork server"])
def test_without_descriptors_jobs_end_with_the_cause_and_service_resumes(pair, process):
    master, minion = pair
    pid = minion.process.pid if process == "minion" else children(minion.process.pid)[0]
    before, logged = resource.prlimit(pid, resource.RLIMIT_NOFILE), len(minion.log())
    used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (min({*range(99)} - used) + 1, before[1]))
    try:
        for _ in range(2):
            assert "The job did not start" in answer(master, "cmd.run", "echo ran")
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, before)
    assert answer(master, "cmd.run", "echo ran") == "ran"
    until(lambda: "Too many open files" in minion.log()[logged:])
    log = minion.log()[logged:]
    assert log.count("Too many open files") == 1 and "Traceback" not in log


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "test", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs needs privileges")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_a_result_larger_than_the_disk_fails_its_job_alone(small_disk, fleet):
    master = fleet.master()
    fleet.minion("web1", master, {"root_dir": str(small_disk)})
    master.wait_for(["web1"])
    for size in (3_000_000, 13_000_000):  # the first fits in the journal, and not beyond it
        text = answer(master, "cmd.run", f"head -c {size} /dev/zero | tr '\\0' x")
        assert "ran and succeeded" in text and "not enough free space" in text
        assert shutil.disk_usage(small_disk).free > 6 * 2**20
    assert len(answer(master, "cmd.run", "head -c 200000 /dev/zero | tr '\\0' x")) == 200_000


def test_a_frozen_first_master_stops_no_call_or_schedule(fleet):
    masters = [fleet.master(name) for name in ("first", "second")]
    schedule = {"schedule": {"noop": {"function": "state.apply", "args": ["noop"], "days": 1}}}
    both = fleet.minion("both", masters, schedule)
    failover = fleet.minion("failover", masters, {"master_type": "failover"})
    stopped = fleet.minion("stopped", masters, start=False)
    for master in masters:
        master.write_state("noop.sls", NOOP)
        master.wait_for(["both"])
    masters[0].wait_for(["failover"])
    with frozen(masters[0]):
        assert masters[1].salt("both", "schedule.run_job", "noop").returncode == 0
        for minion in (both, failover, stopped):
            assert minion.call("state.apply", "noop", timeout=20).returncode == 0, minion.name
        status = until(lambda: masters[1].run("jobs.history", "schedule=noop").documents[0])
    assert states(masters[1], status[0]["jid"]) == {"both": "succeeded"}

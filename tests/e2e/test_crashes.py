import os
import signal
import socket
from pathlib import Path

import pytest
from support.driving import (
    JID,
    Latch,
    children,
    finish,
    frozen,
    plain,
    start_job,
    started,
    states,
    until,
)
from support.fleet import HOST, read

from saltern.client import master as client
from saltern.config import load_master
from saltern.errors import LinkError
from saltern.messages.jobs import Job


@pytest.fixture
def master(fleet):
    return fleet.master()


@pytest.fixture
def minion(fleet, master):
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    return minion


@pytest.fixture
def latch(tmp_path):
    return Latch(tmp_path)


@pytest.fixture
def jid(master, minion, latch):
    jid = start_job(master, "web1", "cmd.run", latch.command)
    latch.await_starts()
    return jid


def test_a_result_waits_for_a_killed_master_across_a_minions_restart(master, minion, latch):
    with started(master, "salt", "-t", "30", "-v", "web1", "cmd.run", latch.command) as salt:
        jid = JID.search(salt.stdout.readline())[0]
        latch.await_starts()
        master.kill()
        status, text = finish(salt)
    assert status == 1 and f"jobs.lookup_jid {jid}" in text
    latch.release()
    assert minion.stop() == []
    minion.start()
    master.start()
    until(lambda: master.run("jobs.lookup_jid", jid).data == {"web1": "done"})
    assert len(latch.pids) == 1


def test_a_job_that_dies_with_its_host_is_interrupted_and_not_repeated(master, minion, latch, jid):
    minion.kill()
    until(lambda: states(master, jid) == {"web1": "unknown"})
    minion.start()
    until(lambda: states(master, jid) == {"web1": "interrupted"})
    assert len(latch.pids) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_outlives_its_supervisor_and_nothing_else_does(master, minion, latch, jid, number):
    minion.process.send_signal(number)
    job_session = os.getsid(latch.pids[0])

    def only_the_job_is_left():
        try:
            return {os.getsid(pid) for pid in minion.pids()} == {job_session}
        except ProcessLookupError:
            return False

    until(only_the_job_is_left)
    minion.start()
    master.wait_for(["web1"])
    assert master.salt("web1", "saltutil.find_job", jid).data["web1"]["pid"] == job_session
    latch.release()
    until(lambda: master.run("jobs.lookup_jid", jid).data == {"web1": "done"})
    assert len(latch.pids) == 1


def test_a_job_whose_process_is_killed_is_interrupted(master, latch, jid):
    os.killpg(os.getsid(latch.pids[0]), signal.SIGKILL)
    until(lambda: states(master, jid) == {"web1": "interrupted"})


def test_daemons_replace_a_killed_fork_server(master, minion, latch, jid):
    for daemon in (master, minion):
        (fork_server,) = children(daemon.process.pid)
        os.kill(fork_server, signal.SIGKILL)
        until(lambda daemon=daemon: "starting again" in daemon.log())
    latch.release()
    until(lambda: master.run("jobs.lookup_jid", jid).data == {"web1": "done"})
    assert master.salt("web1", "pillar.items").data == {"web1": {}}
    assert master.stop() == minion.stop() == []
    assert master.returncode == minion.returncode == 0
    assert "Traceback" not in read(master.console_file) + read(minion.console_file)


def test_a_second_daemon_is_refused_and_harms_nothing(master, minion):
    for daemon, command in ((master, "salt-master"), (minion, "salt-minion")):
        for detach in ([], ["-d"]):
            result = plain(daemon, command, *detach)
            pid = daemon.process.pid
            assert result.stderr == f"{command} is already running with this config, as pid {pid}\n"
            assert result.returncode == 1
    assert master.salt("web1", "cmd.run", "echo hi").data == {"web1": "hi"}


@pytest.mark.parametrize("key", ["ret_port", "publish_port"])
def test_a_port_in_use_is_one_line(fleet, key):
    fleet.config.clear()  # a minion's settings, of which a master would warn
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        master = fleet.master(config={key: port, "max_open_files": 256}, start=False)
        result = plain(master, "salt-master", "-d")
    assert result.returncode == 1
    assert result.stderr == f"Cannot listen on {HOST}:{port} ({key}): Address already in use\n"


def test_daemons_go_into_the_background_and_stop_by_their_pid_files(fleet):
    master = fleet.master(start=False)
    minion = fleet.minion("web1", master, start=False)
    for daemon in (master, minion):
        daemon.argv += ["-d", "--pid-file", f"{daemon.config['root_dir']}/pid"]
        assert daemon.start().process.wait() == 0
    master.wait_for(["web1"])
    for daemon in (minion, master):
        pid_file = Path(daemon.config["root_dir"], "pid")
        pid = int(pid_file.read_text())
        assert pid in daemon.pids()
        os.kill(pid, signal.SIGTERM)
        until(lambda daemon=daemon: not daemon.pids())
        assert not pid_file.exists()


def test_a_minion_with_a_damaged_ledger_starts_a_new_one(master, minion, jid):
    minion.kill()
    for file in Path(minion.config["root_dir"]).rglob("ledger.db*"):
        file.write_bytes(b"not a database" * 500)
    minion.start()
    until(lambda: states(master, jid) == {"web1": "lost"})
    assert minion.logged("The ledger is damaged")


def test_a_frozen_master_does_not_hold_its_caller_for_ever(fleet, monkeypatch):
    master = fleet.master()
    monkeypatch.setattr(client, "PUBLISH_PATIENCE", 0.2)
    with frozen(master), pytest.raises(LinkError, match="may still take the job"):
        client.MasterClient(load_master(str(master.config_dir))).run(Job("test.ping"), 5)

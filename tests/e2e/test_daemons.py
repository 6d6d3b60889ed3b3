"""What all daemons share: signals, removed files, and an upgrade under them."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import jinja2
import msgspec
import pytest
from support.driving import Latch, is_alive, new_fleet, plain, start_job, states, until
from support.fleet import read

import saltern
from saltern.config import load_master, load_minion

STUCK_DAEMON = """
import asyncio, os, sys, time
from saltern.cli.daemons import as_daemon
from saltern.config import load_master
from saltern.daemon import running
from saltern.daemon.fork_server import ForkServer

def work(*_):
    print(os.getpid(), flush=True)
    time.sleep(600)

async def serve():
    worker = fork_server.spawn()
    {}

running.STOP_WITHIN = {}
with as_daemon("master", load_master(sys.argv[1]), False):
    fork_server = ForkServer(lambda: work, ends_workers=True)
    running.run_until_stopped(serve(), fork_server)
"""
WAITING_SLS = """#!py
import os, time

def run():
    while not os.path.exists("{}"):
        time.sleep(0.05)
    return {{}}
"""


@pytest.mark.parametrize(
    ("stuck", "deadline", "status"),
    [
        pytest.param("sum(range(10**15))", 1, -signal.SIGKILL, id="the loop, in C"),
        pytest.param("await asyncio.to_thread(time.sleep, 600)", 60, 0, id="a thread"),
    ],
)
def test_sigterm_stops_a_stuck_daemon_and_its_workers(fleet, stuck, deadline, status):
    config_dir = fleet.master(start=False).config_dir
    argv = [sys.executable, "-c", STUCK_DAEMON.format(stuck, deadline), config_dir]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as daemon:
        try:
            worker = int(daemon.stdout.readline())
            daemon.terminate()
            assert daemon.wait(60) == status
        finally:
            daemon.kill()
    until(lambda: not is_alive(worker))


@pytest.fixture(scope="module")
def site():
    """A daemon of each kind but the API's, whose use of these parts is the syndic's."""
    with new_fleet() as fleet:
        top = fleet.master("top", {"order_masters": True})
        master = fleet.master(parent=top)
        master.write_pillar("top.sls", "base: {control: [control], 'edge*': [edge]}")
        master.write_pillar("control.sls", "proxy: {proxytype: deltaproxy, ids: [edge1, edge2]}")
        master.write_pillar("edge.sls", "proxy: {proxytype: dummy}")
        minion = fleet.minion("web1", master)
        proxy = fleet.proxy("control", master)
        syndic = fleet.syndic("hub", master, top)
        top.wait_for(["web1", "edge1", "edge2"])
        yield top, master, minion, proxy, syndic


def test_sighup_reopens_the_log_and_the_daemon_goes_on(site):
    top, *nodes = site
    for node in nodes:
        node.log_file.rename(f"{node.log_file}.1")
        node.process.send_signal(signal.SIGHUP)
    until(lambda: all(node.log_file.exists() for node in nodes))
    assert top.salt("-L", "web1,edge1", "test.ping").data == {"web1": True, "edge1": True}


def test_a_runaway_template_is_ended_and_stops_no_other_device(site):
    _, master, _, proxy, _ = site
    loop = "{% for _ in range(99999) %}"
    master.write_state("endless.sls", loop * 3 + "{% endfor %}" * 3)
    master.write_state("slow.sls", "{{ ('a' * 99 ~ '!') | regex_match('(a|aa)+$') }}")
    jobs = [
        start_job(master, "--time-limit", "1", device, "state.apply", sls)
        for device, sls in (("control", "endless"), ("edge1", "slow"))
    ]
    assert master.salt("edge2", "test.arg", "1").data["edge2"]["args"] == [1]
    ended = [{"control": "killed"}, {"edge1": "killed"}]
    until(lambda: [states(master, jid) for jid in jobs] == ended)
    assert "Traceback" not in proxy.log()


def test_a_blackout_stops_a_job_that_waits_for_its_device(site, tmp_path):
    master, go = site[1], tmp_path / "go"
    master.write_state("busy.sls", WAITING_SLS.format(go))
    start_job(master, "edge2", "state.apply", "busy")
    start_job(master, "edge2", "grains.setval", "minion_blackout_whitelist", "[grains.delkey]")
    start_job(master, "edge2", "grains.setval", "minion_blackout", "True")
    refused = start_job(master, "edge2", "test.sleep", "0")
    last = start_job(master, "edge2", "grains.delkey", "minion_blackout")
    until(lambda: states(master, last) == {"edge2": "running"})
    go.touch()
    until(lambda: states(master, last) == {"edge2": "succeeded"})
    assert "blackout mode" in master.run("jobs.lookup_jid", refused).data["edge2"]


def test_removed_folders_are_rebuilt_and_no_job_repeats(site, tmp_path):
    top, master, minion, proxy, _ = site
    latch = Latch(tmp_path)
    start_job(top, "web1", "cmd.run", latch.command)
    latch.await_starts()
    caches = load_master(str(master.config_dir)), load_minion(str(minion.config_dir))
    (device_ledger,) = Path(proxy.config["root_dir"]).rglob("edge2/ledger.db")
    for folder in (*(config.cachedir for config in caches), device_ledger.parent):
        os.rename(folder, f"{folder}.gone")
    for node in site[1:]:
        assert node.logged("removed or replaced"), (node.name, read(node.console_file)[-2000:])
    latch.release()
    top.wait_for(["web1", "edge2"])
    until(device_ledger.exists)
    assert "already running" in plain(minion, "salt-minion").stderr
    assert len(latch.pids) == 1


def test_a_removed_socket_is_rebuilt_and_running_jobs_report(site, tmp_path):
    _, master, minion, _, _ = site
    master.wait_for(["web1"])
    latch = Latch(tmp_path)
    jid = start_job(master, "web1", "cmd.run", latch.command)
    latch.await_starts()
    sockets = Path(load_minion(str(minion.config_dir)).sock_dir)
    shutil.rmtree(sockets)
    until(sockets.exists)
    latch.release()
    until(lambda: states(master, jid) == {"web1": "succeeded"})


@pytest.fixture
def installed(tmp_path):
    """Real copies of Saltern, of a library, and of one with a native module."""
    for package in (saltern, jinja2, msgspec):
        shutil.copytree(package.__path__[0], tmp_path / "lib" / package.__name__)
    return tmp_path / "lib"


def test_daemons_and_jobs_keep_their_release_through_an_upgrade(fleet, installed, tmp_path):
    usual = fleet.env.get("PYTHONPATH", "")
    fleet.env["PYTHONPATH"] = f"{installed}:{usual}".rstrip(":")
    master = fleet.master()
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    fleet.env["PYTHONPATH"] = usual  # commands run the new release, so they get a sound one
    assert master.salt("web1", "grains.get", "saltpath").data == {"web1": f"{installed}/saltern"}
    master.write_pillar("top.sls", "base: {'*': [data]}")
    master.write_pillar("data.sls", "sum: {{ 'x' | md5 }}")
    master.write_state(
        "upgrade.sls",
        f"""
        mv {installed} {installed}.old: cmd.run
        {tmp_path}/link: {{file.symlink: [target: somewhere]}}
        """,
    )
    assert master.salt("web1", "state.apply", "upgrade").returncode == 0
    assert os.readlink(tmp_path / "link") == "somewhere"

    def check_all_work():
        assert master.salt("web1", "hashutil.base64_b64encode", "a").data == {"web1": "YQ=="}
        assert master.salt("web1", "pillar.items").data["web1"]["sum"].startswith("9dd4e461")
        assert master.run("manage.status").data["up"] == ["web1"]

    check_all_work()  # while no release is installed
    os.rename(f"{installed}.old", installed)
    for source in installed.rglob("*.py"):
        source.write_text("raise SystemExit('a broken release')")
    (installed / "saltern/modules/novel.py").write_text("raise SystemExit('a new module')")
    check_all_work()
    assert "not available" in master.salt("web1", "novel.function").text
    until(lambda: "The old release runs until a restart" in minion.log())
    assert "Traceback" not in read(minion.console_file) + read(master.console_file)


def test_a_native_module_is_kept_too(installed):
    script = f"""
        import shutil
        from saltern.host import release
        release.pin()
        shutil.rmtree({str(installed)!r})
        import msgspec.json
        print(msgspec.__file__, msgspec.json.encode([1]))
    """
    argv, env = [sys.executable, "-c", dedent(script)], {"PYTHONPATH": str(installed)}
    printed = subprocess.check_output(argv, env=env, text=True)
    assert printed == f"{installed}/msgspec/__init__.py b'[1]'\n"


def test_helper_programs_keep_the_release_too(installed, tmp_path):
    remote = tmp_path / "remote"
    git = ["git", "-C", remote, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    remote.mkdir()
    for step in (["init", "-qb", "main"], ["commit", "-qm", "first", "--allow-empty"]):
        subprocess.run([*git, *step], check=True)
    script = f"""
        import asyncio, pathlib, shutil, time
        from saltern.host import release
        release.pin()
        shutil.rmtree({str(installed)!r})
        pathlib.Path({str(installed)!r}).mkdir()
        pathlib.Path({str(installed)!r}, "saltern.py").write_text("raise SystemExit('broken')")

        from saltern.link.salt_keys import _run_rsa_helper
        from saltern.tree.repository import Credentials, Repository, start_fetches
        copy = Repository("file://{remote}", "{tmp_path}/cache", Credentials())
        start_fetches([copy])
        while copy.fetching_for() is not None:
            time.sleep(0.05)
        print(*copy.stored_refs().branches)
        print(asyncio.run(_run_rsa_helper("verify", b"no key", b"", b"")))
    """
    argv, env = [sys.executable, "-c", dedent(script)], {"PYTHONPATH": str(installed)}
    assert subprocess.check_output(argv, env=env, text=True) == "main\nFalse\n"

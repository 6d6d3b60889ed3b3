"""The supervisord functions and states, against a real supervisord on a socket of its own."""

import subprocess

import pytest
from support.converging import converge, refusal
from support.fleet import poll

pytestmark = [pytest.mark.system, pytest.mark.no_second_run("each question starts a Python")]

CONFIG = """\
    [supervisord]
    logfile = %(here)s/log
    pidfile = %(here)s/pid
    childlogdir = %(here)s
    [unix_http_server]
    file = %(here)s/socket
    [rpcinterface:supervisor]
    supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
    [supervisorctl]
    serverurl = unix://%(here)s/socket
    [include]
    files = *.ini
"""
PROGRAM = "[program:job]\ncommand = sleep 600 ; a comment\nstartsecs = 0\nautostart = false\n"


@pytest.fixture
def at(site):
    """The arguments that lead to a running supervisord."""
    where = {"conf_file": str(site.write("work/supervisord.conf", CONFIG))}
    assert "is not running" in refusal(site, "supervisord.dead", "job", **where)
    with subprocess.Popen(["supervisord", "-ns", "-c", where["conf_file"]]) as daemon:
        try:
            assert poll((site.work / "pid").exists, 60)
            yield where
        finally:
            daemon.terminate()


def test_states(site, at):
    assert "name no program job" in refusal(site, "supervisord.running", "job", **at)
    site.write("work/job.ini", PROGRAM)
    assert converge(site, "supervisord.running", "job", **at)["changes"] == {"job": "Service added"}
    site.write("work/job.ini", f"{PROGRAM}numprocs = 2\nprocess_name = %(process_num)s\n")
    sls = f"""
        changed: test.succeed_with_changes
        job:
          supervisord.running: [conf_file: {at["conf_file"]}, update: true]
        'job:1':
          supervisord.running: [conf_file: {at["conf_file"]}, watch: [changed]]
        'job:0':
          supervisord.dead: [conf_file: {at["conf_file"]}]
    """
    assert [result["changes"] for result in site.apply(sls).values()][1:] == [
        {"job": "Service updated"},
        {"job:1": "Service restarted"},
        {"job:0": "Service stopped"},
    ]
    found = site.call("supervisord.status", **at)
    assert {name: found[name]["state"] for name in found} == {
        "job:0": "STOPPED",
        "job:1": "RUNNING",
    }


def test_functions(site, at):
    site.write("work/job.ini", PROGRAM)
    wanted = {"command": "sleep 600", "startsecs": 0, "autostart": False}
    assert site.call("supervisord.options", "job", **at) == wanted
    assert site.call("supervisord.reread", **at) == "job: available"
    assert site.call("supervisord.add", "job", **at) == "job: added process group"
    assert site.call("supervisord.start", "job", **at) == "job: started"
    assert site.call("supervisord.restart", "job:*", **at) == "job: stopped\njob: started"
    assert site.call("supervisord.status_bool", "job", "RUNNING", **at) is True
    assert site.call("supervisord.stop", **at) == "job: stopped"
    assert "STOPPED" in site.call("supervisord.status_raw", **at)
    assert site.call("supervisord.remove", "job", **at) == "job: removed process group"
    assert site.call("supervisord.update", **at) == "job: added process group"
    assert site.call("supervisord.custom", "start other", **at) == "other: ERROR (no such process)"

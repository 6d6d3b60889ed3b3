"""salt-ssh against a real sshd."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from conformance.over_ssh import check_over_ssh
from support.fleet import HOST, poll, write
from support.sshd import keygen, tools_without_python

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
PROBE = """
def where():
    print("users' code may print")
    return [__grains__["id"], __grains__["tier"], __salt__["pillar.get"]("own")]
"""


def files_with(folder, text):
    found = subprocess.run(
        ["grep", "-rlaF", "-e", text, "-e", text.encode().hex(), folder], stdout=-1
    )
    return found.stdout.decode().split()


def test_each_host_has_its_own_data_and_every_failure_a_cause(controller, tmp_path):
    master, sshd = controller.master, controller.sshd
    master.write_state("_modules/probe.py", PROBE)
    master.write_pillar("top.sls", "base: {'*': [own]}")
    master.write_pillar("own.sls", "own: for {{ grains.id }}")
    write(tmp_path / "noisy/.bashrc", "echo Welcome; printf 'no newline \\0\\377'; echo more >&2")
    write(tmp_path / "other_hosts", f"[{HOST}]:{sshd.port} {keygen(tmp_path / 'other')}")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o777)
    with socket.create_server((HOST, 0)) as mute:
        controller.roster(
            a={"grains": {"tier": 1}},
            noisy={"grains": {"tier": 2}, "ssh_options": sshd.options(tmp_path / "noisy")},
            tty={"grains": {"tier": 3}, "tty": True},
            hung={"port": mute.getsockname()[1], "timeout": 1},
            refused={"port": controller.fleet.free_port()},
            denied={"priv": str(tmp_path / "other")},
            new={"ssh_options": ["UserKnownHostsFile=/dev/null"]},
            changed={"ssh_options": [f"UserKnownHostsFile={tmp_path}/other_hosts"]},
            shared={"thin_dir": str(tmp_path / "shared")},
            bare={"python": "/nowhere"},
            wrong={"port": "ssh"},
        )
        ids = ",".join([*json.loads((master.config_dir / "roster").read_text()), "absent"])
        result = controller.ssh("-L", ids, "probe.where")
    answers = result.data
    assert [answers.pop(name) for name in ("a", "noisy", "tty")] == [
        ["a", 1, "for a"],
        ["noisy", 2, "for noisy"],
        ["tty", 3, "for tty"],
    ]
    causes = {
        "hung": "timed out|did not answer within 1 s",
        "refused": "connection was refused",
        "denied": "login was denied",
        "new": "host key is not known",
        "changed": "host key has changed",
        "shared": "shared is not private",
        "bare": "no Python 3.11 or later. Set ssh_bundle",
        "wrong": "'port' is wrong",
        "absent": "no such id",
    }
    assert {
        name: answers[name] for name in causes if not re.search(causes[name], answers[name])
    } == {}
    assert result.returncode == 20
    status = master.run("fleet.status").data["minions"]
    assert (status["a"]["problems"], status["refused"]["problems"][0]["kind"]) == ([], "ssh")
    assert master.run("ssh.forget", "refused,absent").documents == [["refused"]]


def test_dash_i_accepts_a_new_key_but_not_a_changed_one(controller, tmp_path):
    write(tmp_path / "other_hosts", f"[{HOST}]:{controller.sshd.port} {keygen(tmp_path / 'other')}")
    controller.roster(
        new={"ssh_options": [f"UserKnownHostsFile={tmp_path}/new_hosts"]},
        changed={"ssh_options": [f"UserKnownHostsFile={tmp_path}/other_hosts"]},
    )
    command = "printf '%s\\n\\n' 'a  \"b\" $c \\ é'; echo wrong >&2; exit 3"
    answers = controller.ssh("-i", "*", "-r", command).data
    assert answers["new"] == {"retcode": 3, "stdout": 'a  "b" $c \\ é\n\n', "stderr": "wrong\n"}
    assert "host key has changed" in answers["changed"]


def test_the_manuals_first_highstate(controller, tmp_path):
    setup, runs = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/ssh.md").read_text(), re.DOTALL)
    roster = write(tmp_path / "roster", json.dumps({"web1": controller.sshd.entry()}))
    script = f"{setup}cp {roster} .\n{runs}".replace("/tmp/motd", f"{tmp_path}/motd")
    path = f"{controller.fleet.bin_dir}:{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert (tmp_path / "motd").read_text() == "Hello from web1\n"


def test_no_rendered_pillar_stays_on_the_host(controller, tmp_path):
    controller.master.write_pillar("top.sls", "base: {'*': [own]}")
    controller.master.write_pillar("own.sls", "owner: the-gardener")
    controller.master.write_state("named.sls", "{{ pillar.owner }}: test.nop")
    controller.roster(named={"minion_opts": {"root_dir": str(tmp_path)}})
    assert "the-gardener" in controller.ssh("named", "state.apply", "named").stdout
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if b"the-gardener" in path.read_bytes()] == []


def test_secrets_need_approval_and_stay_off_the_host(controller, tmp_path):
    master = controller.master
    master.write_pillar("top.sls", "base: {'*': [own]}")
    master.write_pillar(
        "own.sls", "password: {{ 'fig-tree-secret' if grains.get('role') else 'oak-tree-secret' }}"
    )
    state = f"{tmp_path}/out:\n  file.managed: [contents_pillar: password, parallel: true]"
    master.write_state("keep.sls", state)
    controller.roster(keeper={"minion_opts": {"root_dir": str(tmp_path / "host")}})
    assert controller.ssh("keeper", "state.apply", "keep").returncode == 0
    write(tmp_path / "host/etc/salt/grains", "role: db")
    assert "with --approve" in controller.ssh("keeper", "state.apply", "keep").stdout
    assert controller.ssh("keeper", "--approve", "state.apply", "keep").returncode == 0
    assert (tmp_path / "out").read_text() == "fig-tree-secret\n"
    for folder in (
        tmp_path / "host",
        controller.sshd.home,
        *controller.fleet.root.glob("**/store.db*"),
    ):
        assert files_with(folder, "tree-secret") == []


def blocked_job(tmp_path):
    """A command that notes its start, and ends with what is written to the pipe."""
    os.mkfifo(gate := tmp_path / "gate")
    return f"echo started >>{tmp_path}/runs; cat {gate}", tmp_path / "runs", gate


def collected(controller, minion):
    def told():
        return re.search(r"job (\S+) .* has ended", controller.ssh(minion, "test.ping").stderr)

    return controller.master.run("jobs.lookup_jid", poll(told, 120)[1]).data


def test_a_job_outlives_a_cut_connection_and_is_collected(controller, tmp_path):
    relay = controller.fleet.relay(controller.sshd.port)
    controller.roster(cut={"port": relay.port})
    command, runs, gate = blocked_job(tmp_path)
    first = controller.start("cut", "cmd.run", command)
    assert poll(runs.exists, 120, 0.05)
    relay.cut()
    assert "connection was lost" in first.communicate()[0]
    relay.restore()
    assert "is still running" in controller.ssh("cut", "test.ping").stderr
    gate.write_text("the answer")
    assert collected(controller, "cut") == {"cut": "the answer"}
    assert runs.read_text() == "started\n"


def test_ctrl_c_leaves_every_host_in_a_state(controller, tmp_path):
    controller.roster(busy={}, waiting={})
    command, runs, gate = blocked_job(tmp_path)
    first = controller.start("--max-procs=1", "*", "cmd.run", command)
    assert poll(runs.exists, 120, 0.05)
    first.send_signal(signal.SIGINT)
    assert ("next run on this host collects" in first.communicate()[0], first.returncode) == (
        True,
        130,
    )
    gate.write_text("the answer")
    assert collected(controller, "busy") == {
        "busy": "the answer",
        "waiting": "Minion did not return. [Not run] salt-ssh was interrupted.",
    }


def test_a_time_limit_kills_the_job(controller):
    controller.roster(slow={})
    answer = controller.ssh("slow", "--time-limit=1s", "test.sleep", "600").data["slow"]
    assert answer == "Minion did not return. [Killed] It passed its limit of 1 s."


def test_a_host_without_python_gets_the_bundle_after_its_pre_flight(controller, tmp_path):
    """This bundle's Python is the tests' own. `make test-bundle` uses the real one."""
    home, tools = tmp_path / "saltern-1-linux-any", tmp_path / "tools"
    python = write(home / "python/bin/saltern-python", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    with tarfile.open(tmp_path / f"saltern-1-linux-{os.uname().machine}.tar.xz", "w:xz") as tar:
        tar.add(home, home.name)
    script = write(tmp_path / "pre.sh", f'echo "$2" >>{tmp_path}/flown')
    thin = tmp_path / "it's a $folder"
    entry = {"python": None, "set_path": tools_without_python(tools), "thin_dir": str(thin)}
    controller.roster(
        bare=entry | {"ssh_pre_flight": str(script), "ssh_pre_flight_args": "a '$b c'"}
    )
    assert controller.ssh("bare", f"--bundle={tmp_path}", "test.ping").data == {"bare": True}
    assert controller.ssh("bare", f"--bundle={tmp_path}", "-w", "test.ping").data == {"bare": True}
    assert ((tmp_path / "flown").read_text(), os.listdir(thin)) == ("$b c\n", [])


def test_a_random_folder_is_removed_whatever_happens(controller, tmp_path):
    thin = {"thin_dir": str(tmp_path)}
    controller.roster(good=thin, bad=thin | {"python": "/nowhere"})
    answers = controller.ssh("*", "-W", "test.ping").data
    assert (answers["good"], "no Python" in answers["bad"]) == (True, True)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("case", ["custom-states", "parallel", "pillar-merge"])
def test_conformance_cases_give_the_same_results(controller, case):
    assert check_over_ssh(ROOT / f"tests/conformance/cases/{case}.yaml", controller) == []

"""For `make test-ssh`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conformance.over_ssh import check_over_ssh
from support.fleet import write
from support.sshd_inside import Machine
from support.throwaway import throwaway

pytestmark = pytest.mark.system

CASES = sorted((Path(__file__).parents[1] / "conformance/cases").glob("*.yaml"))
# Where the recorded answers are a masterless minion's, a host has these lines instead.
DIFFERENT = {
    # Modules are synced before each job, which brings back one that `extmod_whitelist` removed.
    "custom-loader": ['+return += "kit"'],
    # `yaml` sorts pillar that comes from a master, as it does on a minion.
    "jinja-scopes": [
        "+work['file']['lines'] += \"{z: 1, inner: {y: 1, b: 2}} {y: 1, b: 2} "
        '{a: {b: 3, y: 2}, z: 1} {a: {b: 3, y: 2}, z: 1}\\n"',
        "+work['seen']['lines'] += \"{a: 2, z: 1} "
        '{a: {b: 3, y: 2}, z: 1} {a: {b: 3, y: 2}, z: 1}\\n"',
    ],
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_a_host_answers_as_salt_call_does(controller, case):
    report = check_over_ssh(case, controller)
    if expected := DIFFERENT.get(case.stem):
        assert sum(line.startswith("step") for line in report) == 1
        assert [line for line in report if line.startswith("+")] == expected
    else:
        assert report == []


def test_a_host_with_another_python_gets_wheels(controller):
    python = shutil.which(os.environ["SALTERN_TEST_OTHER_PYTHON"])
    version = subprocess.check_output([python, "-V"], text=True).split()[1]
    controller.roster(other={"python": python})
    answer = controller.ssh("other", "grains.get", "pythonversion").data["other"]
    assert ".".join(map(str, answer[:3])) == version
    assert controller.ssh("other", "state.single", "test.nop", "x").returncode == 0


def test_enrolment_under_systemd():
    with throwaway(systemd=True) as root:
        machine = Machine(root)
        machine.roster(web1={"user": "ada", "sudo": True})
        machine.start_master()
        assert "systemd runs" in machine.ssh("web1", "--enroll=127.0.0.1")["web1"]["service"]
        assert machine.ask_minion("web1", "service.enabled", "salt-minion") is True


def test_a_real_ansible_inventory(controller, tmp_path):
    entry = controller.sshd.entry()
    inventory = write(
        tmp_path / "hosts",
        f"[web]\nweb[1:2] ansible_host={entry['host']} ansible_port={entry['port']}\n[db]\ndb1\n"
        f"[web:vars]\nansible_user=root\nansible_ssh_private_key_file={entry['priv']}\n",
    )
    options = [f"--ssh-option={option}" for option in entry["ssh_options"]]
    roster = "--roster=ansible", f"--roster-file={inventory}"
    answers = controller.ssh(*roster, *options, "-N", "web", "-r", "echo hi").data
    assert {name: answers[name]["stdout"] for name in answers} == {"web1": "hi\n", "web2": "hi\n"}

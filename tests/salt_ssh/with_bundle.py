"""For `make test-bundle`: hosts that have no Python at all."""

import json
import os

import pytest
from support.sshd import tools_without_python
from support.sshd_inside import Machine
from support.throwaway import throwaway

import saltern

pytestmark = pytest.mark.system

BUNDLE = os.path.abspath(os.environ["SALTERN_TEST_BUNDLE"])


def test_states_run_on_the_bundles_python(controller, tmp_path):
    path = tools_without_python(tmp_path / "tools")
    controller.roster(bare={"python": None, "set_path": path})
    arguments = "bare", f"--bundle={BUNDLE}"
    assert "/bundle-" in controller.ssh(*arguments, "grains.get", "pythonexecutable").data["bare"]
    controller.ssh(*arguments, "state.single", "file.managed", tmp_path / "out", "contents=hi")
    assert (tmp_path / "out").read_text() == "hi\n"


def test_a_controller_that_runs_from_the_bundle_enrols_with_it():
    with throwaway(share=[os.path.dirname(BUNDLE)]) as root:
        machine = Machine(root)
        root.run(
            ["sh", "-c", 'mkdir /srv/b && tar -xf "$0" --strip-components=1 -C /srv/b', BUNDLE]
        )
        # The archive may be older than this tree.
        source = os.path.dirname(saltern.__file__)
        root.run(
            [
                "sh",
                "-c",
                'cd /srv/b/python/lib/*/site-packages && rm -r saltern && cp -r "$0" .',
                source,
            ]
        )
        machine.roster(web1={"user": "ada", "sudo": True, "python": "/nowhere"})
        machine.start_master()
        program = "from saltern.cli.salt_ssh import main; main()"
        command = ["/srv/b/python/bin/saltern-python", "-c", program, *machine.options]
        done = root.run([*command, "web1", "--enroll=127.0.0.1"])
        assert json.loads(done.stdout)["web1"]["installed"].startswith("/opt/saltern-")
        assert machine.ask_minion("web1", "grains.get", "pythonexecutable").startswith(
            "/opt/saltern"
        )

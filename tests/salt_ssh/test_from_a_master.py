"""Orchestration, the runner, the API and the mine, with a master and a minion running."""

import json
import sys
from pathlib import Path

import pytest
from support.api import start_api
from support.fleet import Fleet, poll, write
from support.sshd import Sshd
from support.throwaway import require_tools

pytestmark = pytest.mark.system

ORCHESTRATION = """
apply:
  salt.state: [tgt: 'web*', sls: note, ssh: true, batch: 1]
call:
  salt.function: [name: event.send, arg: [deployed], tgt: web1, ssh: true]
"""


@pytest.fixture(scope="module")
def api():
    require_tools("sshd", "ssh")
    with Fleet(Path(sys.executable).parent) as fleet:
        sshd = Sshd(fleet)
        api = start_api(fleet, {"netapi_enable_clients": ["ssh"], "ssh_config_file": "/dev/null"})
        shared = {"name": {"mine_function": "grains.get", "key": "id"}}
        private = {"name": shared["name"] | {"allow_tgt": "db*"}}
        roster = {name: sshd.entry(mine_functions=shared) for name in ("web1", "web2")}
        roster["vault"] = sshd.entry(mine_functions=private)
        write(api.master.config_dir / "roster", json.dumps(roster))
        fleet.minion("agent", api.master, {"mine_functions": shared})
        api.master.wait_for(["agent"])
        yield api


def test_an_orchestration_reaches_the_roster_and_its_events_the_bus(api, tmp_path):
    master = api.master
    master.write_state("note.sls", f"{tmp_path}/{{{{ grains.id }}}}: {{file.managed: []}}")
    master.write_state("deploy.sls", ORCHESTRATION)
    events = master.events()
    assert master.run("state.orchestrate", "deploy").returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["web1", "web2"]
    assert poll(lambda: events.seen("deployed"), 30)[0].data["id"] == "web1"
    assert poll(lambda: events.seen("salt/job/*/ret/web2"), 30)[0].data["fun"] == "state.sls"
    assert {"agent", "web1", "web2"} <= master.run("fleet.status").data["minions"].keys()


def test_the_mine_joins_hosts_and_minions(api):
    assert api.master.salt("agent", "mine.update").data == {"agent": True}
    answer = api.master.run("ssh.cmd", "web1", "mine.get", "arg=['*', name]").data["web1"]
    assert answer["return"] == {"agent": "agent", "web1": "web1", "web2": "web2"}


def test_a_host_is_not_offered_what_needs_a_daemon(api):
    result = api.master.run("ssh.cmd", "web1", "publish.runner", "arg=[key.list_all]")
    assert result.returncode == 1
    assert "does not offer 'PeerRun'" in result.data["web1"]["return"]


def test_the_api_needs_permission_and_takes_no_ssh_options(api):
    call, admin = (
        {"client": "ssh", "tgt": "web1", "fun": "test.echo", "arg": ["hi"]},
        api.login("admin"),
    )
    assert admin.post("/", json=call).json()["return"][0]["web1"]["return"] == "hi"
    assert admin.post("/", json=call | {"roster_file": "/etc/hosts"}).status_code == 400
    assert api.login("webby").post("/", json=call).status_code in (401, 403)

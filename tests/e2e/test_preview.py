"""`fleet.diff` on a real master, through its command and its API."""

import json

from support.api import start_api
from support.fleet import write

SLS = "a: {test.nop: [rack: {{ salt['config.get']('rack') }}, word: %s]}"


def test_a_preview_of_a_fleet(fleet):
    api = start_api(fleet)
    master = api.master
    master.write_state("top.sls", "base: {'*': [app]}")
    master.write_state("app.sls", "")
    fleet.minion("web1", master, {"rack": 4, "db.password": "sw0rdfish"})
    master.wait_for(["web1"])
    proposal = fleet.root / "proposal"
    write(proposal / "top.sls", "base: {'*': [app]}")
    write(proposal / "app.sls", SLS % "plain")

    command = {"client": "runner", "fun": "fleet.diff", "tgt": "*", "states": str(proposal)}
    (answer,) = api.login("admin").post("/", json=command).json()["return"]
    assert answer["changed"][0]["added"]["test: a"]["rack"] == 4

    exported = master.run("fleet.export").data
    assert exported["web1"]["settings"]["db.password"] == "**********"
    hosts = write(fleet.root / "hosts.json", json.dumps(exported))
    trees = ("--states", str(master.file_root), str(proposal))
    assert fleet.cli("saltern", "diff", str(hosts), *trees, "--out=json").data == answer

    write(proposal / "app.sls", SLS % "{{ salt['cmd.run']('echo live') }}")
    live = master.run("fleet.diff", "web*", f"states={proposal}", "live=True")
    assert live.data["changed"][0]["added"]["test: a"]["word"] == "live"

    refused = master.run("fleet.diff", "db*", f"states={proposal}")
    assert refused.returncode
    assert "No minion matches 'db*'" in refused.text

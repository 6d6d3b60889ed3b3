"""Release 0.1.0 beside this version, and upgraded to it.

RELEASE_BIN is the `bin` folder of an environment with 0.1.0. `make test-system` builds one.
"""

import os
import sys
from pathlib import Path

import pytest
from support.driving import Latch, connected, start_job, states, until

pytestmark = pytest.mark.system

CURRENT = Path(sys.executable).parent


@pytest.fixture
def release(fleet):
    folder = Path(os.environ.get("RELEASE_BIN", "")).absolute()
    if "RELEASE_BIN" not in os.environ or not (folder / "salt").exists():
        pytest.skip("needs release 0.1.0, which `make test-system` builds from the git history")
    fleet.env.pop("PYTHONPATH", None)  # the suite's probes fit only this version
    return folder


def run_from(folder, node):
    node.stop()
    node.argv[0] = str(folder / Path(node.argv[0]).name)
    return node.start()


@pytest.mark.parametrize("older", ["top and minion", "site"])
def test_each_end_of_a_link_may_be_the_older(fleet, release, tmp_path, older):
    outer, middle = (CURRENT, release) if older == "site" else (release, CURRENT)
    fleet.bin_dir = outer  # also for the commands
    top, latch = fleet.master("top", {"order_masters": True}), Latch(tmp_path)
    site = run_from(middle, fleet.master("site", parent=top, start=False))
    site.write_pillar("top.sls", "base: {'*': [role]}")
    site.write_pillar("role.sls", "role: web")
    site.write_state("web.sls", "{{ pillar.role }}: test.succeed_with_changes")
    syndic = run_from(middle, fleet.syndic("hub", site, top, start=False))
    minion, bus = fleet.minion("web1", site), top.events()
    top.wait_for(["web1"])

    assert list(top.salt("web1", "state.apply", "web").data["web1"]) == [
        "test_|-web_|-web_|-succeed_with_changes"
    ]
    minion.call("event.send", "from/web1")
    until(lambda: bus.seen("from/web1"))

    jid = start_job(top, "web1", "cmd.run", latch.command)
    latch.await_starts()
    for node in (site, syndic):
        node.kill()
        node.start()
    latch.release()
    until(lambda: states(top, jid) == {"web1": "succeeded"})
    assert (len(latch.pids), len(bus.seen("from/web1"))) == (1, 1)


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_an_upgrade_keeps_history_and_open_jobs(fleet, release, request, tmp_path, store):
    url = request.getfixturevalue("postgres").new_database() if store == "postgresql" else ""
    fleet.bin_dir = release
    master, latch = fleet.master(config={"store": url}), Latch(tmp_path)
    link = fleet.link(master)
    busy, away = fleet.minion("busy", master), fleet.minion("away", master)
    deaf = fleet.minion("deaf", link)
    master.wait_for(["busy", "away", "deaf"])
    done = start_job(master, "busy", "cmd.run", "echo before")
    until(lambda: states(master, done) == {"busy": "succeeded"})
    away.stop()
    until(lambda: "away" not in connected(master))
    link.go_silent()
    jid = start_job(master, "--queue-for", "1h", "*", "cmd.run", latch.command)
    latch.await_starts()

    deaf.stop()
    fleet.bin_dir = CURRENT
    run_from(CURRENT, master).wait_listening()
    link.restore()
    latch.release()
    for minion in (busy, away, deaf):
        run_from(CURRENT, minion)
    until(lambda: states(master, jid) == dict.fromkeys(("away", "busy", "deaf"), "succeeded"))
    assert len(latch.pids) == 3
    assert master.run("jobs.lookup_jid", done).data == {"busy": "before"}

"""Upgrades that need the archive of `make bundle`, or are slow. `make test-bundle` runs these."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.fleet import poll
from support.throwaway import systemd_root  # noqa: F401 - a fixture
from support.upgrades import bundled_minion, stand_in, stream_of_jobs, unpack

ARCHIVE = os.environ.get("SALTERN_TEST_BUNDLE")
pytestmark = pytest.mark.skipif(not ARCHIVE, reason="SALTERN_TEST_BUNDLE names no archive")


@pytest.mark.timeout(1800)
def test_twenty_minions_lose_no_job_and_a_broken_bundle_is_reverted(fleet, tmp_path):
    master, old = fleet.master(), unpack(ARCHIVE, fleet.root)
    shutil.copy(ARCHIVE, master.file_root / "good.tar.xz")
    shutil.copy(f"{ARCHIVE}.sha256", master.file_root / "good.tar.xz.sha256")
    without_zmq = "--exclude=zmq", "-I", "gzip -1", "-C", old.parent, old.name
    subprocess.run(["tar", "-cf", master.file_root / "bad.tgz", *without_zmq], check=True)
    minions = [bundled_minion(fleet, master, f"web{n:02}", old) for n in range(20)]
    master.wait_for(minion.name for minion in minions)

    with stream_of_jobs(master, tmp_path, pause=3) as published:
        broken = master.run("manage.upgrade", "*", "salt://bad.tgz", "batch=1", timeout=300)
        assert {os.path.realpath(minion.link) for minion in minions} == {str(old)}
        good = master.run(
            "manage.upgrade", "*", "salt://good.tar.xz", "batch=4", "timeout=180", timeout=1200
        )

    assert "No module named 'zmq'" in broken.data["Failed"]["web00"]
    assert len(broken.data["Not started"]) == 19
    new = {minion.name: os.path.realpath(minion.link) for minion in minions}
    assert good.data == {"Upgraded": new}
    paths = master.salt("*", "grains.get", "saltpath").data
    assert all(paths[name].startswith(f"{bundle}/") for name, bundle in new.items())
    assert all(minion.running for minion in minions)
    print(f"{len(published)} jobs on each minion; the upgrade took {good.seconds:.0f} s")


NEVER_LINKS = "import saltern.link.door as door; door.MAGIC = b'?'"
MIGRATES = "import saltern.store.ledger as ledger; ledger.MIGRATIONS.append('CREATE TABLE t (a)')"


@pytest.mark.parametrize(
    ("fault", "problem", "keeps_its_pid"),
    [
        ("raise SystemExit(1)", "exited", False),
        (NEVER_LINKS, "did not link within 10 s", True),
        (f"{MIGRATES}; {NEVER_LINKS}", "[Lost]", False),
    ],
    ids=["exits", "never links", "migrates the ledger and never links"],
)
def test_a_bundle_that_fails_after_its_trial_is_reverted(fleet, fault, problem, keeps_its_pid):
    master, old = fleet.master(), unpack(ARCHIVE, fleet.root)
    code = f"import sys\nif '--trial' not in sys.argv: {fault}"
    stand_in(master.file_root / "bad.tar.xz", "9", code=code)
    minion = bundled_minion(fleet, master, "web1", old)
    master.wait_for(["web1"])
    done = master.run("manage.upgrade", "*", "salt://bad.tar.xz", "timeout=10", timeout=120)
    assert problem in done.data["Failed"]["web1"]
    assert master.salt("web1", "grains.get", "saltpath").data["web1"].startswith(f"{old}/")
    assert (os.path.realpath(minion.link), minion.running) == (str(old), keeps_its_pid)


def test_systemd_keeps_its_minion_through_a_revert_and_an_upgrade(systemd_root, tmp_path):  # noqa: F811
    root, unit = systemd_root, Path(__file__).parents[1] / "packaging/systemd/salt-minion.service"
    name = Path(ARCHIVE).name.removesuffix(".tar.xz")
    shell = 'case "$*" in *--trial*) echo The trial passed; exit ;; esac; exit 1'
    root.write("/srv/salt/bad.tar.xz", stand_in(tmp_path / "bad", "9", shell).read_bytes())
    root.write("/srv/salt/good.tar.xz", Path(ARCHIVE).read_bytes())
    root.run(["tar", "-xf", "/srv/salt/good.tar.xz", "-C", "/opt"])
    root.run(["ln", "-sT", name, "/opt/saltern"])
    root.write("/etc/salt/minion", "id: web1\nmaster: 127.0.0.1\n")
    root.write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true\n")
    root.write("/etc/systemd/system/salt-minion.service", unit.read_text())
    root.run([f"/opt/{name}/bin/salt-master", "-d"])
    root.run(["systemctl", "start", "salt-minion"])

    def salt_run(*words):
        done = root.run([f"/opt/{name}/bin/salt-run", "--out=json", *words], check=False)
        return json.loads(done.stdout)

    def main_process():
        pid = root.run(["systemctl", "show", "--value", "-p", "MainPID", "salt-minion"]).stdout
        return pid.strip(), root.run(["readlink", f"/proc/{pid.strip()}/exe"]).stdout

    assert poll(lambda: salt_run("manage.up"), 60)
    assert "Went back" in salt_run("manage.upgrade", "*", "salt://bad.tar.xz")["Failed"]["web1"]
    pid, program = main_process()
    assert program.startswith(f"/opt/{name}/")
    new = salt_run("manage.upgrade", "*", "salt://good.tar.xz")["Upgraded"]["web1"]
    assert main_process() == (pid, program.replace(f"/opt/{name}", new))

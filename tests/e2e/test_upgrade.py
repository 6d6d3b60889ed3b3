"""Upgrading minions from the master. tests/test_bundle_upgrade.py does it with real bundles."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fleet import poll
from support.upgrades import bundled_minion, stand_in, stream_of_jobs, unpack


@pytest.fixture
def master(fleet):
    return fleet.master()


@pytest.fixture
def start(fleet, master):
    old = unpack(stand_in(fleet.root / "old.tar.xz", "0.1.5"), fleet.root)

    def start(*names, options=()):
        minions = [bundled_minion(fleet, master, name, old, *options) for name in names]
        master.wait_for(names)
        return minions

    return start


def upgrade(master, version, *words, shell=""):
    if not (archive := master.file_root / f"{version}.tar.xz").exists():
        stand_in(archive, version, shell)
    return master.run("manage.upgrade", "*", f"salt://{archive.name}", *words, timeout=170)


def versions(master):
    return master.run("manage.versions").data


def bundles_of(minion):
    return sorted(path.name.split("-")[1] for path in minion.link.parent.glob("*saltern-*"))


def test_minions_are_upgraded_under_a_stream_of_jobs(master, start, tmp_path):
    minions = start("web1", "web2")
    gate = tmp_path / "gate"
    wait = f"while [ ! -e {gate} ]; do sleep 0.05; done"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(upgrade, master, "0.1.6", "batch=1", shell=wait)
        progress = poll(lambda: (now := versions(master)).get("Minion upgrading") and now, 60)
        with stream_of_jobs(master, tmp_path):
            gate.touch()
            done = running.result()
    assert progress["Minion upgrading"] == {"web1": "0.1.5"}
    assert progress["Minion requires update"] == {"web2": "0.1.5"}
    assert done.data == {"Upgraded": {m.name: os.path.realpath(m.link) for m in minions}}
    assert done.returncode == 0
    assert versions(master)["Minion requires update"] == {"web1": "0.1.6", "web2": "0.1.6"}
    assert all(minion.running for minion in minions)  # a service manager sees no change
    assert list(upgrade(master, "0.1.6").data) == ["Up to date"]


def test_an_old_bundle_is_removed_once_its_jobs_have_ended(master, start, tmp_path):
    (minion,) = start("web1", options=["-d"])
    upgrade(master, "0.1.6")
    began, gate = tmp_path / "began", tmp_path / "gate"
    with ThreadPoolExecutor() as pool:
        command = f"touch {began}; while [ ! -e {gate} ]; do sleep 0.05; done; echo done"
        long_job = pool.submit(master.salt, "web1", "cmd.run", command, wait=60)
        assert poll(began.exists, 60)
        answer = master.salt("web1", "saltutil.upgrade", stand_in_url(master, "0.1.7"), wait=60)
        pruned_early = master.salt("web1", "saltutil.prune_bundles").data
        gate.touch()
        assert long_job.result().data == {"web1": "done"}
    assert answer.data["web1"]["new"] == os.path.realpath(minion.link)
    assert pruned_early == {"web1": []}
    pruned = master.salt("web1", "saltutil.prune_bundles").data
    assert pruned == {"web1": [answer.data["web1"]["old"]]}
    assert bundles_of(minion) == ["0.1.7"]


def stand_in_url(master, version):
    return f"salt://{stand_in(master.file_root / f'{version}.tar.xz', version).name}"


def test_a_bundle_that_fails_its_trial_stops_the_run_and_changes_nothing(master, start):
    minions = start("web1", "web2")
    broken = upgrade(master, "0.1.6", "batch=1", shell="echo libfoo.so is missing; exit 127")
    assert broken.returncode == 1
    assert broken.data == {
        "Failed": {
            "web1": "The new bundle ended with status 127, so the old one runs on. "
            "libfoo.so is missing"
        },
        "Not started": {"web2": "The run stopped when web1 failed."},
    }
    hung = upgrade(master, "0.1.7", "timeout=0.3", shell="sleep 600")
    assert "did not link within 0.3 s" in hung.data["Failed"]["web1"]
    assert versions(master)["Minion requires update"] == {"web1": "0.1.5", "web2": "0.1.5"}
    assert [bundles_of(minion) for minion in minions] == [[], []]
    assert not minions[0].log().count("starting again")


def test_a_bundle_that_hangs_after_its_trial_is_reverted(master, start):
    (minion,) = start("web1")
    old = os.path.realpath(minion.link)
    shell = 'case "$*" in *--trial*) echo The trial passed ;; *) exec sleep 600 ;; esac; exit'
    failed = upgrade(master, "0.1.6", "timeout=3", shell=shell).data["Failed"]
    assert failed["web1"].startswith(f"Went back to {old}, because ")
    assert failed["web1"].endswith("did not link within 3 s")
    assert versions(master)["Minion requires update"] == {"web1": "0.1.5"}
    assert (os.path.realpath(minion.link), bundles_of(minion)) == (old, [])


def test_a_power_cut_before_the_new_bundle_has_linked_leaves_the_old_one(master, start, tmp_path):
    (minion,) = start("web1")
    began = tmp_path / "began"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(upgrade, master, "0.1.6", shell=f"touch {began}; sleep 600")
        assert poll(began.exists, 60)
        minion.kill()
        minion.start()
        assert "[Interrupted]" in running.result().data["Failed"]["web1"]
    assert versions(master)["Minion requires update"] == {"web1": "0.1.5"}


# On a busy host, a check of the daemon's files can fall between the steps of its stop.
STOPS_SLOWLY = """
import asyncio
from saltern.daemon import running
running.CHECK_INTERVAL, close = 0.01, running.Tasks.close
async def close_slowly(tasks):
    await asyncio.sleep(0.1)
    await close(tasks)
running.Tasks.close = close_slowly
"""


def test_a_minion_that_stops_slowly_still_starts_as_the_new_bundle(fleet, master):
    old = unpack(stand_in(fleet.root / "old.tar.xz", "0.1.5", code=STOPS_SLOWLY), fleet.root)
    minion = bundled_minion(fleet, master, "web1", old)
    master.wait_for(["web1"])
    assert list(upgrade(master, "0.1.6").data) == ["Upgraded"]
    assert "removed or replaced" not in minion.log()
